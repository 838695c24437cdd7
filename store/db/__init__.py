"""The tables, and the little that differs between databases."""
