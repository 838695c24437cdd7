"""Walks from events to every blob that they depend on."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from openeval.core.codec import Address
from openeval.core.events.blob_references import LEAF, Reference, named_in
from openeval.store.ledger.blob_streams import try_each_blob
from openeval.store.ledger.reader import Reader

_REMEMBERED, _KEPT_BYTES = 15_000, 4 << 20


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
        self._reader = reader
        self._seen = defaultdict[str, _Seen](_Seen)
        self._kept: dict[Address, bytes] = {}
        self._kept_bytes = 0

    def walk(self, references: Iterable[tuple[Reference, int]]) -> Iterator[ReachedBlob]:
        """Yield the blobs that references lead to. A damaged one counts as absent."""
        level = self._unseen(references)
        while level:
            inner: list[tuple[Reference, int]] = []
            leaves = {address: at for (kind, address), at in level.items() if kind == LEAF}
            present = self._reader.blobs.stored(leaves)
            yield from (
                ReachedBlob(address, at, address in present) for address, at in leaves.items()
            )
            kinds = defaultdict[Address, list[str]](list)
            for kind, address in (each for each in level if each[0] != LEAF):
                kinds[address].append(kind)
            for address, blob in self.read(kinds):
                for kind in kinds[address]:
                    yield ReachedBlob(address, at := level[kind, address], blob is not None)
                    inner += ((each, at) for each in (named_in(kind, blob) if blob else ()))
            level = self._unseen(inner)

    def read(self, addresses: Collection[Address]) -> Iterator[tuple[Address, bytes | None]]:
        """Stream blobs as `try_each_blob` does. None that was just read is read again."""
        kept = {address: self._kept[address] for address in addresses if address in self._kept}
        yield from kept.items()
        for address, blob in try_each_blob(self._reader, (a for a in addresses if a not in kept)):
            if blob and len(blob) <= _KEPT_BYTES:
                if self._kept_bytes + len(blob) > _KEPT_BYTES:
                    self._kept, self._kept_bytes = {}, 0
                self._kept[address] = blob
                self._kept_bytes += len(blob)
            yield address, blob

    def _unseen(self, references: Iterable[tuple[Reference, int]]) -> dict[Reference, int]:
        unseen = {}
        for reference, position in references:
            if self._seen[reference[0]].add(hash(reference[1])):
                unseen[reference] = position
        return unseen
