"""What a `judge.py` declares and which files it needs, found without running it."""

import ast
from collections.abc import Iterator
from pathlib import Path

from openeval import InputError, JudgeFile, read_text
from openeval.plugins._shared.variables import named_variables
from openeval.plugins.judges.frozen_copy import could_be_file
from openeval.unstable import (
    CODE_SUFFIXES,
    ModelRef,
    ReturnedTags,
    declared_criteria,
    files_under,
    returned_tags,
)

_PATH_CALLS = ("Path", "join", "joinpath", "listdir", "insert", "append")


def parse(text: str, path: Path | str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError as error:
        raise InputError(f"This is not valid Python: {error.msg}.", path, error.lineno) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"This is not valid Python: {error}.", path, 1) from None


def assignment(module: ast.Module, name: str) -> ast.Assign | ast.AnnAssign | None:
    """The last module-level statement that sets a name."""
    for node in reversed(module.body):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if any(isinstance(target, ast.Name) and target.id == name for target in targets):
                return node
    return None


def declaration(path: Path, root: Path) -> JudgeFile:
    module = parse(read_text(path), path)
    if not (bindings := list(filter(binds_judge, ast.walk(module)))):
        raise InputError("The file needs a function `def judge(ctx):`.", path, 1)
    table, line = _literal(module, "criteria", path)
    try:
        criteria = None if table is None else declared_criteria(table)
    except InputError as error:
        raise InputError(error.message, path, line) from None
    uses_model, line = _literal(module, "uses_model", path)
    model = uses_model if uses_model and isinstance(uses_model, str) else None
    try:
        if model:
            ModelRef.parse(model)
    except InputError as error:
        raise InputError(error.message, path, line) from None
    needs, imports = _needs(path, module, root)
    variables = named_variables(path, needs, root)
    returned = returned_tags(bindings[0]) if len(bindings) == 1 else ReturnedTags()
    return JudgeFile(
        () if returned.are_all and not criteria else criteria,
        bool(uses_model),
        needs=needs,
        imports=imports,
        packages=variables,
        model=model,
        tags=returned.tags,
    )


def binds_judge(node: ast.AST) -> bool:
    """Tell whether a node may give the name `judge` a value."""
    if isinstance(node, ast.alias):
        return (node.asname or node.name) in ("judge", "*")
    if isinstance(node, ast.Name):
        return node.id == "judge" and isinstance(node.ctx, ast.Store)
    return isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == "judge"


def _literal(module: ast.Module, name: str, path: Path) -> tuple[object, int | None]:
    node = assignment(module, name)
    if node is None or node.value is None:
        return None, None
    try:
        return ast.literal_eval(node.value), node.lineno
    except (ValueError, TypeError):
        message = f"`{name}` is read without running the file, so write it out as a literal."
        raise InputError(message, path, node.lineno) from None


def _needs(entry: Path, module: ast.Module, root: Path) -> tuple[list[Path], list[str]]:
    """Local imports, however indirect, and the files that the code names; then other imports."""
    found, waiting, others = {entry}, [(entry, module)], set[str]()
    while waiting:
        path, module = waiting.pop()
        homes = list(dict.fromkeys([path.parent, entry.parent, root]))
        for file in sorted(
            {*_named_files(module, homes), *_imports(module, path, homes, others)} - found
        ):
            found.add(file)
            if file.suffix == ".py" and file.is_file():
                try:
                    waiting.append((file, parse(read_text(file), file)))
                except InputError:
                    continue  # It may be data, such as a broken program to compare with.
    return sorted(found - {entry}), sorted(others)


def _imports(module: ast.Module, path: Path, homes: list[Path], others: set[str]) -> Iterator[Path]:
    """Yields the local files. The names of modules that lie elsewhere go into `others`."""
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            names, bases = [alias.name for alias in node.names], homes
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
            bases = [path.parent.joinpath(*[".."] * (node.level - 1))] if node.level else homes
        else:
            continue
        for name in names:
            local = [file for base in bases for file in _module_files(base, name)]
            if not local and bases is homes:
                others.update([name, name.rpartition(".")[0] or name])
            yield from local


def _module_files(place: Path, name: str) -> Iterator[Path]:
    for part in filter(None, name.split(".")):
        files = (place / f"{part}.py", (place := place / part) / "__init__.py")
        yield from (file for file in files if file.is_file())


def _named_files(module: ast.Module, homes: list[Path]) -> Iterator[Path]:
    """A folder counts only where the code uses its name as a path, and not as a mere word."""
    as_path: set[ast.AST] = set()
    for node in ast.walk(module):
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
            as_path.add(node.right)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(_PATH_CALLS):
            is_list = ast.unparse(node.func).endswith(("insert", "append"))
            as_path.update(() if is_list and "path" not in ast.unparse(node.func) else node.args)
        elif isinstance(node, ast.Constant) and could_be_file(node.value):
            for place in (home / str(node.value) for home in homes):
                if place.is_file() or (node in as_path and place.is_dir()):
                    # Many judges may name one large folder, which the caller lists only once.
                    yield from (place, *files_under(place, CODE_SUFFIXES))
