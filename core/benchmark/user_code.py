"""The user's own Python modules, which belong in a fingerprint wherever they are imported from.

What lies in site-packages is a released distribution, and counts only by its declared version.
"""

import ast
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from openeval.core.benchmark.withholding import BenchmarkBuffer
from openeval.core.codec import Address, Json, address_of
from openeval.core.extensions.plugin import Plugin
from openeval.core.text import read_bytes

_DOCUMENTED = (ast.Module, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def code_of(
    extension: object, origin: Plugin, buffer: BenchmarkBuffer, for_agent: bool = False
) -> dict[str, Address]:
    """Store the user's modules behind a plugin's object, and return their addresses by name."""
    if origin.built_in:
        return {}
    return stored_modules({kind.__module__ for kind in type(extension).__mro__}, buffer, for_agent)


def stored_modules(
    names: Iterable[str], buffer: BenchmarkBuffer, for_agent: bool = False
) -> dict[str, Address]:
    """Store the `user_modules` behind some names, and return their addresses by name."""
    return {
        name: buffer.put_code(read_bytes(path), for_agent, buffer.git.ignores(path))
        for name, path in user_modules(names).items()
    }


def user_modules(names: Iterable[str], path: Sequence[str] | None = None) -> dict[str, Path]:
    """Find those of the named modules that are the user's, and all such that they import.

    `path` stands in for `sys.path`. Nothing is imported to find them.
    """
    found: dict[str, Path] = {}
    waiting, seen = list(names), set[str]()
    while waiting:
        if (name := waiting.pop()) in seen:
            continue
        seen.add(name)
        spec = _find(name, path)
        if spec and spec.origin and spec.has_location and is_user_file(spec.origin):
            source = read_bytes(found.setdefault(name, Path(spec.origin)))
            waiting += [spec.parent or name, *imported_names(source, spec.parent or "")]
    return dict(sorted(found.items()))


def imported_names(source: bytes, package: str = "") -> Iterator[str]:
    """Yield each name that a source may import as a module. `package` is the one that holds it."""
    for node in ast.walk(_parse(source) or ast.Module([], [])):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package.rsplit(".", node.level - 1)[0] if node.level else ""
            if base := ".".join(filter(None, [above, node.module])):
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def is_user_file(path: str) -> bool:
    """Tell whether a file is no part of Python, of an installed distribution, or of this one."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.split(os.sep))
    return not is_installed and not path.startswith(_not_the_users())


def code_essence(source: bytes) -> Json:
    """Reduce a Python file to what could change a result: no comments, layout or docstrings."""
    module = _parse(source)
    return address_of(source) if module is None else tree_essence(module, source)


def documented_essence(source: bytes) -> Json:
    """Reduce a Python file as `code_essence` does, but keep docstrings: agents send them."""
    module = _parse(source)
    return address_of(source) if module is None else _tree(module)


def tree_essence(module: ast.Module, source: bytes) -> Json:
    """Reduce a parsed file, which this may change, as `code_essence` does."""
    return _tree(_without_docstrings(module, source))


def bare_module(source: bytes) -> ast.Module | None:
    """Parse a Python file, less the docstrings that it does not read. None if it is invalid."""
    module = _parse(source)
    return module and _without_docstrings(module, source)


def _without_docstrings(module: ast.Module, source: bytes) -> ast.Module:
    if b"__doc__" not in source and b"getdoc" not in source:
        for node in ast.walk(module):
            if isinstance(node, _DOCUMENTED) and ast.get_docstring(node) is not None:
                del node.body[0]
    return module


def _tree(node: object) -> Json:
    """Write a syntax tree as JSON, less its empty fields, which differ between Python versions."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.MatchSingleton):
        return [type(node).__name__, ascii(node.value)]
    if isinstance(node, ast.AST):
        fields = {name: _tree(value) for name, value in ast.iter_fields(node) if value}
        return [type(node).__name__, fields]
    return [_tree(each) for each in node] if isinstance(node, list) else node


def _parse(source: bytes) -> ast.Module | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _find(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    top, *inner = name.split(".")
    if top in sys.stdlib_module_names or top in ("openeval", "__main__"):
        return None
    # Not `find_spec`, which would answer from a module that this process imported long ago.
    specs = (each.find_spec(top, path if each is PathFinder else None) for each in sys.meta_path)
    spec = next(filter(None, specs), None)
    for part in inner:
        places: Sequence[str] = (spec and spec.submodule_search_locations) or []
        spec = spec and PathFinder.find_spec(f"{spec.name}.{part}", list(places))
    return spec


@cache
def _not_the_users() -> tuple[str, ...]:
    ours = str(Path(__file__).parents[2])
    folders = [sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"), ours]
    return tuple(os.path.join(each, "") for each in folders)
