"""What a store knows of events that its log no longer has."""

from sqlalchemy import Connection, func, inspect, select

from openeval.core.errors import StoreError
from openeval.core.events import payloads
from openeval.store.db.schema import eval_runs, events, judge_runs, meta, states

_SET_BY: dict[str, type[payloads.Payload]] = {
    "slot": payloads.SelectionChanged,
    "override": payloads.ScoreOverridden,
    "draw": payloads.SampleDrawn,
    "label": payloads.LabelGiven,
    "snapshot": payloads.SnapshotNamed,
    "redaction": payloads.TextRedacted,
}
_ADVICE = 'Restore a bundle, or accept the loss with `openeval repair --reason "…"`.'


class BrokenChain(StoreError):
    """The log has a missing, changed or misplaced event."""

    def __init__(self, position: int, problem: str) -> None:
        super().__init__(f"The log is broken at position {position}: {problem}")
        self.position, self.problem = position, problem


def log_lengths(db: Connection) -> tuple[int, int]:
    """Return how many events the log has, and how many the store has counted."""
    written = select(meta.c.value).where(meta.c.name == "position").scalar_subquery()
    found, counted = db.execute(select(func.max(events.c.position), written)).one()
    return found or 0, counted or 0


def require_whole_length(db: Connection) -> None:
    """Raise `BrokenChain` unless the log is as long as was written. It takes one index seek."""
    found, written = log_lengths(db)
    if found != written:
        problem = f"The log ends at {found}, but {written} events were written. {_ADVICE}"
        raise BrokenChain(min(found, written) + 1, problem)


def orphans(db: Connection) -> list[tuple[int, str]]:
    """List what the projections hold from events that are gone, each with its position.

    This finds a cut even where the count was edited, or other events have taken the positions.
    """
    found: list[tuple[int, str]] = []
    tables = inspect(db).get_table_names()
    for table, kind in ((eval_runs, payloads.EvalRun.TYPE), (judge_runs, payloads.JudgeRun.TYPE)):
        if table.name in tables:
            there = select(events.c.type).where(events.c.position == table.c.position)
            query = select(table.c.position, table.c.id)
            query = query.where(there.scalar_subquery().is_distinct_from(kind))
            found += ((at, f"the result {name}") for at, name in db.execute(query))
    if states.name in tables:
        there = select(events.c.type).where(events.c.position == states.c.since)
        pairs = select(states.c.kind, states.c.since).where(states.c.kind.in_(_SET_BY))
        for state, at, event in db.execute(
            pairs.add_columns(there.scalar_subquery()).group_by(states.c.kind, states.c.since)
        ).all():
            if event != _SET_BY[state].TYPE:
                keys = select(states.c.key).where(states.c.kind == state, states.c.since == at)
                found += ((at, f"the {state} of {' '.join(k.split())}") for k in db.scalars(keys))
    return sorted(found)


def require_no_loss(db: Connection) -> None:
    """Raise `BrokenChain` if the count of events or the projections show that one is gone."""
    require_whole_length(db)
    if found := orphans(db):
        position, what = found[0]
        raise BrokenChain(position, f"The event that gave {what} is gone. {_ADVICE}")
