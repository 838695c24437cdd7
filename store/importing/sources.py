"""Finds the sources at a path, and the importer that reads each."""

import glob
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import file_digest
from io import BufferedReader
from pathlib import Path
from stat import S_ISREG
from typing import cast

from openeval.core.benchmark.settings_secrets import marked_table
from openeval.core.codec import Json, compact
from openeval.core.errors import InputError
from openeval.core.events.ids import derived_id
from openeval.core.extensions.members import member
from openeval.core.extensions.registry import Registry
from openeval.core.importing.records import Importer, ImportOptions
from openeval.core.recording.file_trees import is_litter
from openeval.core.text import head_of, open_utf8

_GZIP = b"\x1f\x8b"
_MAY_HOLD_LOGS = {
    *(".gz", ".zip", ".zst", ".bz2", ".xz", ".tar", ".tgz", ".7z"),
    *(".ndjson", ".csv", ".tsv", ".parquet", ".xlsx", ".db", ".sqlite"),
}


@dataclass(frozen=True)
class ImportSource:
    """The files that one importer reads as a whole."""

    path: Path
    importer: Importer
    options: ImportOptions
    files: Sequence[Path]
    table: Mapping[str, Json]
    """`[importers.NAME]`."""
    digests: Sequence[str]
    size: int
    """Of its files, in bytes."""

    @cached_property
    def settings(self) -> str:
        """The options that it is read with."""
        options = repr(sorted(compact(self.options).items()))
        return options + marked_table(self.table) if self.table else options

    @cached_property
    def id(self) -> str:
        """An id that is the same for the same content and options, wherever they are."""
        return derived_id("source", self.importer.name, self.settings, list(self.digests))

    @property
    def content(self) -> str:
        """An id of the content alone."""
        return content_id(self.digests)


@dataclass(frozen=True)
class Unreadable:
    """A path that was named, or looks like a log, and gives no source."""

    path: Path
    problem: str
    is_fault: bool = True
    """Whether it may hide recordings. A missing path or an empty file does not."""


def content_id(digests: Sequence[str]) -> str:
    """Return the id of a source's content, given the digests of its files."""
    return derived_id("content", list(digests))


def expand(pattern: str, root: Path) -> list[Path]:
    """Return the path that `pattern` names under `root`, or else those that it matches."""
    if (root / pattern).exists():
        return [root / pattern]
    return [root / each for each in sorted(glob.glob(pattern, root_dir=root, recursive=True))]


def find_sources(
    paths: Sequence[Path],
    options: ImportOptions,
    registry: Registry,
    format: str | None = None,
    skipped: list[str] | None = None,
) -> Iterator[ImportSource | Unreadable]:
    """Yield the sources at some paths, and an error for each named file that is none.

    In a folder, unrelated files are passed over. Those that might have been logs go in `skipped`.
    """
    importers = [registry.get("importers", format)] if format else registry.all("importers")
    search = _Search(registry, importers, options, bool(format))
    found = [each for path in paths for each in search.walk(path, named=True)]
    # A file that a larger source includes, such as a continuation, is no source of its own.
    owners: dict[str, ImportSource] = {}
    real: Callable[[Path], str] = cache(os.path.realpath)
    for source in sorted(
        (s for s in found if isinstance(s, ImportSource)), key=lambda s: -len(s.files)
    ):
        if real(source.files[0]) not in owners:
            owners |= {real(file): source for file in source.files if real(file) not in owners}
    for each in found:
        if isinstance(each, ImportSource):
            if owners[real(each.files[0])] is each:
                yield each
        elif real(each.path) not in owners:
            yield each
    if skipped is not None:
        skipped += (f"{p}: {why}" for p, why in search.skipped if real(p) not in owners)


