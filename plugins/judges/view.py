"""Shows a judge the benchmark's folder as a plain program would, and notes what it reads there."""

import os
import sys
import tempfile
import time
from functools import cache, lru_cache
from importlib.util import source_from_cache
from typing import Literal

from openeval.plugins.judges.commands import is_script, named_in
from openeval.plugins.judges.frozen_copy import FrozenCopy
from openeval.unstable import (
    FrozenSource,
    digest_of,
    is_user_file,
    loads,
    may_hold_credentials,
    outside_digest,
)

Use = Literal[
    "look",
    "read",
    "change",
    "connect",
    "create",
    "append",
    "list",
    "run",
    "import",
    "import failed",
]
"""What a judge is about to do with a path. To `connect` to a database may read or change it."""

_MOST_PROBES = 200
_CHECKED_ALWAYS = 200
_CLOCK_TICK_NS = 20_000_000
_LARGEST_LISTED = 1 << 20
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/usr/share/", "/usr/lib/", "/lib/")
_LISTED = "listed"
_folder_of = lru_cache(1024)(os.path.dirname)


class View:
    """One judge's view of a copy. A file is fetched into the copy just before it is first used.

    `probes` only grows, because a module may keep what an earlier judgment read.
    """

    def __init__(self, copy: FrozenCopy, source: FrozenSource) -> None:
        self._copy, self._source, self._inside = copy, source, os.path.join(copy.top, "")
        self._frozen = {copy.path(name) for name in source.files}
        self.entry = copy.path(source.entry)
        self.probes: dict[str, str] = {}
        self._answered: dict[str, str] = {}
        self._written: set[str] = set()
        self._read: set[str] = set()
        self._code = cache(source.code_digests)
        # What to look at for changes: after every judgment, and after this one.
        self._always = set(self._frozen if len(self._frozen) <= _CHECKED_ALWAYS else [self.entry])
        self._used: set[str] = set()
        self._has_run_programs = False
        self._scripts: dict[str, list[str]] = {}
        self._states: dict[str, tuple[Use, object]] = {}
        """How each file from elsewhere stood when it was opened."""
        self._logs: set[str] = set()
        """The files that it only appends to, which no later judgment can be misled by."""
        self._first_program_ns: int | None = None

    def hear(self, use: Use, path: str) -> None:
        if use == "run":
            self._first_program_ns = self._first_program_ns or time.time_ns() - _CLOCK_TICK_NS
        if use == "read" and may_hold_credentials(path):
            # So that its secrets are masked in what the judge prints and returns.
            self.probes[f"keys:{self._name(path) if path.startswith(self._inside) else path}"] = ""
        if not path.startswith(self._inside):
            self._outside(use, path)
        elif use == "append" and path not in self._read:
            self._fetch(os.path.dirname(path), note=False)
            self._fetch(path, note=False)
            self._logs.add(path)
        elif use == "list":
            self._list(path)
        elif use == "create":
            self._fetch(os.path.dirname(path), note=False)
            self._used.add(path)
        elif use == "run":
            self._has_run_programs = True
            self._fetch_named(path, set())
        elif use == "import":
            self._fetch(path, note=False)
            sys.path_importer_cache.pop(os.path.dirname(path), None)
        elif "__pycache__" not in path:
            if use != "look":
                self._read.add(path)
                self._logs.discard(path)
            self._fetch(path)
            (self._always if use in ("change", "connect", "append") else self._used).add(path)

    def reads(self) -> dict[str, str]:
        """Return the probes so far. A file elsewhere that the judge writes to is no input."""
        for path, (use, state) in list(self._states.items()):
            if is_written := _state(path) != state:
                self._outside("change", path)
            # A connection may stay open, and write during a later judgment.
            if is_written or use != "connect":
                del self._states[path]
        return self.probes

    def changes(self) -> list[str]:
        """List what the last judgment changed or left in the copy."""
        copy, files = self._copy, self._always | self._used
        folders = set(map(_folder_of, files))
        found = (copy.files, copy.folders) if self._has_run_programs else (files, folders)
        self._used, self._has_run_programs = set(), False
        return [path for path in copy.changes(*found) if path not in self._logs]

    def _name(self, path: str) -> str:
        return os.path.relpath(path, self._copy.root).replace(os.sep, "/")

    def _is_around(self, folder: str) -> bool:
        return self.entry.startswith(os.path.join(folder, ""))

    def _fetch(self, path: str, note: bool = True) -> str:
        """Returns the digest of what is there: nothing, a folder or a file."""
        copy, probe = self._copy, f"file:{self._name(path)}"
        if path in self._frozen or self._is_around(path):
            return "d" if path in copy.folders else "frozen"
        is_ours = path in copy.files or path in copy.folders
        if not is_ours and os.path.lexists(path):
            return "the judge's own"
        digest = self._answered.get(probe)
        if digest is None or (digest and (not is_ours or copy.files.get(path) == _LISTED)):
            answer = self._source.read_blob(probe)
            digest = self._answered[probe] = digest_of(probe, answer)
            if digest == "d":
                copy.add_folder(path)
            elif digest and copy.files.get(path, _LISTED) == _LISTED:
                copy.add_file(path, answer[1:], digest, 0o755 if answer[:1] == b"x" else 0o644)
        # A key may be rotated without changing a score.
        if note and not os.path.basename(path).startswith(".env"):
            self._note(probe, digest)
        return digest

    def _list(self, folder: str) -> list[str]:
        """Fill a folder of the copy, and return its paths.

        Large and hidden files are only named, until they are used.
        """
        probe = f"list:{self._name(folder)}"
        if self._fetch(folder) != "d":
            return []
        if probe not in self._answered:
            self._answered[probe] = self._source.read_blob(probe).decode()
        answer, paths = self._answered[probe].encode(), []
        self._note(probe, digest_of(probe, answer))
        for name, size in loads(answer).items():
            paths.append(path := os.path.join(folder, name))
            if size < 0:
                self._copy.add_folder(path)
            elif size <= _LARGEST_LISTED and not name.startswith("."):
                self._fetch(path, note=False)
            elif path not in self._copy.files:
                self._copy.add_file(path, None, _LISTED)
        return paths

    def _fetch_named(self, path: str, seen: set[str]) -> None:
        """Fetch a path that a command names.

        Another program reads unseen, so it gets what its command, and its scripts, name.
        """
        seen.add(path)
        self._fetch_all(path)
        if path not in self._scripts and is_script(path):
            named = (each for each in named_in(path) if each.startswith(self._inside))
            self._scripts[path] = [each for each in named if self._may_fetch(each)]
        for each in self._scripts.get(path, ()):
            if each not in seen:
                self._fetch_named(each, seen)

    def _may_fetch(self, path: str) -> bool:
        """Whether it exists, and is neither in the store's folder nor a folder around the judge."""
        is_stored = f"{self._name(path)}/".startswith("results/")
        return not is_stored and not self._is_around(path) and bool(self._fetch(path, note=False))

    def _fetch_all(self, path: str) -> None:
        if self._may_fetch(path):
            self._fetch(path)
            for inner in self._list(path):
                if not os.path.basename(inner).startswith((".", "node_modules", "__pycache__")):
                    self._fetch_all(inner)

    def _outside(self, use: Use, path: str) -> None:
        """A file of the user's that is read by its absolute path counts too."""
        if use in ("change", "create", "append"):
            self._written.add(path)
            self.probes.pop(f"file:{path}", None)
        is_read = use in ("read", "connect") or (use == "run" and is_script(path))
        if not is_read or path in self._written or f"{os.sep}." in path or not is_user_file(path):
            return
        if path.endswith(".pyc") and "__pycache__" in path:
            path = source_from_cache(path)
        is_ours = path.startswith((*_SYSTEM, os.path.join(tempfile.gettempdir(), "")))
        if is_ours or os.path.isdir(path):
            return
        if self._is_programs_output(path):
            self._outside("change", path)
            return
        self._states.setdefault(path, (use, _state(path)))
        if f"file:{path}" in self.probes:
            return
        if (digest := outside_digest(path)) not in self._code():
            self._note(f"file:{path}", digest)

    def _is_programs_output(self, path: str) -> bool:
        """Whether a file was written after the judge began to run other programs."""
        if self._first_program_ns is None or not os.path.isfile(path):
            return False
        return self._first_program_ns <= os.stat(path).st_mtime_ns <= time.time_ns()

    def _note(self, probe: str, digest: str) -> None:
        """Record a probe.

        Many probes in one folder become one of the folder, so that their record stays small.
        """
        if probe in self.probes or self._is_covered(probe):
            return
        self.probes[probe] = digest
        if len(self.probes) > _MOST_PROBES:
            groups: dict[str, list[str]] = {}
            for each in (each for each in self.probes if not each.startswith(("tree:", "keys:"))):
                groups.setdefault(_area(each[5:]), []).append(each)
            if len(largest := max(groups.values(), key=len, default=[])) > 1:
                folders = (os.path.dirname(each[5:]) for each in largest)
                tree = f"tree:{os.path.commonpath(list(folders)) or '.'}"
                self.probes[tree] = self._source.read_blob(tree).decode()
                self.probes = {p: d for p, d in self.probes.items() if not self._is_covered(p)}

    def _is_covered(self, probe: str) -> bool:
        """Whether a `tree:` probe stands for it."""
        if probe.startswith(("tree:", "keys:")) or "/." in f"/{probe[5:]}".replace("/..", ""):
            return False
        place = os.path.dirname(probe[5:])
        if f"tree:{place or '.'}" in self.probes:
            return probe.startswith("file:")
        while (above := os.path.dirname(place)) != place and os.path.basename(above) not in (
            "",
            "..",
        ):
            if f"tree:{(place := above)}" in self.probes:
                return True
        return False


def _state(path: str) -> object:
    """What changes when a file is written to, or a change to an SQLite database has begun."""
    found = [os.stat(p) for p in (path, f"{path}-wal", f"{path}-journal") if os.path.isfile(p)]
    return [(each.st_size, each.st_mtime_ns) for each in found if each.st_size]


def _area(path: str) -> str:
    """The folder of the benchmark that a path lies in; for an absolute one, its own folder."""
    if os.path.isabs(path):
        return os.path.dirname(path)
    parts = path.split("/")[:-1]
    return "/".join(parts[: parts.count("..") + 1])
