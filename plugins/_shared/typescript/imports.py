"""What a module imports, read from its tokens, and which files those imports name."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from openeval import InputError
from openeval.plugins._shared.typescript.exports import exported_names
from openeval.plugins._shared.typescript.tokens import END, Token, tokenize
from openeval.unstable import decode_file

_CODE = (".ts", ".mts", ".cts", ".js", ".mjs", ".cjs")
MODULE_SUFFIXES = (".ts", ".tsx", ".mts", ".js", ".jsx", ".mjs", ".cts", ".cjs", ".json")
_PACKAGE = re.compile(r"^(?:@[\w.-]+/)?\w[\w.-]*(?=/|$)")
_WAYS_OUT = {"Bun", "Deno", "Worker", "fetch", "getBuiltinModule", "require"}


class Import(NamedTuple):
    specifier: str | None
    """None when it is computed."""
    kind: str
    """`types`, `names`, or `whole` for one that is evaluated whatever it exports."""


@dataclass
class ImportGraph:
    modules: dict[str, list[Token] | None]
    """The files that are loaded at run time, with their tokens. Data has none."""
    erased: set[str]
    """The imported files that hold nothing but types."""
    reads_files: bool
    """Whether the code has any means to read a file that is not in `modules`."""
    packages: set[str] = field(default_factory=set)


def import_graph(entry: str, read: Callable[[str], bytes | None]) -> ImportGraph:
    """Find all that a module imports, however indirectly.

    Paths have forward slashes, and `read` gives None where there is no file.
    """
    graph = ImportGraph({}, set(), False)
    waiting = [(entry, "whole")]
    while waiting:
        path, kind = waiting.pop()
        if path in graph.modules:
            continue
        tokens = _tokens(path, read(path) or b"")
        if kind != "whole" and tokens is not None and _holds_only_types(tokens):
            graph.erased.add(path)
        elif kind != "types":
            graph.modules[path] = tokens
            if tokens is None:
                graph.reads_files |= not path.endswith((".json", ".txt"))
                continue
            graph.reads_files |= any(token.text in _WAYS_OUT for token in tokens)
            for specifier, kind in _imports(tokens):
                found = (each for each in _candidates(specifier, path) if read(each) is not None)
                if target := next(found, None):
                    waiting.append((target, kind))
                elif kind != "types" and specifier != "@hona/openeval":
                    graph.reads_files = True
                    graph.packages.update(_PACKAGE.findall(specifier or ""))
    graph.erased -= graph.modules.keys()
    return graph


def _tokens(path: str, data: bytes) -> list[Token] | None:
    try:
        return tokenize(decode_file(data, path)) if path.endswith(_CODE) else None
    except InputError:
        return None  # The runtime will name the fault, if it ever loads this file.


def _holds_only_types(tokens: Sequence[Token]) -> bool:
    has_exports = any(token.text == "export" for token in tokens)
    return has_exports and not any(exported_names(tokens))


def _imports(tokens: Sequence[Token]) -> Iterator[Import]:
    padded, start = [*tokens, END, END, END], 0
    for at, token in enumerate(tokens):
        if token.kind != "word" or padded[at - 1].text == ".":
            continue
        first, second, third = padded[at + 1 : at + 4]
        if token.text in ("import", "export"):
            start = at
        if token.text == "from" and first.kind == "string":
            yield Import(first.value, "types" if _names_types(tokens[start + 1 : at]) else "names")
        elif token.text == "import" and first.kind == "string":
            yield Import(first.value, "whole")
        elif token.text in ("import", "require") and first.text == "(":
            yield Import(second.value if third.text in (")", ",") else None, "names")


def _names_types(clause: Sequence[Token]) -> bool:
    """Tell whether an import names only types, as `type { A }` and `{ type A, type B }` do."""
    texts = [token.text for token in clause]
    if len(texts) > 1 and texts[0] == "type" and texts[1] != ",":
        return True
    names = " ".join(texts[1:-1]).strip(" ,").split(", ")
    return texts[:1] == ["{"] and all(name.startswith("type ") for name in names)


def _candidates(specifier: str | None, importer: str) -> Iterator[str]:
    """The files that a relative import may mean, in order of preference."""
    if specifier is None or not specifier.isprintable() or not specifier.startswith("."):
        return
    path = posixpath.normpath(posixpath.join(posixpath.dirname(importer), specifier))
    yield path
    stem, suffix = posixpath.splitext(path)
    if "js" in suffix:
        yield stem + suffix.replace("js", "ts")
    yield from (path + each for each in MODULE_SUFFIXES)
    yield from (posixpath.normpath(f"{path}/index{each}") for each in MODULE_SUFFIXES)
