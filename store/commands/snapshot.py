"""Name the present point."""

import re
from dataclasses import dataclass
from datetime import datetime

from openeval.core.codec import loads
from openeval.core.errors import InputError
from openeval.core.events.payloads import SnapshotNamed
from openeval.store.session import Session


@dataclass(frozen=True)
class Snapshot:
    """A named position in the log, with the hash of the event there."""

    name: str
    run: str
    position: int
    head: str


def snapshot(session: Session, name: str, *, reason: str | None = None) -> Snapshot:
    """Name the present point. A name is given once in a benchmark run, and never moves."""
    if not re.fullmatch(r"[^\W_][\w.-]{0,63}", name) or _is_another_point(name):
        raise InputError(
            f"'{name}' cannot name a snapshot. Use up to 64 letters, digits, dots, dashes and "
            "underscores that read as neither a position nor a time."
        )
    with session.change() as (writer, run):
        if taken := writer.timeline(run.id, "snapshot").get([name]):
            raise InputError(f"The snapshot '{name}' already names position {loads(taken[name])}.")
        writer.append(run.id, SnapshotNamed(name, writer.put_text(reason)))
        return Snapshot(name, run.id, *writer.head()[:2])


def snapshots(session: Session) -> list[Snapshot]:
    """List the benchmark run's snapshots, oldest first."""
    with session.ledger.read() as reader:
        run = session.require_run(reader).id
        named = sorted((loads(at), name) for name, at in reader.timeline(run, "snapshot").items())
        return [Snapshot(name, run, at, reader.head(at).hash) for at, name in named]


def _is_another_point(name: str) -> bool:
    try:
        datetime.fromisoformat(name)
    except ValueError:
        return name.isdigit() or name == "now"
    return True
