"""Grading a recording by a written rubric, with a language model."""
