"""Accept that part of a store is lost, and log what it was."""

from dataclasses import dataclass

from openeval.core.errors import InputError, StoreError
from openeval.core.events.payloads import StoreRepaired
from openeval.store.db.schema import meta
from openeval.store.ledger.losses import log_lengths, orphans
from openeval.store.ledger.replay import rebuild_projections
from openeval.store.queries.verify import check_store
from openeval.store.session import Session

_MOST_NAMED = 100


@dataclass(frozen=True)
class Repair:
    """What `repair` logged as lost, and the log's head afterwards."""

    lost: list[str]
    """Empty if nothing was lost, and so nothing was written."""
    position: int
    head: str


def repair(session: Session, *, reason: str) -> Repair:
    """Log the events cut from the log's end and the blobs that are gone, so that work can go on.

    Nothing is brought back. A log with an edited event is refused.
    """
    if not reason.strip():
        raise InputError("A repair needs a reason. Add --reason.")
    if not session.ledger.exists():
        raise InputError(f"There is no store at {session.ledger.backend.name}.")
    with session.ledger.write(session.operation(), repairing=True) as writer:
        (found, written), traces = log_lengths(writer.db), orphans(writer.db)
        lost = []
        if found < written:
            lost.append(f"Events {found + 1} to {written} were cut from the log.")
        elif found > written:
            lost.append(f"Events {written + 1} to {found} were not counted as written.")
        lost += (f"Event {at} gave {what}." for at, what in traces[:_MOST_NAMED])
        if len(traces) > _MOST_NAMED:
            lost.append(f"{len(traces) - _MOST_NAMED:,} more results and selections are gone.")
        writer.db.execute(meta.update().where(meta.c.name == "position").values(value=found))
        rebuild_projections(writer.db, writer.backend, accept_loss=True)
        report, blobs = check_store(writer)
        if other := [each for each in report.problems if each.check != "blob"]:
            raise StoreError(f"A repair cannot mend this: {other[0].message} Restore a bundle.")
        lost += (each.message for each in report.problems)
        if lost:
            run = writer.newest_run()
            repaired = StoreRepaired(writer.put_json(lost), blobs, writer.put_text(reason))
            writer.append(run.id if run else "", repaired)
        return Repair(lost, *writer.head()[:2])
