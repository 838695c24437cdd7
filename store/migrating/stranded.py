"""Keeps a run from paying again for results that an OpenEval run folder already holds."""

from pathlib import Path

from openeval.core.errors import InputError
from openeval.core.events.ids import clean_id
from openeval.core.events.payloads import SourceMigrated
from openeval.store.db.schema import events
from openeval.store.ledger.reader import Reader
from openeval.store.session import Session


def require_migrated(session: Session, reader: Reader) -> None:
    """A folder that was merged into a migrated one holds no work of its own."""
    benchmark = session.root
    databases = sorted(benchmark.glob("results/*/runner.db"))
    stranded = {clean_id(path.parent.resolve().name): path for path in databases}
    for run in reader.runs() if stranded else ():
        stranded.pop(run.alias or "", None)
    for event in list(reader.events(events.c.type == SourceMigrated.TYPE)) if stranded else ():
        assert isinstance(event.payload, SourceMigrated)
        for name in (event.payload.id, *reader.json(event.payload.receipt)["merged_from"]):
            stranded.pop(name, None)
    if stranded:
        where = "" if benchmark == Path() else f" --benchmark {benchmark}"
        raise InputError(
            "These results are OpenEval's, and this store lacks them. Bring them in with "
            f"`openeval migrate {benchmark}{where}`, or move the folder out of results/.",
            min(stranded.values()),
        )
