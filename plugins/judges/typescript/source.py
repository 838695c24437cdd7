"""What a `judge.ts` declares and which files it needs, found without running it."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from openeval import InputError, JudgeFile, read_text
from openeval.plugins._shared.typescript.exports import exported_literal, exported_names
from openeval.plugins._shared.typescript.imports import ImportGraph, import_graph
from openeval.plugins._shared.typescript.tokens import Token, tokenize
from openeval.plugins._shared.variables import named_variables
from openeval.plugins.judges.frozen_copy import could_be_file
from openeval.plugins.judges.typescript.packages import package_states
from openeval.plugins.judges.typescript.tags import returned_tags
from openeval.unstable import declared_criteria, files_under, read_bytes

_FINDS_FILES = re.compile("(?i)readdir|opendir|glob|exists|statSync")


def declaration(path: Path, root: Path) -> JudgeFile:
    text, line = read_text(path), 1
    try:
        tokens = tokenize(text)
        if "default" not in dict(exported_names(tokens)):
            raise InputError("The file needs a function, as in `export default (ctx) => …`.")
        criteria = None
        if table := exported_literal(tokens, "criteria"):
            line = table.line
            criteria = declared_criteria(table.value)
    except InputError as error:
        raise InputError(error.message, path, error.line or line) from None

    def read(name: str) -> bytes | None:
        return read_bytes(path.parent / name) if os.path.isfile(path.parent / name) else None

    graph = import_graph(path.name, read)
    needs = _needs(graph, path, root)
    packages = package_states(graph.packages, path.parent) | named_variables(path, needs, root)
    returned = returned_tags(graph, tokens)
    criteria = () if returned.are_all and not criteria else criteria
    return JudgeFile(criteria, needs=needs, packages=packages, tags=returned.tags)


def _needs(graph: ImportGraph, entry: Path, root: Path) -> list[Path]:
    """Local imports, however indirect, and the files that the code names."""
    found = {entry.parent / name for name in (*graph.modules, *graph.erased)}
    for name, tokens in graph.modules.items() if graph.reads_files else ():
        texts = {str(token.value) for token in tokens or () if could_be_file(token.value)}
        patterns = set(_patterns(tokens or ()))
        for home in {entry.parent, (entry.parent / name).parent, root}:
            found.update(home / text for text in texts if (home / text).is_file())
            matches = (each for pattern in patterns for each in home.glob(pattern))
            found.update(file for each in matches for file in files_under(each))
    # Packages are reached where they are installed.
    return sorted(
        path for path in found - {entry} if "node_modules" not in os.path.relpath(path, root)
    )


def _patterns(tokens: Sequence[Token]) -> Iterator[str]:
    """Globs for the names that code builds, such as `answers/${id}.txt`, or looks for."""
    finds = any(each.kind == "word" and _FINDS_FILES.search(each.text) for each in tokens)
    for token in tokens:
        text = token.value if token.value is not None else token.text[1:].removesuffix("${")
        start = re.split(r"[*?\[{]", text)[0].lstrip("/")
        if token.kind not in ("string", "template") or not could_be_file(start):
            continue
        is_open = token.text.endswith("${") or start != text.lstrip("/") or start[-1] in "/_-"
        if is_open or (finds and "." not in start):
            yield f"{start}*" if is_open else start
