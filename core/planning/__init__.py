"""Which work is missing or outdated, what it will cost, and how much may start."""
