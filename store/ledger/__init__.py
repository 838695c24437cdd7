"""The log and its blobs: reading, appending, checking and copying them."""
