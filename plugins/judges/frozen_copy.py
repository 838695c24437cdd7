"""Code judges run in a copy of the benchmark, so that none can change what the next one sees."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from openeval.unstable import FrozenSource

_UNTOUCHED_NS = 10**18
"""The time of all that we write. Any later write then shows, however coarse the clock."""


class FrozenCopy:
    """A sparse copy of the file system, which one worker's judges share.

    `root` stands for the benchmark, and has the same folders above it.
    """

    def __init__(self, benchmark: str | None) -> None:
        self.top = os.path.realpath(tempfile.mkdtemp())
        self.root = os.path.join(self.top, *Path(benchmark or "/benchmark").parts[1:])
        self.files: dict[str, object] = {}
        """What is in place, each with a label of its content."""
        self.folders: set[str] = set()
        self.add_folder(self.root)

    def path(self, name: str) -> str:
        """Return where a path from the benchmark lies in the copy."""
        return os.path.normpath(os.path.join(self.root, name))

    def add_source(self, source: FrozenSource) -> None:
        """Put a judge's frozen files in place, unless they are."""
        for name, address in source.files.items():
            if self.files.get(path := self.path(name)) != address:
                self.add_file(path, source.read(name), address)

    def add_folder(self, path: str) -> None:
        if path not in self.folders:
            if path != self.top:
                self.add_folder(os.path.dirname(path))
            os.makedirs(path, exist_ok=True)
            self.folders.add(path)
            self._mark(path)

    def add_file(self, path: str, data: bytes | None, label: object, mode: int = 0o644) -> None:
        """Put a file in the copy.

        Without `data`, it is only a name: a link that leads nowhere, so reading it fails.
        """
        self.add_folder(os.path.dirname(path))
        with suppress(FileNotFoundError):
            os.unlink(path)
        if data is None:
            os.symlink(os.path.join(self.top, "not copied", "yet"), path)
        else:
            Path(path).write_bytes(data)
            os.chmod(path, mode)
        self.files[path] = label
        self._mark(path)

    def changes(self, files: Iterable[str], folders: Iterable[str]) -> list[str]:
        """List those of the files that a judge has changed, and what it left in the folders."""
        changed = [path for path in files if path in self.files and _is_touched(path)]
        for folder in (each for each in folders if each in self.folders and _is_touched(each)):
            if os.path.isdir(folder):
                inside = (os.path.join(folder, name) for name in os.listdir(folder))
                changed += (p for p in inside if p not in self.files and p not in self.folders)
                self._mark(folder)
            else:
                changed.append(folder)
        return changed

    def discard(self, paths: Iterable[str]) -> None:
        """Remove files and folders. Ours come back when they are next needed."""
        for path in paths:
            shutil.rmtree(path, ignore_errors=True)
            with suppress(OSError):
                os.unlink(path)
            self.files.pop(path, None)
            if path in self.folders:
                inner = os.path.join(path, "")
                self.files = {p: v for p, v in self.files.items() if not p.startswith(inner)}
                self.folders = {p for p in self.folders - {path} if not p.startswith(inner)}

    def _mark(self, path: str) -> None:
        os.utime(path, ns=(_UNTOUCHED_NS, _UNTOUCHED_NS), follow_symlinks=False)


def _is_touched(path: str) -> bool:
    try:
        return os.lstat(path).st_mtime_ns != _UNTOUCHED_NS
    except OSError:
        return True


def could_be_file(text: object) -> bool:
    """Whether a text in a judge's code may name a file to freeze with it."""
    if not isinstance(text, str) or not text.isprintable() or len(text.encode()) > 200:
        return False
    # Hidden files hold secrets such as .env, and the store changes with every run.
    parts = [part for part in Path(text).parts if part != ".."]
    return (
        bool(parts)
        and not Path(text).is_absolute()
        and parts[0] != "results"
        and not any(part.startswith(".") for part in parts)
    )
