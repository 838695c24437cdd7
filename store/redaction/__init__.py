"""Erasing a text from the blobs."""
