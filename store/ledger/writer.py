"""One append: events, their blobs and their projections commit together or not at all."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import time_ns

from sqlalchemy import Connection

from openeval.core.chunking import chunked
from openeval.core.codec import Address, Json, address_of, compact, dumps, encode_text
from openeval.core.events.payloads import Payload, SelectionCause, SelectionChanged, chain_hash
from openeval.core.events.secrets import mask_keys
from openeval.core.events.slots import Slot, SlotKey
from openeval.store.db.backend import Backend
from openeval.store.db.bulk import insert_rows
from openeval.store.db.schema import events
from openeval.store.ledger.reader import Head, Reader
from openeval.store.projections.entry import ProjectedEvent
from openeval.store.projections.projector import Projector

_BLOB_BUFFER, _BYTES_A_BLOB = 8 << 20, 1000
"""Until it is written, a blob also takes memory for its address and its row."""
_SLOTS_AN_EVENT = 1000
_INSERT_EVENTS = events.insert()


@dataclass(frozen=True)
class Operation:
    """One command by one actor. Its events share its id."""

    id: str
    actor: str
    secrets: Callable[[], Iterable[str]] = field(default=tuple, compare=False, repr=False)
    """Returns what to mask in its reasons."""


class Writer(Reader):
    """Appends events and stores blobs in one transaction, and reads what it has written."""

    def __init__(self, db: Connection, backend: Backend, operation: Operation) -> None:
        super().__init__(db, operation.secrets)
        self.backend, self.operation = backend, operation
        self._projector = Projector(self, backend)
        self._head = self.head()
        self.start = self._head.position
        """The last position before this append."""
        self._waiting: dict[Address, bytes] = {}
        self._bases: dict[Address, Address] = {}
        self._waiting_bytes = 0

    def close(self) -> None:
        """Free the caches of the reader and the projector."""
        super().close()
        self._projector.forget()

    def put(self, data: bytes, base: Address | None = None) -> Address:
        """Store a blob. `base` is a similar one that was just put, to compress against."""
        address = address_of(data)
        if base:
            self._bases[address] = base
        elif self._waiting_bytes > _BLOB_BUFFER:
            self.flush()
        self._waiting[address] = data
        self._waiting_bytes += len(data) + _BYTES_A_BLOB
        return address

    def put_all(self, blobs: Mapping[Address, bytes]) -> None:
        """Store blobs whose addresses are known."""
        self._waiting.update(blobs)

    def put_text(self, text: str | None) -> Address | None:
        """Store a text with its secrets masked, and return its address, or None for no text."""
        return self.put(encode_text(mask_keys(text, self.operation.secrets()))) if text else None

    def put_json(self, value: Json) -> Address:
        """Store a value as JSON, and return its address."""
        return self.put(dumps(value))

    def blob(self, address: Address) -> bytes:
        """Read a blob, even one that was just put."""
        self.flush()
        return super().blob(address)

    def flush(self) -> None:
        """Write the blobs that wait in memory to the database."""
        if self._waiting:
            self.blobs.put(self.backend, self._waiting, self._bases)
            self._waiting, self._bases, self._waiting_bytes = {}, {}, 0

    @contextmanager
    def savepoint(self) -> Iterator["Writer"]:
        """Open a part of this append that is undone by itself if it raises."""
        self.flush()
        with self.db.begin_nested():
            part = Writer(self.db, self.backend, self.operation)
            yield part
            part.flush()
        self._head = self.head()

    def append(self, run: str, *payloads: Payload, key: str | None = None) -> None:
        """Add events to the log, and project them.

        `key` goes on a lone event, and the database refuses a second event with it.
        """
        self.flush()
        for batch in chunked(payloads, 5000):
            position, link, time = self._head
            previous, time = bytes.fromhex(link), max(time, time_ns() // 1000)
            rows, added = [], []
            for payload in batch:
                position += 1
                header = (position, payload.TYPE, payload.VERSION, run)
                who = (self.operation.id, self.operation.actor, time, key)
                stored = dumps(compact(payload))
                previous = chain_hash(previous, header + who, stored)
                rows.append((*header, *who, stored, previous))
                added.append(ProjectedEvent(position, run, time, payload, self.operation.id))
            insert_rows(self.db, _INSERT_EVENTS, rows)
            self._head = Head(position, previous.hex(), time)
            self._projector.apply(added)

    def select(
        self,
        run: str,
        cause: SelectionCause,
        slots: Iterable[tuple[SlotKey, Slot]],
        reason: str | None = None,
    ) -> None:
        """Append the events that give slots new selections."""
        for batch in chunked(slots, _SLOTS_AN_EVENT):
            self.append(run, SelectionChanged.of(cause, batch, self.put_text(reason)))
