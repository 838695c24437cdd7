"""Today's projections for a store that has older ones, and must not or cannot be changed."""

from contextlib import suppress

from sqlalchemy import Connection

from openeval.store.db.backend import Backend
from openeval.store.db.bulk import copy_table, insert_rows
from openeval.store.db.schema import blobs, events, meta
from openeval.store.ledger.chain import checked_rows
from openeval.store.ledger.losses import BrokenChain, log_lengths, orphans
from openeval.store.ledger.reader import Reader
from openeval.store.projections.projector import Projector, entries_of


def fill_private_copy(source: Connection, target: Backend) -> None:
    """Copy the log and blobs as they are, damage included, and project what is sound."""
    with target.begin(write=True) as db:
        copy_table(source, db, events.c.payload)
        copy_table(source, db, blobs.c.data)
        reader = Reader(db)
        projector = Projector(reader, target)
        with suppress(BrokenChain):
            for rows in checked_rows(reader):
                projector.apply(entries_of(rows))
        db.execute(meta.delete())
        insert_rows(db, meta.insert(), list(map(tuple, source.execute(meta.select()))))
        # The old projections may be the only trace of a loss, and the copy must show it too.
        found, written = log_lengths(source)
        if found == written and orphans(source):
            db.execute(meta.update().where(meta.c.name == "position").values(value=found + 1))
        db.commit()
