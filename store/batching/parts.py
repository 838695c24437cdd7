"""Packs a batch's texts into blobs of a size that is quick to read."""

from collections.abc import Iterable, Iterator

from openeval.core.codec import Address
from openeval.store.ledger.writer import Writer

_PART_BYTES = 256 << 10


def put_parts(writer: Writer, values: Iterable[tuple[str, bytes]]) -> dict[Address, list[str]]:
    """Store encoded values as JSON objects by their ids, and return the ids in each blob."""
    parts = {}
    for some in _grouped(values):
        members = b",".join(b'"%s":%s' % (name.encode(), value) for name, value in some.items())
        # With the space, `loads` takes every value that `dumps` can write.
        parts[writer.put(b" {%s}" % members)] = list(some)
    return parts


def _grouped(values: Iterable[tuple[str, bytes]]) -> Iterator[dict[str, bytes]]:
    some, size = dict[str, bytes](), 0
    for name, value in values:
        some[name], size = value, size + len(value)
        if size >= _PART_BYTES:
            yield some
            some, size = {}, 0
    if some:
        yield some
