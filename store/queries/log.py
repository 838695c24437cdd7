"""The events of a store."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import select

from openeval.core.codec import restore
from openeval.core.errors import InputError, suggestion
from openeval.core.events.payloads import PAYLOADS, Event
from openeval.core.packed import Mapped, Packed
from openeval.store.db.schema import events
from openeval.store.ledger.reader import Reader, as_event
from openeval.store.queries._lookup import Point, position_of
from openeval.store.session import Session


@dataclass(frozen=True)
class LogEntry(Event):
    """An event, with the text of its reason."""

    reason: str | None = None


def log(
    session: Session,
    *,
    since: Point | None = None,
    as_of: Point | None = None,
    type: str | None = None,
    limit: int | None = None,
) -> Sequence[LogEntry]:
    """List the events after `since` and up to `as_of`, oldest first. `limit` keeps the newest."""
    if type and type not in PAYLOADS:
        raise InputError(f"There is no event type '{type}'. {suggestion(type, PAYLOADS)}")
    if limit is not None and limit < 0:
        raise InputError("The limit cannot be negative. Leave it out for all the events.")
    with session.ledger.read() as reader:
        run = session.find_run(reader)
        first = position_of(reader, run.id if run else "", since or 0, since=True)
        last = position_of(reader, run.id if run else "", as_of)
        where = [events.c.position > first, events.c.position <= last]
        if type:
            where.append(events.c.type == type)
        if run and session.run_name:
            where.append(events.c.run.in_(run.family))
        if limit is not None:
            newest = select(events.c.position).where(*where).order_by(events.c.position.desc())
            left_out = reader.db.scalar(newest.offset(limit).limit(1))
            where.append(events.c.position > (left_out or 0))
        stored = Packed[Any](_with_reasons(reader, rows) for rows in reader.pages(*where))
    entries = Mapped(_entry, stored)
    return entries if stored.parts > 1 else list(entries)


def _with_reasons(reader: Reader, rows: Sequence[Any]) -> list[tuple[Any, str | None]]:
    text = cache(reader.text)
    payloads = (as_event(row).payload if b'"reason"' in row[8] else None for row in rows)
    reasons = (text(getattr(payload, "reason", None)) for payload in payloads)
    return list(zip(map(tuple, rows), reasons, strict=True))


def _entry(stored: tuple[Any, str | None]) -> LogEntry:
    row, reason = stored
    return restore(LogEntry, vars(as_event(row)) | {"reason": reason})
