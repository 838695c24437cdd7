"""Keeps a run from paying again for results that another tool's run folder already holds."""

from pathlib import Path

from openeval.core.errors import InputError
from openeval.core.events.ids import clean_id
from openeval.core.events.payloads import SourceMigrated
from openeval.store.db.schema import events
from openeval.store.ledger.reader import Reader
from openeval.store.migrating.run_folders import markers
from openeval.store.session import Session


def require_migrated(session: Session, reader: Reader) -> None:
    """Raise `InputError` if `results/` holds another tool's run that the store lacks.

    A folder that was merged into a migrated one holds no work of its own.
    """
    benchmark = session.root
    # Most benchmarks hold only the store's own locks there, and then no migration is loaded.
    folders = [each for each in benchmark.glob("results/*/") if not each.name.endswith("-locks")]
    if not folders:
        return
    known = {run.alias for run in reader.runs()}
    for event in list(reader.events(events.c.type == SourceMigrated.TYPE)):
        assert isinstance(event.payload, SourceMigrated)
        known.update([event.payload.id, *reader.json(event.payload.receipt)["merged_from"]])
    others = (each for each in folders if clean_id(each.resolve().name) not in known)
    names = markers(session.configured("migrations"))
    stranded = [p for each in others for name in names for p in each.glob(name)]
    if stranded:
        where = "" if benchmark == Path() else f" --benchmark {benchmark}"
        raise InputError(
            "These results are another tool's, and this store lacks them. Bring them in with "
            f"`openeval migrate {benchmark}{where}`, or move the folder out of results/.",
            min(stranded),
        )
