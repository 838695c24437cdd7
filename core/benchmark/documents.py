"""Tells a folder's documentation from the data of its Python judge."""

import ast
import posixpath
import re
from collections.abc import Callable, Collection, Iterator

from openeval.core.benchmark.user_code import bare_module
from openeval.core.codec import encode_text

_DOCUMENT = re.compile(r"(?i)(readme|notes|changelog|licen[cs]e)[\w.-]*")
_PROSE = ("", ".md", ".markdown", ".rst", ".adoc", ".txt")
_FINDS_FILES = {
    *("glob", "iglob", "rglob", "iterdir", "listdir", "scandir", "walk", "fwalk", "shutil"),
    *("subprocess", "create_subprocess_exec", "create_subprocess_shell", "system", "popen"),
    *("posix_spawn", "fork", "multiprocessing", "ProcessPoolExecutor", "ctypes", "source", "*"),
}
"""Names by which code lists files, or starts something whose reading is not watched."""


def unread_documents(entry: str, files: Collection[str], read: Callable[[str], bytes]) -> set[str]:
    """Return those of a judge's files, such as a README, that none of the others leads it to."""
    documents = {path: word for path in files if (word := _document_word(path))}
    if not documents or not entry.endswith(".py"):
        return set()
    for path in set(files) - documents.keys():
        data = read(path)
        if module := bare_module(data) if path.endswith(".py") else None:
            if not _FINDS_FILES.isdisjoint(_names(module)):
                return set()
            # Code may put a name together, so its first word is enough.
            texts = [str(n.value) for n in ast.walk(module) if isinstance(n, ast.Constant)]
            documents = {p: w for p, w in documents.items() if not any(w in t for t in texts)}
        else:
            names = {p: encode_text(posixpath.basename(p)) for p in documents}
            documents = {p: w for p, w in documents.items() if names[p] not in data}
    return set(documents)


def _document_word(path: str) -> str | None:
    stem, suffix = posixpath.splitext(posixpath.basename(path))
    found = _DOCUMENT.fullmatch(stem)
    return found[1] if found and suffix.lower() in _PROSE else None


def _names(module: ast.Module) -> Iterator[str]:
    for node in ast.walk(module):
        if isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.alias):
            yield from node.name.split(".")
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module or "").split(".")
