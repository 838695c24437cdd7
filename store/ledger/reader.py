"""One consistent view of the log and its projections."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from sqlalchemy import ColumnElement, Connection, func, select

from openeval.core.benchmark.definition import Definition
from openeval.core.codec import Address, Json, decode_text, loads, restore
from openeval.core.errors import StoreError
from openeval.core.events.payloads import (
    GENESIS,
    Event,
    ScoreOverridden,
    StoreRepaired,
    read_payload,
)
from openeval.core.events.secret_values import value_masker
from openeval.core.events.slots import Slot, SlotKey
from openeval.store.db.schema import events, meta
from openeval.store.ledger.blobs import Blobs
from openeval.store.projections.reader import ProjectionReader

if TYPE_CHECKING:
    from openeval.core.recording.evidence import Evidence

Value = TypeVar("Value")

_LOST = "[This text is lost.]"
_PAGE_ROWS, _PAGE_BYTES = 2000, 1 << 20


class Head(NamedTuple):
    """The last event at some point, whose hash vouches for all before it."""

    position: int = 0
    hash: str = GENESIS.hex()
    time: int = 0


class Reader(ProjectionReader):
    """Reads events, blobs and projections, all from one snapshot of the store."""

    def __init__(self, db: Connection, secrets: Callable[[], Iterable[str]] = tuple) -> None:
        """`secrets` returns what `masked` hides. It is called once, and only if that is."""
        super().__init__(db)
        self._masker = cache(lambda: value_masker(secrets()))
        self.blobs = Blobs(db)
        self.evidence = lru_cache(4)(self._evidence)

    def close(self) -> None:
        """Free the caches now. They are in cycles, and a long run makes many readers."""
        self.evidence.cache_clear()
        self.blobs.forget()

    def blob(self, address: Address) -> bytes:
        """Return a blob's content."""
        return self.blobs.get(address)

    def text(self, address: Address | None) -> str | None:
        """Return a blob as text, or None for no address. A loss that `repair` logged says so."""
        try:
            return address and decode_text(self.blob(address))
        except StoreError:
            repairs = (each.payload for each in self.events(events.c.type == StoreRepaired.TYPE))
            if any(isinstance(r, StoreRepaired) and address in r.lost_blobs for r in repairs):
                return _LOST
            raise

    def json(self, address: Address) -> Json:
        """Return a blob as JSON."""
        return loads(self.blob(address))

    def masked(self, value: Value) -> Value:
        """Mask in a value the secrets that became known after it was stored.

        Once a text is wrapped, shortened or drawn, no masking of the output can find them.
        """
        return cast(Value, self._masker()(value))

    def _evidence(self, recording: Address) -> "Evidence":
        from openeval.core.recording.evidence import Evidence
        from openeval.core.recording.model import Recording

        return Evidence(Recording.decode(self.blob(recording)), recording, self.blob)

    def head(self, at: int | None = None) -> Head:
        """Return the head of the log."""
        query = select(events.c.position, events.c.hash, events.c.time)
        if at is not None:
            query = query.where(events.c.position <= at)
        row = self.db.execute(query.order_by(events.c.position.desc()).limit(1)).first()
        return Head(row.position, row.hash.hex(), row.time) if row else Head()

    def is_unused_bundle(self) -> bool:
        """Tell whether the store is a bundle to which nothing has been added."""
        return self.bundled_at() == self.head().position

    def bundled_at(self) -> int | None:
        """Return the position at which the store was written as a bundle, if it began as one."""
        position: int | None = self.db.scalar(select(meta.c.value).where(meta.c.name == "bundled"))
        return position

    def copied_until(self) -> int:
        """Return the position up to which the log came from another store, which may be 0."""
        marks = select(meta.c.value).where(meta.c.name.in_(["bundled", "restored"]))
        return max(self.db.scalars(marks), default=0)

    def events(
        self, *where: ColumnElement[bool], newest_first: bool = False, limit: int | None = None
    ) -> Iterator[Event]:
        """Stream the events that meet the conditions."""
        order = events.c.position.desc() if newest_first else events.c.position
        query = select(events).where(*where).order_by(order).limit(limit)
        for rows in self.db.execute(query, execution_options={"yield_per": 50}).partitions():
            yield from map(as_event, rows)

    def pages(self, *where: ColumnElement[bool]) -> Iterator[Sequence[Any]]:
        """Stream the raw rows that meet the conditions, in order, in pages of a bounded size."""
        position = events.c.position
        sizes = select(position, func.coalesce(func.length(events.c.payload), 0))
        query = sizes = sizes.where(*where).order_by(position).limit(_PAGE_ROWS)
        rows = select(events).where(*where).order_by(position)
        while found := self.db.execute(query).all():
            fitting = bisect_right(list(accumulate(size for _, size in found)), _PAGE_BYTES)
            last = found[max(fitting - 1, 0)][0]
            yield self.db.execute(rows.where(position.between(found[0][0], last))).all()
            query = sizes.where(position > last)

    def changed_slots(
        self, run: str, before: int, after: int | None = None
    ) -> Iterator[tuple[SlotKey, Slot | None, Slot | None]]:
        """Stream both states of each slot that changed after `before`, as `compared` does."""
        for key, was, now in self.timeline(run, "slot").compared(before, after):
            old, new = (restore(Slot, loads(each)) if each else None for each in (was, now))
            yield SlotKey.parse(key), old, new

    def event(self, position: int) -> Event:
        """Return the event at a position."""
        (event,) = self.events(events.c.position == position)
        return event

    def keyed(self, key: str) -> Event | None:
        """Return the event that was appended under an idempotency key."""
        found = list(self.events(events.c.key == key))
        return found[0] if found else None

    def definition(self, run: str, at: int | None = None) -> Definition:
        """Return the definition that a benchmark run has adopted, or an empty one."""
        state = self.run(run, at)
        return (
            Definition.decode(self.blob(state.definition))
            if state and state.definition
            else Definition()
        )


def with_author(event: Event) -> ScoreOverridden:
    """Return an event's override, naming its author so that a copy of it does too."""
    assert isinstance(event.payload, ScoreOverridden)
    return replace(event.payload, actor=event.payload.actor or event.actor)


def override_decisions(reader: Reader, run: str) -> dict[tuple[str, str], ScoreOverridden]:
    """Return the last override, or lifting of one, of each eval run and criterion."""
    return {
        (made.eval_run, made.criterion): with_author(event)
        for event in reader.events(events.c.run == run, events.c.type == ScoreOverridden.TYPE)
        if isinstance(made := event.payload, ScoreOverridden)
    }


def as_event(row: Any) -> Event:
    """Decode a raw row of the log."""
    position, kind, version, run, operation, actor, time, key, stored, link = row
    payload = read_payload(kind, version, stored)
    return Event(position, kind, version, run, operation, actor, time, key, payload, link.hex())
