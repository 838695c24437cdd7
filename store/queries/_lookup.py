"""Finds what a user names: a point in the log, an eval run or a judge run."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time
from itertools import chain, groupby
from typing import Any, TypeAlias

from sqlalchemy import ColumnElement, Table, select

from openeval.core.codec import loads
from openeval.core.errors import InputError, suggestion
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.ids import clean_id
from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import SlotKey
from openeval.store.db.schema import eval_runs, judge_runs
from openeval.store.ledger.reader import Reader
from openeval.store.session import Session

Point: TypeAlias = int | str | date


class NotFound(InputError):
    """What was named is not here. The `problem` is kept apart from the command line's advice.

    `run` is the benchmark run that has it, if another does.
    """

    def __init__(self, problem: str, advice: str, run: str | None = None) -> None:
        super().__init__(f"{problem} {advice}")
        self.problem, self.run = problem, run
        self.args = problem, advice, run  # Copying and pickling pass these to `__init__`.


def results_position(reader: Reader, run: str, point: Point | None) -> int:
    """Resolve a point whose results are asked for, and refuse one that comes before any."""
    at = position_of(reader, run, point)
    if point not in (None, "now") and not _has_results(reader, run, at):
        raise NotFound(
            f"There were no results yet at '{point}'.", "`openeval log` lists positions and times."
        )
    return at


def _has_results(reader: Reader, run: str, at: int) -> bool:
    """Tell whether a benchmark run had any slot or eval run at a position."""
    recorded = select(eval_runs.c.id).where(eval_runs.c.run == run, eval_runs.c.position <= at)
    return bool(
        list(reader.timeline(run, "model").items(at)) or reader.db.scalar(recorded.limit(1))
    )


def position_of(reader: Reader, run: str, point: Point | None, since: bool = False) -> int:
    """Resolve a point. None is now, a time with no zone is local, and a date is that day's end.

    With `since`, the point opens a span, and a date is the day's start, so that the span has it.
    """
    last = reader.head().position
    if point is None or point == "now":
        return last
    if isinstance(point, int) or (isinstance(point, str) and point.isascii() and point.isdigit()):
        if not 0 <= int(point) <= last:
            raise InputError(f"There is no position {point}. The log ends at {last}.")
        return int(point)
    if isinstance(point, str):
        point = clean_id(point)
        snapshots = dict(reader.timeline(run, "snapshot").items())
        if point in snapshots:
            return int(loads(snapshots[point]))
        for other in reader.runs():
            if reader.timeline(other.id, "snapshot").get([point]):
                problem = f"The snapshot '{point}' is of another run."
                raise NotFound(problem, f"Add --run {other.id}.", other.id)
        try:
            point = _day_or_time(point)
        except ValueError:
            hint = f" {suggestion(str(point), snapshots)}" if snapshots else ""
            raise InputError(
                f"'{point}' is not a position, a time like 2027-01-31T14:00, or a snapshot.{hint}"
            ) from None
    if not isinstance(point, datetime):
        point = datetime.combine(point, time.min if since else time.max)
    try:
        moment = round(point.timestamp() * 1e6)
    except (ValueError, OverflowError, OSError):
        raise InputError(f"The time {point.isoformat()} is out of range.") from None
    return bisect_right(range(1, last + 1), moment, key=lambda at: reader.head(at).time)


def _day_or_time(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        return datetime.fromisoformat(text)


def recorded(
    reader: Reader, run: BenchmarkRun, at: int, *where: ColumnElement[bool]
) -> Iterator[tuple[SlotKey, int, str]]:
    """Stream the slot, position and id of each eval run, in that order."""
    query = select(eval_runs.c.slot, eval_runs.c.position, eval_runs.c.id)
    query = query.where(eval_runs.c.run.in_(run.family), eval_runs.c.position <= at, *where)
    found = reader.db.execute(
        query.order_by(eval_runs.c.slot), execution_options={"yield_per": 2000}
    )
    return by_slot(chain.from_iterable(found.partitions()))


def by_slot(rows: Iterable[Sequence[Any]]) -> Iterator[Any]:
    """Parse the slot that begins each row, and sort the rows, which come in the order of its text.

    The orders differ only in that, as text, repetition 10 comes before repetition 2.
    """
    parsed = ((SlotKey.parse(key), *rest) for key, *rest in rows)
    for _, cell in groupby(parsed, lambda row: row[0][:2]):
        yield from sorted(cell)


def find_record(reader: Reader, name: str) -> tuple[EvalRun, str | None]:
    """Find the eval run that an id or a prefix leads to, and the judge run if it names one."""
    if not (name := clean_id(name)):
        raise NotFound("No eval run or judge run is named.", "`openeval list` shows the ids.")
    found = [
        (table, each)
        for table, kind in ((eval_runs, "eval_"), (judge_runs, "judge_"))
        for prefix in (name, kind + name)
        for each in _starting_with(reader, table, prefix)
    ]
    found = [each for each in found if each[1] == name] or found
    if len(found) != 1:
        problem = "Several ids begin with" if found else "No eval run or judge run has the id"
        raise NotFound(f"{problem} '{name}'.", "`openeval list` shows the ids.")
    table, whole = found[0]
    if table is eval_runs:
        return reader.eval_runs([whole])[whole], None
    eval_run = reader.judge_runs([whole])[whole].eval_run
    if judged := reader.eval_runs([eval_run]).get(eval_run):
        return judged, whole
    raise NotFound(f"{whole} judged a control, and no eval run.", "See `openeval calibrate`.")


def own_record(reader: Reader, run: BenchmarkRun, name: str) -> tuple[EvalRun, str | None]:
    """Find a record as `find_record` does, and refuse one that does not belong to `run`."""
    eval_run, judge_run = find_record(reader, name)
    if (home := _home(reader, eval_run)) not in run.family:
        problem = f"{eval_run.id} belongs to another benchmark run."
        raise NotFound(problem, f"Add --run {home}.", home)
    return eval_run, judge_run


def is_selected(reader: Reader, run: str, eval_run: EvalRun) -> bool:
    """Tell whether an eval run is the attempt that counts in its slot."""
    slot = reader.slots(run, [eval_run.slot]).get(eval_run.slot)
    return slot is not None and slot.active and slot.eval_run == eval_run.id


def _home(reader: Reader, eval_run: EvalRun) -> str:
    return str(reader.db.scalar(select(eval_runs.c.run).where(eval_runs.c.id == eval_run.id)))


def owner(session: Session, reader: Reader, eval_run: EvalRun) -> BenchmarkRun:
    """Return the session's benchmark run if it has this eval run, else the one that does."""
    home, run = _home(reader, eval_run), session.require_run(reader)
    if home not in run.family:
        if session.run_name:
            raise InputError(f"{eval_run.id} belongs to the benchmark run {home}, not {run.id}.")
        run = session.require_run(reader, home)
        while run.merged_into:
            run = session.require_run(reader, run.merged_into)
    return run


def _starting_with(reader: Reader, table: Table, prefix: str) -> Sequence[str]:
    query = select(table.c.id).where(table.c.id >= prefix, table.c.id < prefix + "\U0010ffff")
    return reader.db.scalars(query.order_by(table.c.id).limit(2)).all()
