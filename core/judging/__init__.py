"""What a judge is given, what it may return, and one judge run."""
