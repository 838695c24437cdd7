"""The events of a store."""

from dataclasses import dataclass

from openeval.core.errors import InputError, suggestion
from openeval.core.events.payloads import PAYLOADS, Event
from openeval.store.db.schema import events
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
) -> list[LogEntry]:
    """List the events after `since` and up to `as_of`, oldest first. `limit` keeps the newest."""
    if type and type not in PAYLOADS:
        raise InputError(f"There is no event type '{type}'. {suggestion(type, PAYLOADS)}")
    with session.ledger.read() as reader:
        run = session.find_run(reader)
        first = position_of(reader, run.id if run else "", since or 0, since=True)
        last = position_of(reader, run.id if run else "", as_of)
        where = [events.c.position > first, events.c.position <= last]
        if type:
            where.append(events.c.type == type)
        if run and session.run_name:
            where.append(events.c.run.in_(run.family))
        return [
            LogEntry(**vars(event), reason=reader.text(getattr(event.payload, "reason", None)))
            for event in reversed(list(reader.events(*where, newest_first=True, limit=limit)))
        ]
