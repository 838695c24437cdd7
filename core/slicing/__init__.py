"""The language of `--where` and `--by`: keys, conditions, and how values compare."""
