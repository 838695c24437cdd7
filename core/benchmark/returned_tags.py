"""Tells from a Python judge's source that it gives tags, and no score.

Imported scores wait for a judge that may score anything. They need not wait for one of these.
"""

import ast
from collections.abc import Iterator

from openeval.core.benchmark.tags import TagDefinition, tags_named

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def sole_tags(function: ast.AST) -> tuple[TagDefinition, ...] | None:
    """Return the tags that a function names, if it only returns dicts with `tags` and no scores."""
    if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef) or function.decorator_list:
        return None
    written = []
    for result in _results(function):
        if isinstance(result, ast.Constant) and result.value is None:
            continue
        if (entries := _entries(result)) is None or entries.keys() & {"scores", "value"}:
            return None
        written += [entries["tags"]] if "tags" in entries else []
    return (
        tags_named(name for each in written for name in _entries(each) or ()) if written else None
    )


def _results(node: ast.AST) -> Iterator[ast.expr]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return) and child.value:
            yield from _branches(child.value)
        elif not isinstance(child, _SCOPES):
            yield from _results(child)


def _branches(value: ast.expr) -> list[ast.expr]:
    if isinstance(value, ast.IfExp):
        return [*_branches(value.body), *_branches(value.orelse)]
    return [value]


def _entries(node: ast.expr) -> dict[str, ast.expr] | None:
    """Read a dict whose keys are all written out."""
    if not isinstance(node, ast.Dict):
        return None
    keys = [str(key.value) for key in node.keys if isinstance(key, ast.Constant)]
    return dict(zip(keys, node.values, strict=True)) if len(keys) == len(node.keys) else None
