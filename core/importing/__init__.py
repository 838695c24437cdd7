"""What importers and migrations hand over."""
