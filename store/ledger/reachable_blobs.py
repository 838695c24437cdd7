"""Walks from events to every blob that they depend on."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from openeval.core.chunking import chunked
from openeval.core.codec import Address
from openeval.core.errors import StoreError
from openeval.core.events.blob_references import LEAF, Reference, named_in
from openeval.store.ledger.reader import Reader


class ReachedBlob(NamedTuple):
    """A blob, the position of an event that depends on it, and whether it is stored."""

    address: Address
    position: int
    present: bool


class ReachableBlobs:
    """Finds the blobs that events depend on, each once however many walks it takes."""

    def __init__(self, reader: Reader) -> None:
        self._blobs = reader.blobs
        self._seen: set[int] = set()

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
                blobs = self._read({address for _, address in batch})
                for kind, address in batch:
                    yield ReachedBlob(address, level[kind, address], address in blobs)
                    if address in blobs:
                        inner += (
                            (each, level[kind, address]) for each in named_in(kind, blobs[address])
                        )
            level = self._unseen(inner)

    def _unseen(self, references: Iterable[tuple[Reference, int]]) -> dict[Reference, int]:
        unseen = {}
        for reference, position in references:
            if (mark := hash(reference)) not in self._seen:
                self._seen.add(mark)
                unseen[reference] = position
        return unseen

    def _read(self, addresses: set[Address]) -> dict[Address, bytes]:
        try:
            return self._blobs.find(addresses)
        except StoreError:
            singly = (self._read({each}) for each in addresses) if len(addresses) > 1 else ()
            return {address: blob for found in singly for address, blob in found.items()}
