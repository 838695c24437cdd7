"""What is kept of a candidate's work, and how a citation points into it."""
