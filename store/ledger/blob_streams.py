"""Reads many blobs of any size, with few queries and only one large blob in memory."""

from collections.abc import Iterable, Iterator

from openeval.core.chunking import chunked
from openeval.core.codec import Address
from openeval.core.errors import StoreError
from openeval.store.db.bulk import rows_with, short_rows
from openeval.store.db.schema import blobs
from openeval.store.ledger.reader import Reader

_AT_ONCE = 200
_SMALL_ROWS = short_rows(blobs.c.data)


def each_blob(reader: Reader, addresses: Iterable[Address]) -> Iterator[tuple[Address, bytes]]:
    """Stream what `Blobs.many` returns, in any order."""
    for address, content in try_each_blob(reader, addresses):
        # Reading a bad one again raises the error that names its fault.
        yield address, reader.blobs.get(address) if content is None else content


def try_each_blob(
    reader: Reader, addresses: Iterable[Address]
) -> Iterator[tuple[Address, bytes | None]]:
    """Stream blobs in any order, with None for one that is missing or damaged."""
    for some in chunked(addresses, _AT_ONCE):
        found = rows_with(reader.db, _SMALL_ROWS, blobs.c.address, map(bytes.fromhex, some))
        # Those with one base share a decompressor.
        rows = sorted(found, key=lambda row: row[2] or b"")
        small = {row[0].hex(): row for row in rows if row[3] is not None}
        for address in small | dict.fromkeys(some):
            try:
                row = small.get(address)
                content = reader.blobs.unpack(*row) if row else reader.blobs.get(address)
            except StoreError:
                content = None
            yield address, content
