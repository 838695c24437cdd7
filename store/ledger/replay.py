"""Reads the whole log again, in batches."""

from collections.abc import Iterator, Sequence
from itertools import chain

from sqlalchemy import Connection, select

from openeval.core.events.payloads import Event
from openeval.store.db.backend import Backend
from openeval.store.db.schema import PROJECTIONS, events, meta
from openeval.store.ledger.chain import checked_rows
from openeval.store.ledger.reader import Reader
from openeval.store.projections.entry import ProjectedEvent as ProjectedEvent
from openeval.store.projections.projector import PROJECTION_VERSION, Projector, entries_of


def log_in_batches(reader: Reader, size: int = 2000) -> Iterator[Sequence[Event]]:
    last = 0
    while batch := list(reader.events(events.c.position > last, limit=size)):
        yield batch
        last = batch[-1].position


def rebuild_projections(db: Connection, backend: Backend) -> None:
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
