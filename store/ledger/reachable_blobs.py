"""Walks from events to every blob that they depend on."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from openeval.core.chunking import chunked
from openeval.core.codec import Address
from openeval.core.errors import StoreError
from openeval.core.events.blob_references import LEAF, Reference, named_in
from openeval.store.ledger.reader import Reader

_REMEMBERED, _KEPT_BYTES = 30_000, 4 << 20


class ReachedBlob(NamedTuple):
    """A blob, the position of an event that depends on it, and whether it is stored."""

    address: Address
    position: int
    present: bool


class _Seen:
    """The marks that were met lately. It forgets the older half when it is full."""

    def __init__(self) -> None:
        self._newer, self._older = set[int](), set[int]()

    def add(self, mark: int) -> bool:
        """Note a mark, and tell whether it is new."""
        if mark in self._newer:
            return False
        if len(self._newer) >= _REMEMBERED:
            self._newer, self._older = set(), self._newer
        self._newer.add(mark)
        return mark not in self._older


class ReachableBlobs:
    """Finds the blobs that events depend on. One that it has met lately is not found again."""

    def __init__(self, reader: Reader) -> None:
        self._blobs = reader.blobs
        self._seen = defaultdict[str, _Seen](_Seen)
        self._kept: dict[Address, bytes] = {}
        self._kept_bytes = 0

    def walk(self, references: Iterable[tuple[Reference, int]]) -> Iterator[ReachedBlob]:
        """Yield the blobs that references lead to. A damaged one counts as absent."""
        level = self._unseen(references)
        while level:
            inner: list[tuple[Reference, int]] = []
            leaves = {address: at for (kind, address), at in level.items() if kind == LEAF}
            present = self._blobs.stored(leaves)
            yield from (
                ReachedBlob(address, at, address in present) for address, at in leaves.items()
            )
            for batch in chunked((each for each in level if each[0] != LEAF), 50):
                blobs = self.read({address for _, address in batch})
                for kind, address in batch:
                    yield ReachedBlob(address, level[kind, address], address in blobs)
                    if address in blobs:
                        inner += (
                            (each, level[kind, address]) for each in named_in(kind, blobs[address])
                        )
            level = self._unseen(inner)

    def read(self, addresses: set[Address]) -> dict[Address, bytes]:
        """Return those of some blobs that are whole. None that was just read is read again."""
        found = {address: self._kept[address] for address in addresses if address in self._kept}
        if len(found) < len(addresses):
            new = self._read(addresses - found.keys())
            if (size := sum(map(len, new.values()))) + self._kept_bytes > _KEPT_BYTES:
                self._kept, self._kept_bytes = {}, 0
            if size <= _KEPT_BYTES:
                self._kept |= new
                self._kept_bytes += size
            found |= new
        return found

    def _unseen(self, references: Iterable[tuple[Reference, int]]) -> dict[Reference, int]:
        unseen = {}
        for reference, position in references:
            if self._seen[reference[0]].add(hash(reference[1])):
                unseen[reference] = position
        return unseen

    def _read(self, addresses: set[Address]) -> dict[Address, bytes]:
        try:
            return self._blobs.find(addresses)
        except StoreError:
            singly = (self._read({each}) for each in addresses) if len(addresses) > 1 else ()
            return {address: blob for found in singly for address, blob in found.items()}
