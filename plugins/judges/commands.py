"""Finds the files that another program may read, since what it does read cannot be watched."""

import os
import re
from pathlib import Path

_SCRIPTS = (".sh", ".bash", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".r", ".sql")
_LARGEST_SCRIPT = 1 << 18
_WORD = re.compile(r"[\w./-]+")
_IMPORT = re.compile(r"^[ \t]*(?:import|from)\s+(\w+)", re.MULTILINE)


def words_of(command: object) -> list[str]:
    """Return what in a command may name a file."""
    if isinstance(command, list | tuple):
        return [word for each in command for word in words_of(each)]
    text = os.fsdecode(command) if isinstance(command, str | bytes | os.PathLike) else ""
    words = [text, *text.replace("=", " ").split()[:50]]
    return [word.strip("'\"<>;|&") for word in words if 0 < len(word) < 250 and word.isprintable()]


def is_script(path: str) -> bool:
    """Tell whether a file is a script, by its name."""
    return path.lower().endswith(_SCRIPTS) and os.path.isfile(path)


def named_in(script: str) -> list[str]:
    """Return the paths that a script may name, from its own folder or the working directory."""
    with Path(script).open(errors="replace") as file:
        text = file.read(_LARGEST_SCRIPT)
    names = {word for word in _WORD.findall(text) if "/" in word or "." in word}
    names |= {module + ending for module in _IMPORT.findall(text) for ending in ("", ".py")}
    # As in "$HERE/gold.txt", what precedes a slash may be a variable.
    names |= {name.partition("/")[2] for name in names}
    homes = {os.path.dirname(script), os.getcwd()}
    relative = (name for name in names if 0 < len(name) < 250 and not name.startswith("/"))
    return sorted({os.path.normpath(f"{home}/{name}") for name in relative for home in homes})
