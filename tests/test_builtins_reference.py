"""docs/builtins.md is made from the built-ins' docstrings. Run this file to write it again."""

import inspect

from openeval import Registry
from support.needs import PROJECT

PAGE = PROJECT / "docs" / "builtins.md"
INTRODUCTION = """\
# Built-in judges, agents and formats

This reference gives the exact rules of each built-in extension. It is generated from the code.
"""
KINDS = ("judges", "candidates", "importers", "exporters", "loaders", "migrations")


def reference():
    registry, parts = Registry.discover(), [INTRODUCTION.strip()]
    for kind in KINDS:
        parts.append(f"## {kind.capitalize()}")
        for each in registry.all(kind):
            if type(each).__module__.startswith("openeval."):
                assert each.__doc__, f"{type(each).__name__} needs a docstring"
                parts += [f"### {each.name}", inspect.cleandoc(each.__doc__)]
    return "\n\n".join(parts) + "\n"


def test_the_page_is_current():
    assert PAGE.read_text() == reference(), "run: make docs"


if __name__ == "__main__":
    PAGE.write_text(reference())
