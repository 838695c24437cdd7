"""Throw the projections away, and replay the log."""

from openeval.core.errors import InputError
from openeval.store.ledger.reader import Head
from openeval.store.ledger.replay import rebuild_projections
from openeval.store.session import Session


def rebuild(session: Session) -> Head:
    """Rebuild the projections from the log, and return its head.

    A broken log is refused, as its projections may be the only trace of what was lost.
    """
    if not session.ledger.exists():
        raise InputError(f"There is no store at {session.ledger.backend.name}.")
    with session.ledger.write(session.operation()) as writer:
        rebuild_projections(writer.db, writer.backend)
        return writer.head()
