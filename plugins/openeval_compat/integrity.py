"""Reads a source's files against their recorded hashes. A fault is a gap, and stops nothing."""

from contextlib import suppress
from functools import partial
from hashlib import file_digest

from openeval import InputError, OpenEvalError
from openeval.plugins.openeval_compat.run_folder import inner_path
from openeval.plugins.openeval_compat.source import SourceStore
from openeval.unstable import Destination, IntegrityChecks, address_of

_DAMAGED = "The file does not match its recorded hash."
REPAIRED = " An intact copy was used."


class Integrity:
    def __init__(self, source: SourceStore, into: Destination) -> None:
        self._source, self._into = source, into
        self.checks = IntegrityChecks()

    def read(self, written: str, sha256: str) -> bytes | None:
        """A file, or else an intact copy of it from a merge or from the ledger."""
        self.checks.hashes += 1
        try:
            name = inner_path(written)
            if address_of(data := self._source.folder.read(name)) == sha256:
                return data
            raise InputError(_DAMAGED, name)
        except InputError as error:
            copy = self._copy(written, sha256)
            self.checks.gaps.append(str(error) if copy is None else f"{error}{REPAIRED}")
            return copy

    def check(self, written: str, sha256: str) -> None:
        """Check the hash of a file that is only kept, and may be large."""
        self.checks.hashes += 1
        try:
            with self._source.folder.file(name := inner_path(written)).open("rb") as file:
                if file_digest(file, "sha256").hexdigest() != sha256:
                    raise InputError(_DAMAGED, name)
        except InputError as error:
            self.checks.gaps.append(str(error))

    def _copy(self, name: str, sha256: str) -> bytes | None:
        places = [partial(folder.read, name) for folder in self._source.copies]
        for read in (*places, partial(self._into.blob, sha256)):
            with suppress(OpenEvalError, ValueError):
                if address_of(data := read()) == sha256:
                    return data
        return None
