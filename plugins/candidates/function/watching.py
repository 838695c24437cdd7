"""Notes what a function's process reads, and whether it reaches past the meter."""

import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from openeval import Json
from openeval.plugins._shared.audit import database_path, wrap_os
from openeval.unstable import WHOLE_ROW, Reads, WatchedData, is_user_file

_STARTS_A_PROGRAM = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork")
_IMPORTERS = ("importlib", "_frozen_importlib_external", "importlib_metadata", "pkgutil")
_MOST_SHARED = 50
_SYSTEM = (
    "/proc/",
    "/sys/",
    "/dev/",
    "/etc/",
    "/run/",
    "/usr/lib",
    "/usr/share/",
    sys.prefix + "/",
)
_NO_INPUT = re.compile(r"(^|/)(\.git|\.cache|__pycache__)(/|$)|\.pyc$")
_READ_NATIVELY = re.compile(
    rb"""["']([^"'\n\0]+\.(?:parquet|arrow|feather|duckdb|faiss|index|h5|onnx|gguf|safetensors))["']"""
)
"""Libraries open such files without Python, so only their names in the code show them."""


class Watcher:
    """Listens to the audit events of the whole process. A probe is a kind and a path."""

    def __init__(self, root: str, sources: Iterable[str], port: int | None) -> None:
        self._root, self._meter = os.path.join(root, ""), ("127.0.0.1", port)
        self.has_strayed = False
        """It stays true, since a connection may be kept for later calls."""
        self._probes: dict[tuple[str, str], None] = {}
        self._shared: list[tuple[str, str]] = []
        self._written: set[str] = set()
        self._opened_for_both: set[str] = set()
        self._started_at = time.time() - 0.01
        for source in sources:
            with open(source, "rb") as file:
                for name in map(os.fsdecode, _READ_NATIVELY.findall(file.read())):
                    homes = (root, os.path.dirname(source))
                    for path in filter(os.path.isfile, (os.path.join(h, name) for h in homes)):
                        self._may_read(os.path.abspath(path))
        sys.addaudithook(self._hear)
        wrap_os("stat", self._stat)

    def take_probes(self) -> list[tuple[str, str]]:
        """Return what the last call read. The first things that were ever read may be cached."""
        read, self._probes = self._probes, {}
        probes = list(dict.fromkeys([*self._shared, *read]))
        self._shared = probes[:_MOST_SHARED]
        # What it writes itself, such as a log or a cache, is no input.
        return [(kind, path) for kind, path in probes if not self._is_output(path)]

    def _is_output(self, path: str) -> bool:
        for name in (path, f"{path}-wal") if path in self._opened_for_both else ():
            with suppress(OSError):
                facts = os.lstat(name)
                if facts.st_size and facts.st_mtime >= self._started_at:
                    return True
        return path in self._written

    def _hear(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and (path := _path(details[0])):
            if details[2] & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND):
                self._wrote(path)
            elif details[2] & os.O_RDWR:
                self._may_read(path)
            else:
                self._note("file", path)
        elif event == "sqlite3.connect" and details[0] not in ("", ":memory:"):
            self._may_read(os.path.abspath(database_path(details[0])))
        elif event in ("os.listdir", "os.scandir") and not _is_called_by(*_IMPORTERS):
            self._note("list", _path(details[0] or "."))
        elif event in ("os.rename", "os.mkdir") and (path := _path(details[event == "os.rename"])):
            if event == "os.rename" or not os.path.lexists(path):
                self._wrote(path)
        elif event == "socket.connect":
            self.has_strayed |= details[1] != self._meter
        # Clients ask `platform` for their headers, and it starts a program to find out.
        elif event in _STARTS_A_PROGRAM and not _is_called_by("platform"):
            self.has_strayed = True

    def _stat(self, plain: Callable[..., Any], path: Any, **options: Any) -> Any:
        try:
            return plain(path, **options)
        except FileNotFoundError:
            if (missing := _path(path)).startswith(self._root) and "dir_fd" not in options:
                self._note("file", missing)
            raise

    def _may_read(self, path: str) -> None:
        self._opened_for_both.add(path)
        self._note("file", path)

    def _wrote(self, path: str) -> None:
        self._written.update([path, os.path.dirname(path)])

    def _note(self, kind: str, path: str) -> None:
        if path and self._is_input(path):
            self._probes[kind, path] = None

    def _is_input(self, path: str) -> bool:
        if (path + os.sep).startswith(self._root):
            name = path[len(self._root) :].replace(os.sep, "/")
            # The benchmark's `.env` has the judges' settings too. Its variables count one by one.
            return name != ".env" and not _NO_INPUT.search(name) and is_user_file(path)
        # Elsewhere, hidden files hold logins and caches, which change without changing an answer.
        is_hidden = f"{os.sep}." in path.removesuffix(f"{os.sep}.env")
        return is_user_file(path) and not (
            is_hidden or path.startswith(_SYSTEM) or _NO_INPUT.search(path)
        )


def _path(given: Any) -> str:
    """Return an absolute path, or nothing for a descriptor."""
    return "" if isinstance(given, int) else os.path.abspath(os.fsdecode(given))


def _is_called_by(*packages: str) -> bool:
    """Tell whether one of some packages is a nearer caller than any code of the user's."""
    for frame, _ in traceback.walk_stack(sys._getframe(2)):
        if frame.f_globals.get("__name__", "").partition(".")[0] in packages:
            return True
        if not (file := frame.f_code.co_filename).startswith("<") and is_user_file(file):
            return False
    return False


class NotedRow(WatchedData):
    """A case's row, which notes each column that is looked at."""

    def __init__(self, row: Json) -> None:
        self._named: set[str] = set()
        super().__init__(row, Reads())

    def __getitem__(self, key: str) -> Any:
        self._named.add(str(key))
        return super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        self._named.add(str(key))
        return super().__contains__(key)


def columns_read(row: NotedRow) -> list[str]:
    """List the columns that were looked at. It is no method, as that could hide a column."""
    return [WHOLE_ROW] if row._reads.whole_row else sorted(row._named - {WHOLE_ROW})
