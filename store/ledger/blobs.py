"""Free text and files, compressed and addressed by content."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import chain
from typing import Any

import zstandard
from sqlalchemy import Connection, Insert, Table, select

from openeval.core.codec import Address, address_of
from openeval.core.errors import StoreError
from openeval.store.db.backend import Backend
from openeval.store.db.bulk import insert_rows, row_batches, rows_with
from openeval.store.db.schema import blobs
from openeval.store.projections.states import STORE_WIDE, Timeline

MAX_BLOB_BYTES = 900 << 20
_ROWS, _ADDRESSES = select(blobs), select(blobs.c.address)
_LEVEL = 3
_BASES_KEPT = 8 << 20
"""In bytes. A decompressor holds its base, which may be a whole recording."""
_SIMILAR_SIZES = range(256, 256 << 10)
_SHARING_A_BASE = 100
"""A damaged base takes its dependents with it, so it has few."""


class Blobs:
    """Stores and reads blobs on one connection."""

    def __init__(self, db: Connection) -> None:
        self._db = db
        self._last: tuple[bytes, bytes | None] = b"", None
        self._redactions = Timeline(db, STORE_WIDE, "redaction")
        self._unpacker = lru_cache(16)(self._new_unpacker)
        self._base_bytes = 0

    def forget(self) -> None:
        """Free the cached decompressors."""
        self._unpacker.cache_clear()
        self._base_bytes = 0

    def get(self, address: Address) -> bytes:
        """Read one blob, as `many` does."""
        return self.many([address])[address]

    def many(self, addresses: Iterable[Address]) -> dict[Address, bytes]:
        """Read blobs, each checked against its address. A redacted one comes back masked."""
        wanted = set(addresses)
        found = self.find(wanted)
        if missing := wanted - found.keys():
            raise StoreError(f"The blob {min(missing)} is missing. `openeval verify` says more.")
        return found

    def find(self, addresses: set[Address]) -> dict[Address, bytes]:
        """Read those of the blobs that are stored, and leave out the rest."""
        rows = rows_with(self._db, _ROWS, blobs.c.address, map(bytes.fromhex, addresses))
        by_base = sorted(rows, key=lambda row: row[2] or b"")
        found = {row[0].hex(): self.unpack(*row) for row in by_base}
        moved = (
            self._redactions.get(addresses - found.keys()) if len(found) < len(addresses) else {}
        )
        for old, new in moved.items():
            if masked := self.find({new.decode()}):
                (found[old],) = masked.values()
        return found

    def scan(self) -> Iterator[tuple[Address, bytes | None]]:
        """Yield every blob, or None where it is damaged, in the order of storage."""
        for row in chain.from_iterable(row_batches(self._db, blobs.c.data)):
            try:
                content = self.unpack(*row)
            except StoreError:
                content = None
            # A base is stored just before what is compressed against it.
            self._last = row[0], content
            yield row[0].hex(), content

    def unpack(self, address: bytes, codec: str, base: bytes | None, data: bytes) -> bytes:
        """Return the content of one row, or raise `StoreError` if it is damaged."""
        try:
            if codec == "zstd" and zstandard.frame_content_size(data) <= MAX_BLOB_BYTES:
                data = self._unpacker(base).decompress(data, allow_extra_data=False)
            if address_of(data) == address.hex():
                return data
        except (zstandard.ZstdError, TypeError, AttributeError, RecursionError):
            pass  # A row may have been edited into anything, even its own base.
        raise StoreError(f"The blob {address.hex()} is damaged. `openeval verify` says more.")

    def _new_unpacker(self, base: bytes | None) -> zstandard.ZstdDecompressor:
        if not base:
            return zstandard.ZstdDecompressor()
        address, content = self._last
        if not content or address != base:
            content = self.get(base.hex())
        if self._base_bytes + len(content) > _BASES_KEPT:
            self.forget()
        self._base_bytes += len(content)
        return zstandard.ZstdDecompressor(_dictionary(content))

    def redacted(self) -> set[Address]:
        """Return the addresses that blobs had before they were masked."""
        return {address for address, _ in self._redactions.items()}

    def current(self, addresses: Iterable[Address]) -> set[Address]:
        """Return the addresses under which these blobs are stored, after any redactions."""
        found = set(addresses)
        while moved := self._redactions.get(found):
            found = (found - moved.keys()) | {new.decode() for new in moved.values()}
        return found

    def stored(self, addresses: Iterable[Address]) -> set[Address]:
        """Return the addresses that need no writing: present, or redacted for good."""
        wanted = set(addresses)
        rows = rows_with(self._db, _ADDRESSES, blobs.c.address, map(bytes.fromhex, wanted))
        present = {address.hex() for (address,) in rows}
        return (
            present | self._redactions.get(wanted - present).keys() if wanted - present else present
        )

    def put(
        self,
        backend: Backend,
        offered: Mapping[Address, bytes],
        bases: Mapping[Address, Address],
        alone: bool = False,
    ) -> None:
        """Compress and store the blobs that are new.

        `bases` names a similar blob among those offered. Blobs put `alone` get no base.
        """
        known = self.stored(offered)
        new = {address: data for address, data in offered.items() if address not in known}
        if any(len(data) > MAX_BLOB_BYTES for data in new.values()):
            raise StoreError(f"One record or file can hold at most {MAX_BLOB_BYTES >> 20} MiB.")

        @lru_cache(8)
        def packer(base: Address | None) -> zstandard.ZstdCompressor:
            return zstandard.ZstdCompressor(_LEVEL, _dictionary(new[base]) if base else None)

        rows: list[tuple[bytes, str, bytes | None, bytes]] = []
        for address, base in dict.fromkeys(new).items() if alone else _with_bases(new, bases):
            name, data = bytes.fromhex(address), new[address]
            if len(packed := packer(base).compress(data)) < len(data):
                rows.append((name, "zstd", bytes.fromhex(base) if base else None, packed))
            else:
                rows.append((name, "raw", None, data))
        insert_rows(self._db, _insert_new(backend.insert), rows)


@cache
def _insert_new(make: Callable[[Table], Any]) -> Insert:
    insert: Insert = make(blobs).on_conflict_do_nothing()
    return insert


def _with_bases(
    new: Mapping[Address, bytes], bases: Mapping[Address, Address]
) -> Iterator[tuple[Address, Address | None]]:
    """Records of one kind share their keys and often a long prompt, so the first is their base.

    A base is always new too. One that is already stored may since have been redacted.
    """
    alike: dict[bytes, list[Address]] = {}
    for address, data in new.items():
        if (named := bases.get(address)) in new and named not in bases:
            yield address, named
        elif len(data) in _SIMILAR_SIZES and data.startswith(b'{"'):
            group = alike.setdefault(data[:10], [])
            if len(group) > _SHARING_A_BASE:
                group.clear()
            yield address, group[0] if group else None
            group.append(address)
        else:
            yield address, None


def _dictionary(base: bytes) -> zstandard.ZstdCompressionDict:
    return zstandard.ZstdCompressionDict(base, zstandard.DICT_TYPE_RAWCONTENT)
