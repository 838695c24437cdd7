"""Reads the whole log again, in batches."""

from collections.abc import Iterator
from itertools import chain

from sqlalchemy import Connection, select

from openeval.core.events.payloads import Event
from openeval.store.db.backend import Backend
from openeval.store.db.schema import PROJECTIONS, events, meta
from openeval.store.ledger.chain import checked_rows
from openeval.store.ledger.losses import require_no_loss
from openeval.store.ledger.reader import Reader, as_event
from openeval.store.projections.projector import PROJECTION_VERSION, Projector, entries_of


def log_in_batches(
    reader: Reader, after: int = 0, last: int | None = None
) -> Iterator[list[Event]]:
    """Yield the events that follow a position, up to `last` or the head, in batches."""
    bound = () if last is None else (events.c.position <= last,)
    for rows in reader.pages(events.c.position > after, *bound):
        yield list(map(as_event, rows))


def rebuild_projections(db: Connection, backend: Backend, accept_loss: bool = False) -> None:
    """Empty the projections, and fill them again from the checked log.

    Unless a loss is accepted it is refused, as the projections may be its only trace.
    """
    if not accept_loss:
        require_no_loss(db)
    stored = db.scalar(select(meta.c.value).where(meta.c.name == "projections"))
    for table in PROJECTIONS:
        # Deleting rows leaves other readers their snapshot. Dropping a table may not.
        if stored != PROJECTION_VERSION:
            table.drop(db, checkfirst=True)
        table.create(db, checkfirst=True)
        db.execute(table.delete())
    reader = Reader(db)
    Projector(reader, backend).apply(entries_of(chain.from_iterable(checked_rows(reader))))
    db.execute(meta.update().where(meta.c.name == "projections").values(value=PROJECTION_VERSION))