class _Search:
    def __init__(
        self,
        registry: Registry,
        importers: Sequence[Importer],
        options: ImportOptions,
        forced: bool,
    ) -> None:
        self._registry = registry
        self._importers, self._options, self._forced = importers, options, forced
        self._formats = ", ".join(sorted(importer.name for importer in importers))
        self._suffixes = {s for each in importers for s in member(each, Importer, "suffixes")}
        self.skipped: list[tuple[Path, str]] = []

    def walk(self, path: Path, named: bool = False) -> list[ImportSource | Unreadable]:
        try:
            return self._folder(path, named) if path.is_dir() else self._file(path, named)
        except OSError as error:
            problem = f"{path}: It cannot be read: {error.strerror}."
            return [Unreadable(path, problem, not isinstance(error, FileNotFoundError))]

    def _folder(self, path: Path, named: bool) -> list[ImportSource | Unreadable]:
        found: list[ImportSource | Unreadable] = []
        covered: set[str] = set()
        if isinstance(source := self._claim(path, b""), ImportSource):
            # Other logs may lie beside a source's files, but not among them.
            inside = (file.relative_to(path) for file in source.files if path in file.parents)
            found, covered = [source], {file.parts[0] for file in inside}
        for each in sorted(path.iterdir()):
            if each.name in covered or is_litter(each.name):
                continue
            if each.is_symlink():
                self.skipped.append((each, "A link is followed only if you name it."))
            elif each.is_dir() or each.is_file():
                found += self.walk(each)
        if named and not found:
            problem = f"This folder holds no recording in a known format ({self._formats})."
            hidden = sorted(each.name for each in path.glob(".*") if each.suffix in self._suffixes)
            if hidden:
                problem += f" A hidden file is read only if you name it: {', '.join(hidden[:10])}."
            return [source or Unreadable(path, f"{path}: {problem}", False)]
        return found

    def _file(self, path: Path, named: bool) -> list[ImportSource | Unreadable]:
        if not S_ISREG(path.stat().st_mode):
            return [
                Unreadable(path, f"{path}: This is a pipe or a device. Save it as a file first.")
            ]
        head = head_of(path)
        if isinstance(claim := self._claim(path, head), ImportSource):
            return [claim]
        for importer in self._importers:
            if member(importer, Importer, "claims_leftover")(path, head, self._options):
                return [self._source(path, importer, [path])]
        if named and self._forced and head:
            return [self._source(path, self._importers[0], [path])]
        suffixes = {suffix.lower() for suffix in path.suffixes}
        is_ours = bool(suffixes & self._suffixes)
        damage = (member(each, Importer, "is_damaged")(path, head) for each in self._importers)
        # The head of a gzip file is still packed only if it cannot be unpacked.
        if named or (not self._forced and (any(damage) or (is_ours and head.startswith(_GZIP)))):
            problem = str(InputError(self._why_not(path, head), path, 1))
            return [claim or Unreadable(path, problem, bool(head.strip()))]
        if is_ours or suffixes & _MAY_HOLD_LOGS or head.lstrip().startswith((b"{", b"[", _GZIP)):
            why = f"It is not in a known format. {self._advice(path, head)}".rstrip()
            self.skipped.append((path, claim.problem if claim else why))
        return []

    def _claim(self, path: Path, head: bytes) -> ImportSource | Unreadable | None:
        """An importer that raises matters only if no other takes the path."""
        fault = None
        for importer in self._importers:
            try:
                files = importer.claims(path, head)
            except Exception as error:
                fault = Unreadable(path, f"{path}: the importer '{importer.name}' raised {error!r}")
                continue
            if files:
                return self._source(path, importer, files)
        return fault

    def _source(self, path: Path, importer: Importer, files: Sequence[Path]) -> ImportSource:
        table = self._registry.options("importers", importer.name)
        digests, size = [*map(_digest, files)], sum(file.stat().st_size for file in files)
        return ImportSource(path, importer, self._options, files, table, digests, size)

    def _why_not(self, path: Path, head: bytes) -> str:
        if b"\0" in head[:4] and not head.startswith(_GZIP):
            return "The file is not UTF-8. Save it as UTF-8."
        if not head.strip():
            return "This file is empty."
        unknown = f"This file is not in a known format ({self._formats})"
        advice = self._advice(path, head)
        return f"{unknown}. {advice}" if advice else f"{unknown}, or is damaged."

    def _advice(self, path: Path, head: bytes) -> str:
        said = (member(each, Importer, "explain")(path, head) for each in self._importers)
        return " ".join(dict.fromkeys(filter(None, said)))


def _digest(path: Path) -> str:
    """Digest a file's unpacked content, or if it is damaged its bytes."""
    with suppress(InputError), open_utf8(path) as content:
        return file_digest(cast(BufferedReader, content), "sha256").hexdigest()
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
