"""Reads the docstrings that the generated references are made of, those of fields included."""

import ast


def documented(body):
    """Each public name that a module or a class defines, with its node and its docstring."""
    for node, after in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            name, text = node.name, ast.get_docstring(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            name = ast.unparse(getattr(node, "target", None) or node.targets[0])
            text = ast.get_docstring(ast.Module([after], [])) if after else None
        else:
            continue
        if not name.startswith("_") or name == "__call__":
            yield name, node, text
