"""Keeps a benchmark's secrets out of its stored files, and at hand for the work itself."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from openeval.core.benchmark.git_ignore import GitIgnore
from openeval.core.codec import Address, address_of
from openeval.core.errors import InputError
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.events.secret_files import (
    blind_digest,
    holds_credentials,
    is_credentials_name,
    plain_secrets_in,
    secrets_in_file,
)
from openeval.core.events.secret_marks import (
    MARK,
    is_same_place,
    marks_for,
    withheld_note,
    written_mark,
)
from openeval.core.events.secret_texts import nameless_keys, written_keys
from openeval.core.text import read_bytes

CODE_SUFFIXES = (".py", ".ts", ".mts", ".js", ".mjs", ".cjs")
_LARGEST_SEARCHED = 1 << 20
"""A larger file is data."""


class BenchmarkBuffer(BlobBuffer):
    """Collects a benchmark's blobs, each with a mark in place of any secret.

    Models, agents and judges are given the `originals`, so that masking changes nothing that is
    sent.
    """

    def __init__(self, root: Path) -> None:
        super().__init__()
        self.root, self.git = root, GitIgnore(root)
        self.originals: dict[Address, bytes] = {}
        """What the blobs that have marks were made from. None of it may be stored."""
        self.secrets: dict[str, str] = {}
        """The secrets that have marks, each with its name."""
        self.given: dict[str, None] = {}
        """The secrets that settings and files give a candidate, to mask in what it leaves."""
        self.judges_own: dict[str, None] = {}
        """Those in the files beside judges, to mask in what a judge prints or returns."""
        self.of_settings: set[str] = set()
        """Those in the settings, which keep their marks wherever else they are written."""
        self.material: Callable[[], Iterable[Path]] = tuple
        """Lists what the evals show their candidates. A key that is spelt out there is made up."""
        self._marks: dict[bytes, bytes] = {}
        self._written: dict[bytes, bytes] = {}
        self._agents_keys: dict[str, None] = {}
        self._judges_code: list[bytes] = []

    def name_of(self, path: Path) -> str:
        """Return a file's path from the benchmark, as it is stored."""
        return Path(os.path.relpath(path, self.root)).as_posix()

    def mark(self, secrets: Mapping[str, str]) -> None:
        """Keep some named secrets out of each blob from now on."""
        if new := {s: name for s, name in secrets.items() if s not in self.secrets}:
            self.secrets |= new
            self._marks = marks_for(self.secrets) | self._written

    def learn_keys(
        self, data: bytes, for_agent: bool = False, is_code: bool = False, is_private: bool = False
    ) -> None:
        """Keep the keys that are written in a judge's or an agent's file out of each blob.

        In a file that `is_private`, a key needs no telling name.
        """
        if len(data) > _LARGEST_SEARCHED:
            return
        nameless = nameless_keys(data) if is_private else {}
        for key, name in (nameless | written_keys(data)).items():
            if key in self.of_settings or any(key.encode() in each for each in self._shown):
                continue
            (self._agents_keys if for_agent else self.judges_own)[key] = None
            # A judge's code may look for the key, so an edit to it there is no rotation.
            may_rotate, form = for_agent or not is_code, key.encode()
            # The mark is the same whether or not a variable has this value too.
            if form not in self._written or not may_rotate:
                self._marks[form] = self._written[form] = written_mark(key, name, may_rotate)
        if not for_agent:
            self._judges_code.append(data)

    @property
    def agents_keys(self) -> list[str]:
        """The keys in agents' sources, to mask in what they leave, less any that a judge seeks."""
        texts = self._judges_code
        return [key for key in self._agents_keys if not any(key.encode() in t for t in texts)]

    @cached_property
    def _shown(self) -> list[bytes]:
        return [read_bytes(path) for path in self.material()]

    def put_code(self, data: bytes, for_agent: bool = False, is_private: bool = False) -> Address:
        """Keep a judge's or an agent's code, with marks for the keys that are written in it."""
        self.learn_keys(data, for_agent, is_code=True, is_private=is_private)
        return self.put(data)

    def learn_from_credentials(self, folder: Path) -> None:
        """Learn the secrets in a folder's files of credentials, which a judge may read."""
        for name in sorted(filter(is_credentials_name, os.listdir(folder))):
            # The benchmark's own `.env` is a part of the environment, and has settings too.
            if os.path.isfile(path := folder / name) and path != self.root / ".env":
                with suppress(InputError):
                    self.judges_own |= dict.fromkeys(secrets_in_file(name, read_bytes(path)))

    def marked(self, data: bytes) -> bytes:
        """Return data with a mark in place of each secret."""
        for form, mark in self._marks.items():
            data = data.replace(form, mark)
        return data

    def restored(self, marked: bytes, like: bytes) -> bytes:
        """Put back into a stored file those secrets that the file `like` has."""
        for form, mark in self._marks.items():
            if form in like:
                marked = marked.replace(mark, form)
        for form, mark in self._written.items():
            for old in set(MARK.findall(marked)) if form in like else ():
                # A key that is lost from a file is worse than one that is newer than the file.
                if is_same_place(old, mark):
                    marked = marked.replace(old, form)
        return marked

    def put(self, data: bytes) -> Address:
        """Keep bytes with marks in place of secrets, and return their address."""
        return self._keep(self.marked(data), data)

    def withhold(self, path: Path, data: bytes) -> Address:
        """Keep only a note of a file, and return the note's address."""
        name = self.name_of(path)
        return self._keep(withheld_note(name, blind_digest(name, data)), data)

    def put_file(self, path: Path, is_needed: bool = True, for_agent: bool = False) -> Address:
        """Keep a judge's or an agent's file, or withhold it.

        One of credentials is withheld. So is one that git ignores, if it has a secret or is not
        known to be needed.
        """
        data, name, is_ignored = read_bytes(path), path.as_posix(), self.git.ignores(path)
        is_credentials = holds_credentials(name, data, is_ignored)
        secrets = secrets_in_file(name, data, is_ignored) if is_ignored or is_credentials else []
        if for_agent:
            self.given |= dict.fromkeys(plain_secrets_in(name, data) if secrets else ())
        else:
            self.judges_own |= dict.fromkeys(secrets)
        if is_credentials or secrets or (is_ignored and not is_needed):
            return self.withhold(path, data)
        self.learn_keys(data, for_agent, path.suffix.lower() in CODE_SUFFIXES, is_ignored)
        return self.put(data)

    def original(self, address: Address) -> bytes:
        """Return a blob as it was put, for the work itself and never for the store."""
        return self.originals.get(address, self.blobs[address])

    def _keep(self, stored: bytes, original: bytes) -> Address:
        address = address_of(stored)
        self.blobs[address] = stored
        if stored != original:
            self.originals[address] = original
        return address
