"""Workspace snapshots, and how a judge reads them."""

import os
import posixpath
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Literal, TypeAlias

from openeval.core.codec import Address, ReadBlob, compact, dumps, loads
from openeval.core.errors import InputError

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

WORKSPACE = "/workspace"
"""Where commands in a sandbox see it."""

FilePath: TypeAlias = str | os.PathLike[str]
FileChange = Literal["added", "deleted", "changed", "unchanged", "unknown"]


@dataclass(frozen=True)
class FileEntry:
    """A file, link or empty folder of a snapshot. Only a captured file has a `sha256`."""

    path: str
    """Relative, with forward slashes. An empty folder's ends with one."""
    bytes: int = 0
    sha256: Address | None = None
    mode: int = 0o644
    symlink: str | None = None
    masks: str | None = None
    """Where the stored file has asterisks for secrets."""


Unmask: TypeAlias = Callable[[FileEntry], bytes]
"""Returns a file that has `masks` as it really was."""


@dataclass(frozen=True)
class FileVersions:
    """One file's text before and after. None where it is absent."""

    initial: str | None
    final: str | None


def entry_path(path: FilePath) -> str:
    """Spell a path as snapshots do. A judge may also give it as the candidate saw it."""
    normal = posixpath.normpath(path if isinstance(path, str) else PurePath(path).as_posix())
    return "." if normal == WORKSPACE else normal.removeprefix(f"{WORKSPACE}/")


def is_gits_own(path: str) -> bool:
    """Tell whether a path lies in a `.git` folder, or in a bare repository such as `origin.git`."""
    return ".git/" in path


def file_text(data: bytes) -> str:
    """Decode a candidate's file. Bad UTF-8 is replaced, so that it breaks no judge."""
    return data.decode("utf-8-sig", "replace")


def encode_snapshot(entries: Iterable[FileEntry]) -> bytes:
    """Encode entries in path order, so that one tree has one address."""
    return dumps([compact(entry) for entry in sorted(entries, key=lambda entry: entry.path)])


def decode_tree(data: bytes) -> list[FileEntry]:
    """Decode all of a snapshot's entries, with the empty folders that git, for one, needs."""
    return [FileEntry(**entry) for entry in loads(data)]


def decode_snapshot(data: bytes) -> dict[str, FileEntry]:
    """Decode a snapshot's files and links, by path."""
    return {entry.path: entry for entry in decode_tree(data) if not entry.path.endswith("/")}


def write_tree(
    entries: Iterable[FileEntry], read_blob: ReadBlob, folder: Path, unmask: Unmask | None = None
) -> None:
    """Write a tree into an empty folder. Links are made last, so nothing is written through one."""
    links, made = [], {""}
    for entry in entries:
        relative = PurePath(entry.path)
        if ".." in relative.parts or relative.anchor:
            raise InputError(f"The path '{entry.path}' leads out of the workspace.")
        parent = entry.path.rpartition("/")[0]
        if parent not in made:
            _make_folders(folder, parent, made)
        path = os.path.join(folder, entry.path)
        if entry.symlink is not None:
            links.append((entry.symlink, path))
        elif entry.sha256 is not None:
            with open(path, "wb") as file:
                file.write(unmask(entry) if unmask and entry.masks else read_blob(entry.sha256))
            os.chmod(path, entry.mode & 0o777)
    for target, path in links:
        os.symlink(target, path)


def _make_folders(root: Path, path: str, made: set[str]) -> None:
    """Make a path's folders without recursion, since they may be deeper than Python's stack."""
    for each in accumulate(path.split("/"), posixpath.join):
        if each not in made:
            (root / each).mkdir(exist_ok=True)
            made.add(each)


class Workspace:
    """The candidate's files before and after its work.

    A `revision` is `initial` or `final`, and one that was not captured raises `InputError`. A
    `path` is relative to the workspace, or starts with /workspace/.
    """

    def __init__(
        self, snapshots: Mapping[str, Address], read_blob: ReadBlob, unmask: Unmask | None = None
    ) -> None:
        self._snapshots, self._read_blob, self._unmask = snapshots, read_blob, unmask
        self._loaded: dict[str, dict[str, FileEntry]] = {}
        self._copies: list[TemporaryDirectory[str]] = []

    def address(self, revision: str = "final") -> Address:
        """Return the address of a revision's snapshot."""
        if revision not in self._snapshots:
            raise InputError(f"This recording has no '{revision}' workspace snapshot.")
        return self._snapshots[revision]

    def entries(self, revision: str = "final") -> dict[str, FileEntry]:
        """Return a revision's files and links, by path."""
        if revision not in self._loaded:
            self._loaded[revision] = decode_snapshot(self._read_blob(self.address(revision)))
        return self._loaded[revision]

    def files(self, revision: str = "final") -> list[FileEntry]:
        """List a revision's files and links, in path order."""
        return list(self.entries(revision).values())

    def read(self, path: FilePath, revision: str = "final") -> bytes:
        """Return a file's bytes.

        Raises `FileNotFoundError` if it is absent, and `InputError` if it is a link, was not
        kept, or had a secret that is no longer known.
        """
        entry = self.entries(revision).get(entry_path(path))
        if entry is None:
            raise FileNotFoundError(f"The {revision} workspace has no file '{path}'.")
        if entry.sha256 is None:
            raise InputError(f"'{path}' is a link, or was not captured. Links are not followed.")
        if self._unmask and entry.masks:
            return self._unmask(entry)
        return self._read_blob(entry.sha256)

    def text(self, path: FilePath, revision: str = "final") -> str:
        """Return what `read` does as UTF-8 text, with bad bytes replaced."""
        return file_text(self.read(path, revision))

    def diff(self, path: FilePath) -> FileVersions:
        """Return a file's text before and after the candidate's work."""
        path = entry_path(path)
        sides = ("initial", "final")
        return FileVersions(
            *(self.text(path, at) if path in self.entries(at) else None for at in sides)
        )

    def changes(self) -> dict[str, FileChange]:
        """Say what became of each path. Without both revisions, that is `unknown`."""
        if len(self._snapshots) < 2:
            return {path: "unknown" for each in self._snapshots for path in self.entries(each)}
        before, after = self.entries("initial"), self.entries("final")
        changes: dict[str, FileChange] = dict.fromkeys(before, "deleted")
        changes.update(dict.fromkeys(after, "added"))
        for path in before.keys() & after.keys():
            changes[path] = "unchanged" if before[path] == after[path] else "changed"
        return dict(sorted(changes.items()))

    def materialize(self, revision: str = "final") -> Path:
        """Copy a revision to a folder on this machine, which lasts until the judgment ends.

        Raises `InputError` if a link leads out of the workspace.
        """
        from tempfile import TemporaryDirectory

        entries = decode_tree(self._read_blob(self.address(revision)))
        self._copies.append(TemporaryDirectory(prefix="workspace-", ignore_cleanup_errors=True))
        folder = Path(self._copies[-1].name).resolve()
        write_tree(entries, self._read_blob, folder, self._unmask)
        for link in (entry.path for entry in entries if entry.symlink is not None):
            if not Path(os.path.realpath(folder / link)).is_relative_to(folder):
                self._copies.pop().cleanup()
                raise InputError(
                    f"The link '{link}' leads out of the workspace. Read the files one by one, or "
                    "use a verification, where links are harmless."
                )
        return folder

    def close(self) -> None:
        """Delete the copies that `materialize` made."""
        while self._copies:
            self._copies.pop().cleanup()
