"""Reads the projections: runs, slots, overrides, and the records that indexes lead to."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, lru_cache, partial
from itertools import starmap
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, select

from openeval.core.codec import Address, loads, restore
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRun, JudgeRun, read_payload
from openeval.core.events.scores import Score
from openeval.core.events.slots import Slot, SlotKey
from openeval.store.db.bulk import Query, rows_with
from openeval.store.db.schema import eval_runs, events, judge_runs
from openeval.store.projections.states import STORE_WIDE, StateKind, Timeline


def newest(runs: list[BenchmarkRun]) -> BenchmarkRun | None:
    """Return the newest of some benchmark runs, which come in the log's order."""
    # A migrated run has its source's date, and may have been migrated after a newer one.
    if not runs or not runs[-1].alias:
        return runs[-1] if runs else None
    return max(runs, key=lambda run: (run.created_at, run.position))


class ProjectionReader:
    """Reads projected state. A method that takes `at` answers as of that position."""

    def __init__(self, db: Connection) -> None:
        self.db = db

    def timeline(self, run: str, kind: StateKind) -> Timeline:
        """Return the states of one kind in a benchmark run."""
        return Timeline(self.db, run, kind)

    def runs(self, at: int | None = None) -> list[BenchmarkRun]:
        """List the benchmark runs, oldest first."""
        stored = self.timeline(STORE_WIDE, "run").items(at)
        return sorted((BenchmarkRun(**loads(run)) for _, run in stored), key=lambda r: r.position)

    def newest_run(self) -> BenchmarkRun | None:
        """Return the newest benchmark run that is not merged into another."""
        return newest([run for run in self.runs() if not run.merged_into])

    def run(self, run: str, at: int | None = None) -> BenchmarkRun | None:
        """Return a benchmark run by its id."""
        stored = self.timeline(STORE_WIDE, "run").get([run], at)
        return BenchmarkRun(**loads(stored[run])) if stored else None

    def adopted(self, run: BenchmarkRun) -> Iterator[Address]:
        """Yield each definition that a run, or one merged into it, has adopted, oldest first."""
        timeline = self.timeline(STORE_WIDE, "run")
        states = sorted(state for member in run.family for state in timeline.history(member))
        yield from dict.fromkeys(filter(None, (loads(s.value).get("definition") for s in states)))

    def slots(
        self, run: str, keys: Iterable[SlotKey] | None = None, at: int | None = None
    ) -> dict[SlotKey, Slot]:
        """Return the slots that have these keys, or all."""
        if keys is None:
            return dict(self.all_slots(run, at))
        stored = self.timeline(run, "slot").get((key.text for key in keys), at)
        return {SlotKey.parse(key): restore(Slot, loads(slot)) for key, slot in stored.items()}

    def all_slots(
        self, run: str, at: int | None = None, of: Iterable[str] = ()
    ) -> Iterator[tuple[SlotKey, Slot]]:
        """Stream the slots eval by eval. `of` narrows them to an eval, or an eval and a model."""
        for key, slot in self.timeline(run, "slot").items(at, "".join(f"{p}\t" for p in of)):
            yield SlotKey.parse(key), restore(Slot, loads(slot))

    def redacted_runs(self) -> set[str]:
        """Return the eval runs whose recordings have had text erased."""
        return {eval_run for eval_run, _ in self.timeline(STORE_WIDE, "redacted").items()}

    def overrides(
        self, run: str, of: Iterable[str] | None = None, at: int | None = None
    ) -> dict[str, dict[str, tuple[Score, int]]]:
        """Return the overrides in force: eval run → criterion → value, and its position."""
        timeline = self.timeline(run, "override")
        stored = timeline.items(at) if of is None else timeline.get(of, at).items()
        return {
            eval_run: {
                criterion: (value, position) for criterion, (value, position) in scores.items()
            }
            for eval_run, encoded in stored
            if (scores := loads(encoded))
        }

    def eval_runs(self, ids: Iterable[str]) -> dict[str, EvalRun]:
        """Return eval runs by id."""
        return {run.id: run for run in self.records(eval_runs.c.id, ids)}

    def judge_runs(self, ids: Iterable[str]) -> dict[str, JudgeRun]:
        """Return judge runs by id."""
        return {run.id: run for run in self.records(judge_runs.c.id, ids)}

    def judgments(self, of: Iterable[str]) -> dict[str, list[JudgeRun]]:
        """Return every judge run of these eval runs, oldest first."""
        found: dict[str, list[JudgeRun]] = {}
        for run in self.records(judge_runs.c.eval_run, of):
            found.setdefault(run.eval_run, []).append(run)
        return found

    def records(
        self, column: Column[Any], values: Iterable[str], *where: ColumnElement[bool]
    ) -> Iterator[Any]:
        """Yield the payloads that an index leads to; for one value, in the log's order."""
        return starmap(read_payload, rows_with(self.db, _records(column, *where), column, values))


@lru_cache(32)
def _records(column: Column[Any], *where: ColumnElement[bool]) -> Query:
    index = column.table
    query = select(events.c.type, events.c.version, events.c.payload)
    query = query.join_from(index, events, index.c.position == events.c.position)
    return query.where(*where).order_by(column, index.c.position)


class RunHistory:
    """The planner's `History` of one benchmark run, with the runs merged into it."""

    def __init__(self, reader: ProjectionReader, run: BenchmarkRun) -> None:
        self._reader, self._run = reader, run
        self._ours = eval_runs.c.run.in_(run.family)
        self.eval_runs, self.judge_runs = reader.eval_runs, reader.judge_runs
        self.judgments = reader.judgments
        self.slots = partial(reader.slots, run.id)
        self.all_slots = partial(reader.all_slots, run.id)
        self.redacted = cache(reader.redacted_runs)

    def attempts(self, slots: Collection[SlotKey]) -> dict[SlotKey, list[EvalRun]]:
        """Return every eval run of each slot."""
        found: dict[SlotKey, list[EvalRun]] = {}
        for run in self._reader.records(eval_runs.c.slot, (key.text for key in slots), self._ours):
            found.setdefault(run.slot, []).append(run)
        return found

    def overrides(self, eval_runs: Iterable[str]) -> Mapping[str, Collection[str]]:
        """Return the criteria that a person has overridden, by eval run."""
        return self._reader.overrides(self._run.id, eval_runs)

    def past(self, slot: SlotKey) -> Iterator[Slot]:
        """Yield a slot's selections, newest first."""
        states = self._reader.timeline(self._run.id, "slot").history(slot.text)
        return (Slot(**loads(state.value)) for state in states)

    def last_held(self, slot: SlotKey) -> dict[str | None, int]:
        """Return the position of a slot's latest selection of each eval run and judge run."""
        found: dict[str | None, int] = {}
        for state in self._reader.timeline(self._run.id, "slot").history(slot.text):
            held = Slot(**loads(state.value))
            found = dict.fromkeys([held.eval_run, *held.judgments.values()], state.since) | found
        return found
