"""A Python file less its comments, layout, docstrings and criterion labels."""

import ast

from openeval import InputError, Json
from openeval.plugins.judges.python.source import assignment, parse
from openeval.unstable import content_digest, decode_file, tree_essence


def essence(path: str, data: bytes, is_entry: bool) -> Json:
    try:
        module = parse(decode_file(data, path), path) if path.endswith(".py") else None
    except InputError:
        module = None
    if module is None:
        return content_digest(data)
    if is_entry:
        _drop_labels(module)
        _drop_model_name(module)
    return tree_essence(module, data)


def _drop_model_name(module: ast.Module) -> None:
    """The model is in the fingerprint by itself, wherever it is named."""
    node = assignment(module, "uses_model")
    if node and isinstance(node.value, ast.Constant) and node.value.value:
        node.value = ast.Constant(True)


def _drop_labels(module: ast.Module) -> None:
    """Names count only if the code reads `criteria`, and weights if it also asks for "weight"."""
    node = assignment(module, "criteria")
    if node is None or node.value is None:
        return
    is_read = any(
        isinstance(each, ast.Name) and each.id == "criteria" and isinstance(each.ctx, ast.Load)
        for each in ast.walk(module)
    )
    table = ast.literal_eval(node.value)
    names = {name: labels.get("name") for name, labels in table.items()}
    node.value = kept = ast.Constant(ascii(names if is_read else sorted(names)))
    constants = (each.value for each in ast.walk(module) if isinstance(each, ast.Constant))
    if is_read and "weight" in constants:
        weights = {name: labels["weight"] for name, labels in table.items() if "weight" in labels}
        kept.value = ascii([names, weights] if weights else names)
