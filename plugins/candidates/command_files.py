"""Finds the host's files that a command's scripts name, whether or not they are its sources."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from openeval.plugins.candidates.command_sources import SCRIPTS

_COMMENT = re.compile(r"(?m)^\s*(#|//).*")
_QUOTED_PATH = re.compile(r"""['"`}]([\w.+/-][\w.+/ -]*)(?=['"`?])|sqlite:///([\w.+/-]+)""")
_SHELL_PATH = re.compile(r"[\w.+-]*[./][\w.+/-]+")


def unlisted_files(sources: Mapping[str, bytes], hidden: Sequence[str], work: Path) -> list[Path]:
    """Return the files that scripts among `sources` name, and that are no sources themselves.

    Left out are `hidden` ones, and a name that may mean a file of the workspace `work`.
    """
    found: set[Path] = set()
    for script, data in sources.items():
        if script.endswith(SCRIPTS) or data.startswith(b"#!"):
            names = _names_in(script, data.decode("utf-8", "replace"))
            names = {n for n in names if os.path.isabs(n) or not os.path.exists(work / n)}
            found.update(_files_named(names, Path(script).parent))
    private = set(map(Path, hidden))
    return sorted(
        file
        for file in found
        if str(file) not in sources and private.isdisjoint([real := file.resolve(), *real.parents])
    )


def _names_in(script: str, text: str) -> set[str]:
    """Return the words of a script that may be paths. A shell needs no quotes around one."""
    code = _COMMENT.sub("", text)
    names = {"".join(groups) for groups in _QUOTED_PATH.findall(code)}
    is_shell = script.endswith(".sh") or re.match(r"#!.*sh\b", text)
    return names.union(_SHELL_PATH.findall(code)) if is_shell else names


def _files_named(names: set[str], home: Path) -> Iterator[Path]:
    """Yield the files with content that `names` lead to from `home`, singly or two joined."""
    places = {home / name.lstrip("/") for name in names} | {home / name for name in names}
    for place in places:
        with suppress(OSError):
            inside = names.intersection(os.listdir(place)) if place.is_dir() else ()
            for path in (place, *(place / name for name in inside)):
                if path.is_file() and path.stat().st_size:
                    yield Path(os.path.normpath(path))
