"""Tells a command that lacked something from one that failed by its own doing."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from openeval import Box
from openeval.plugins._shared.programs import find_program
from openeval.plugins.candidates.command_files import unlisted_files
from openeval.unstable import NOT_FOUND, SandboxError, has_program, offload, succeeds

_NOT_EXECUTABLE, _KILLED = 126, 137
_NO_PROGRAM = re.compile(
    r"(?m)([\w./+-]+): (?:command )?not found$|command not found: ([\w./+-]+)|spawn\w* (\S+) ENOENT"
    r"|^\S*env: \W?([\w.+-]+)\W?: No such file"
)
_NO_FILE = re.compile("No such file|ENOENT|annot open|an't open")
_NO_LIBRARY = re.compile(
    "No module named|Cannot find (module|package)|error while loading shared libraries"
    "|cannot open shared object|cannot load such file"
)
_NO_CHILD = re.compile(r"(?s)_execute_child.*?FileNotFoundError: [^\n]*'([^'\n]+)'")
"""How Python's `subprocess` says that there is no such program."""
_PATH = re.compile(r"""'(/[^'\n]+)'|"(/[^"\n]+)"|(?<![\w.])(/[^\s:'"]+)""")
_FIX = (
    "If it is a file of the agent, list it in `sources`. List a program that it starts, such as "
    "your own python3, in `programs` under [candidate], and other files in `readable`."
)
_MOST_NAMES = 20


async def check_setup(
    box: Box,
    argv: Sequence[str],
    sources: Mapping[str, bytes],
    hidden: Sequence[str],
    code: int,
    errors: str,
    has_asked: bool,
) -> None:
    """Raise `SandboxError` if a command's exit `code` or its `errors` show a fault of its setup.

    Once it `has_asked` a model, a name that neither it nor the host knows may be the model's.
    """
    said = errors.strip()[-1000:]
    if code == _KILLED:
        raise SandboxError(f"It was killed, as when the host is out of memory. {said}".strip())
    names = ["".join(groups) for groups in _NO_PROGRAM.findall(errors)] + _NO_CHILD.findall(errors)
    written = [*map(os.fsencode, argv), *sources.values()]
    # A script goes on after a missing program, and may well exit with 0.
    for name in list(dict.fromkeys(names))[:_MOST_NAMES]:
        word = re.compile(rb"(?<![\w.-])%s(?![\w.-])" % re.escape(os.fsencode(name)))
        is_needed = any(map(word.search, written)) or (code and find_program(name))
        if is_needed and not await has_program(box, name):
            raise SandboxError(f"The sandbox has no program '{name}'. {_FIX}")
    misses = "\n".join(filter(_NO_FILE.search, errors.splitlines()))
    if code or misses:
        # A crash need not name the file, as SQLite's does not. A pipeline may exit with 0.
        files = await offload(unlisted_files, sources, hidden, box.folder)
        if file := await _first_absent(box, [f for f in files if code or f.name in misses]):
            raise SandboxError(
                f"Its script names {file}, which the sandbox lacks. {_FIX}\n"
                f"It exited with code {code}. {said}".strip()
            )
    if not code:
        return
    could_not_start = code in (NOT_FOUND, _NOT_EXECUTABLE) and not has_asked
    if could_not_start or _NO_LIBRARY.search(said) or await _lacks_hosts_file(box, said):
        raise SandboxError(f"It lacks something, and exited with code {code}. {said}\n{_FIX}")


async def _first_absent(box: Box, files: Sequence[Path]) -> Path | None:
    """Return the first of the host's files that a box lacks. Opening one may have made it empty."""
    for file in files[:_MOST_NAMES]:
        if not await succeeds(box, "test -s", str(file)):
            return file
    return None


async def _lacks_hosts_file(box: Box, said: str) -> bool:
    """Tell whether a file that a command missed is on the host, and not in the box."""
    lines = filter(_NO_FILE.search, said.splitlines())
    paths = ("".join(groups) for line in lines for groups in _PATH.findall(line))
    for path in filter(os.path.exists, paths):
        if not await succeeds(box, "test -e", path):
            return True
    return False
