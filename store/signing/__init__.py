"""Signed snapshots: the text that is signed, and the program that signs and checks it."""
