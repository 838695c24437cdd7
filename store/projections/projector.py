"""Everything that is derived from the log. Live appends and replay run the same code."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import bindparam

from openeval.core.events.payloads import (
    EvalRun,
    JudgeRun,
    ScoreOverridden,
    SelectionChanged,
    SpendingNoted,
    read_payload,
)
from openeval.store.db.backend import Backend
from openeval.store.db.bulk import insert_rows
from openeval.store.db.schema import eval_runs, judge_runs, meta
from openeval.store.projections.entry import ProjectedEvent
from openeval.store.projections.labels import LABEL_EVENTS, project_labelling
from openeval.store.projections.provider_batches import BATCH_EVENTS, project_batch
from openeval.store.projections.reader import ProjectionReader
from openeval.store.projections.runs import project_run
from openeval.store.projections.slots import SlotProjector
from openeval.store.projections.spending import project_spending

PROJECTION_VERSION = 6
"""Raise it with any change to a projection. A store then rebuilds itself when it is opened."""
_INDEX_BUFFER = 5000
_INSERT_EVAL_RUNS, _INSERT_JUDGE_RUNS = eval_runs.insert(), judge_runs.insert()
# It only ever rises, so a log that has lost its end shows it, even after a replay.
_REACH = (
    meta.update()
    .where(meta.c.name == "position", meta.c.value < bindparam("reached"))
    .values(value=bindparam("reached"))
)


class Projector:
    """Keeps the projections in step with the log."""

    def __init__(self, reader: ProjectionReader, backend: Backend) -> None:
        self._reader, self._backend = reader, backend
        self._selection = SlotProjector(reader, backend, self._write_indexes)
        self._eval_runs: list[tuple[int, str, str, str, float | None]] = []
        self._judge_runs: list[tuple[int, str, str, str, float | None]] = []

    def apply(self, entries: Iterable[ProjectedEvent]) -> None:
        """Project events, in the log's order."""
        position = 0
        for entry in entries:
            position, run, payload = entry.position, entry.run, entry.payload
            if isinstance(payload, JudgeRun):
                self._judge_runs.append(
                    (position, payload.id, payload.eval_run, run, payload.cost_usd)
                )
                self._selection.remember(payload)
            elif isinstance(payload, EvalRun):
                self._eval_runs.append(
                    (position, payload.id, run, payload.slot.text, payload.cost_usd)
                )
                self._selection.remember(payload)
            elif isinstance(payload, SelectionChanged):
                self._selection.change(entry, payload)
            elif isinstance(payload, ScoreOverridden):
                self._selection.override(entry, payload)
            elif isinstance(payload, SpendingNoted):
                project_spending(self._reader, self._backend, entry)
            elif isinstance(payload, BATCH_EVENTS):
                project_batch(self._reader, self._backend, entry)
            elif isinstance(payload, LABEL_EVENTS):
                project_labelling(self._reader, self._backend, entry)
            else:
                project_run(self._reader, self._backend, entry)
            if len(self._judge_runs) + len(self._eval_runs) > _INDEX_BUFFER:
                self._write_indexes()
        self._write_indexes()
        self._reader.db.execute(_REACH, {"reached": position})

    def forget(self) -> None:
        """Free what was kept of recent events."""
        self._selection.forget()

    def _write_indexes(self) -> None:
        insert_rows(self._reader.db, _INSERT_EVAL_RUNS, self._eval_runs)
        insert_rows(self._reader.db, _INSERT_JUDGE_RUNS, self._judge_runs)
        self._eval_runs, self._judge_runs = [], []


def entries_of(rows: Iterable[Any]) -> Iterator[ProjectedEvent]:
    """Decode raw rows of the log for projecting."""
    for position, kind, version, run, operation, _, time, _, payload, _ in rows:
        yield ProjectedEvent(position, run, time, read_payload(kind, version, payload), operation)
