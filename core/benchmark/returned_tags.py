"""Reads from a Python judge's source which tags it returns, and whether it may return scores."""

import ast
from collections.abc import Iterator

from openeval.core.benchmark.tags import ReturnedTags, tags_named

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def returned_tags(function: ast.AST) -> ReturnedTags:
    """Find the tags that are written out in a function's `return` statements."""
    if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
        return ReturnedTags()
    results = [_entries(each) for each in _results(function)]
    written = [each["tags"] for each in results if each and "tags" in each]
    may_score = any(each is None or each.keys() & {"scores", "value"} for each in results)
    return ReturnedTags(
        tags_named(name for each in written for name in _entries(each) or ()),
        bool(written) and not may_score and not function.decorator_list,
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
    return [] if isinstance(value, ast.Constant) and value.value is None else [value]


def _entries(node: ast.expr) -> dict[str, ast.expr] | None:
    """Read a dict whose keys are all written out."""
    if isinstance(node, ast.Call) and ast.unparse(node.func) == "dict" and not node.args:
        named = {each.arg: each.value for each in node.keywords if each.arg}
        return named if len(named) == len(node.keywords) else None
    if not isinstance(node, ast.Dict):
        return None
    keys = [str(key.value) for key in node.keys if isinstance(key, ast.Constant)]
    return dict(zip(keys, node.values, strict=True)) if len(keys) == len(node.keys) else None
