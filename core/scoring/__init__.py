"""From selected judgments to percentages, and why those moved."""
