"""The files that a judge asks for while it runs, beyond those frozen with it.

A *probe* is one such question: `file:PATH`, `list:PATH` or `tree:PATH`, with a path from the
benchmark. Only a digest of each answer is stored, so no file enters the store by being read.
`keys:PATH` notes a file that may hold credentials, and its answer never changes.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from openeval.core.codec import ReadBlob, address_of, dumps, encode_text, loads
from openeval.core.errors import InputError
from openeval.core.events.secret_files import file_digest, secrets_in_file
from openeval.core.recording.file_trees import files_under, is_litter
from openeval.core.text import read_bytes

ABSENT, FOLDER, FILE, PROGRAM = b"", b"d", b"f", b"x"
"""How the answer to a `file:` probe begins. The content follows the last two."""
_LARGEST_HASHED = 64 << 20


class LiveFiles:
    """Answers probes from a benchmark's folder as it is now."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self.digest = cache(self._digest)

    def answer(self, probe: str) -> bytes:
        """Return a file with its mark, a folder's sizes by name (-1 for a folder), or a digest."""
        kind, _, name = probe.partition(":")
        path = Path(os.path.normpath(self._root / name))
        if kind == "tree":
            return self._tree(path)
        if kind == "list":
            return dumps(self._listing(path))
        if os.path.isdir(path):
            return FOLDER
        if not os.path.isfile(path):
            return ABSENT
        return (PROGRAM if path.stat().st_mode & 0o100 else FILE) + read_bytes(path)

    def secrets(self, probes: Iterable[str]) -> list[str]:
        """Return the secrets in the files of credentials that a judge read."""
        found = []
        for name in (probe[5:] for probe in probes if probe.startswith("keys:")):
            if os.path.isfile(path := self._root / name):
                with suppress(InputError):
                    found += secrets_in_file(name, read_bytes(path), is_ignored=True)
        return found

    def _digest(self, probe: str) -> str:
        if probe.startswith("keys:"):
            return ""
        try:
            if probe.startswith("file:") and os.path.isabs(probe[5:]):
                return outside_digest(probe[5:])
            return digest_of(probe, self.answer(probe))
        except (InputError, OSError):
            return "unreadable"

    def _listing(self, folder: Path) -> dict[str, int]:
        entries = sorted(os.scandir(folder), key=lambda e: e.name) if folder.is_dir() else ()
        return {
            each.name: -1 if each.is_dir() else each.stat().st_size
            for each in entries
            if (each.is_dir() or each.is_file()) and Path(each) != self._root / "results"
        }

    def _tree(self, folder: Path) -> bytes:
        """Hash a folder's files. Of the benchmark or a folder above it, only the top ones count."""
        if self._root.is_relative_to(folder):
            paths = [folder / name for name, size in self._listing(folder).items() if size >= 0]
        else:
            paths = list(files_under(folder))
        digest = sha256()
        for path in (each for each in paths if not is_litter(each.name)):
            digest.update(encode_text(f"{path.relative_to(folder)}\0{outside_digest(str(path))}\0"))
        return digest.hexdigest().encode()


def digest_of(probe: str, answer: bytes) -> str:
    """Reduce an answer to what a judgment depends on. Of a listing, that is the visible names."""
    if probe.startswith("list:"):
        names = [[name, size < 0] for name, size in loads(answer).items() if not is_litter(name)]
        return address_of(dumps(names))
    return file_digest(probe[5:], answer[1:]) if answer[:1] in (FILE, PROGRAM) else answer.decode()


def outside_digest(path: str) -> str:
    """Identify a file on this machine. A huge one goes by its size and time."""
    if not os.path.isfile(path):
        return ""
    if (status := os.stat(path)).st_size > _LARGEST_HASHED:
        return f"{status.st_size} {status.st_mtime_ns}"
    return file_digest(path, read_bytes(Path(path)))


def with_live_files(root: Path, read_blob: ReadBlob) -> ReadBlob:
    """Make a reader of blobs that answers probes too, so that they reach any executor's workers."""
    files = LiveFiles(root)
    return lambda wanted: files.answer(wanted) if ":" in wanted else read_blob(wanted)
