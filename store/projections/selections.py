"""For each model, the counts of what its slots select: run states, model names and metrics."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from openeval.core.events.payloads import EvalRun, EvalRunState, JudgeRun
from openeval.core.events.slots import IMPORTED, Slot
from openeval.core.scoring.effective import shared_criteria
from openeval.core.scoring.selection import SelectionCounts
from openeval.core.scoring.tags import shared_tags
from openeval.core.scoring.tally import Values
from openeval.store.db.backend import Backend
from openeval.store.projections.reader import ProjectionReader
from openeval.store.projections.states import State, Timeline
from openeval.store.projections.tags import TagsByRun, given_tags

SlotChange: TypeAlias = tuple[str, Slot, int]
"""A slot's model, the slot, and whether it is counted in (1) or out (-1)."""


class ModelCounts:
    """The counts of the models that one event changes. Each is read once, and set once."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._old = timeline, dict[str, State]()
        self._counts: dict[str, SelectionCounts] = {}

    def of(self, models: set[str]) -> Mapping[str, SelectionCounts]:
        """Return the counts of at least these models, to be changed in place."""
        self._old |= self._timeline.now(unread := models - self._counts.keys())
        for model in unread:
            old = self._old.get(model)
            self._counts[model] = SelectionCounts.decode(old.value) if old else SelectionCounts()
        return self._counts

    def save(self, backend: Backend, position: int) -> None:
        """Set each model's state."""
        encoded = {model: each.encode() for model, each in self._counts.items()}
        self._timeline.set(backend, position, encoded, self._old)


class SelectionProjector:
    """Projects changes of slots onto each model's `SelectionCounts`."""

    def __init__(self, reader: ProjectionReader, write_indexes: Callable[[], None]) -> None:
        """`write_indexes` makes the eval runs and judge runs seen so far readable."""
        self._reader, self._write_indexes = reader, write_indexes
        self._runs: dict[str, tuple[EvalRunState, list[str]]] = {}
        self._metrics: dict[str, Mapping[str, float]] = {}

    @property
    def kept(self) -> int:
        """How many eval runs it remembers."""
        return len(self._runs)

    def remember(self, record: EvalRun | JudgeRun) -> None:
        """Keep what is counted of a record, which is usually selected just after it is made."""
        if isinstance(record, EvalRun):
            self._runs[record.id] = record.state, record.served_by
        elif record.judge == IMPORTED:
            self._metrics[record.id] = record.metrics

    def forget(self) -> None:
        """Drop what was kept."""
        self._runs.clear()
        self._metrics.clear()

    def count(
        self,
        into: ModelCounts,
        changes: Sequence[SlotChange],
        values: Mapping[str, Values],
        tags: TagsByRun,
    ) -> None:
        """Count slots out and in. `values` and `tags` are those of their judge runs, by id."""
        counts = into.of({model for model, _, _ in changes})
        # What a slot keeps cancels out, so a rejudge reads no eval run.
        runs: dict[tuple[str, str], int] = {}
        imports: dict[tuple[str, str], int] = {}
        for model, slot, sign in changes:
            if not slot.active or not slot.eval_run:
                continue
            runs[model, slot.eval_run] = runs.get((model, slot.eval_run), 0) + sign
            for judge, judge_run in slot.judgments.items():
                if judge == IMPORTED:
                    imports[model, judge_run] = imports.get((model, judge_run), 0) + sign
                elif not values[judge_run] and judge_run not in tags:
                    counts[model].without_scores[judge] += sign
            if len(slot.judgments) > 1 + (IMPORTED in slot.judgments):
                for criterion in shared_criteria(slot, values):
                    counts[model].shared_criteria[criterion] += sign
                for tag in shared_tags(given_tags(slot, tags)) if tags else ():
                    counts[model].shared_tags[tag] += sign
        self._read(
            [run for (_, run), net in runs.items() if net and run not in self._runs],
            [run for (_, run), net in imports.items() if net and run not in self._metrics],
        )
        for (model, run), net in runs.items():
            if net and run in self._runs:
                counts[model].add_run(*self._runs[run], net)
        for (model, run), net in imports.items():
            if net and run in self._metrics:
                counts[model].add_metrics(self._metrics[run], net)

    def _read(self, eval_runs: Sequence[str], judge_runs: Sequence[str]) -> None:
        if eval_runs or judge_runs:
            self._write_indexes()
            for run in self._reader.eval_runs(eval_runs).values():
                self.remember(run)
            for judgment in self._reader.judge_runs(judge_runs).values():
                self.remember(judgment)
