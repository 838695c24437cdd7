"""What is derived from the log, and can be read at any position."""
