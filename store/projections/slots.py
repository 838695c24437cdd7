"""Slots, overrides, and the tally that they give each eval and model."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

from openeval.core.codec import Address, Json, dumps, loads, restore
from openeval.core.errors import StoreError
from openeval.core.events.payloads import EvalRun, JudgeRun, ScoreOverridden, SelectionChanged
from openeval.core.events.scores import Score
from openeval.core.events.slots import Slot
from openeval.core.scoring.tally import Tally, Values
from openeval.store.db.backend import Backend
from openeval.store.projections.entry import ProjectedEvent
from openeval.store.projections.reader import ProjectionReader
from openeval.store.projections.selections import ModelCounts, SelectionProjector
from openeval.store.projections.tags import project_tags

_REMEMBERED, _CELLS_AT_ONCE = 20_000, 1000

_Term: TypeAlias = tuple[str, Slot, Values, int]
"""A slot's key, the slot, its overrides, and whether it is counted in (1) or out (-1)."""


class SlotProjector:
    """Projects selections and overrides onto slots and tallies."""

    def __init__(
        self, reader: ProjectionReader, backend: Backend, write_indexes: Callable[[], None]
    ) -> None:
        """`write_indexes` makes the eval runs and judge runs seen so far readable."""
        self._reader, self._backend, self._write_indexes = reader, backend, write_indexes
        self._values: dict[str, Values] = {}
        self._tags: dict[str, Mapping[str, Address | None]] = {}
        self._selections = SelectionProjector(reader, write_indexes)

    def remember(self, run: EvalRun | JudgeRun) -> None:
        """Keep what is counted of a run, since it is usually selected just after it is recorded."""
        self._make_room()
        if isinstance(run, JudgeRun):
            self._keep(run)
        self._selections.remember(run)

    def _make_room(self) -> None:
        if len(self._values) > _REMEMBERED or self._selections.kept > _REMEMBERED:
            self.forget()

    def _keep(self, run: JudgeRun) -> None:
        self._values[run.id] = run.scores
        if run.tags:
            self._tags[run.id] = run.tags

    def forget(self) -> None:
        """Drop what was kept."""
        self._values.clear()
        self._tags.clear()
        self._selections.forget()

    def change(self, event: ProjectedEvent, change: SelectionChanged) -> None:
        """Set the slots that an event lists, and count each out and in again."""
        counts = ModelCounts(self._reader.timeline(event.run, "model"))
        for part in _parts(change):
            self._make_room()
            self._set(event, part, counts)
        counts.save(self._backend, event.position)

    def _set(self, event: ProjectedEvent, outcomes: dict[str, Json], counts: ModelCounts) -> None:
        timeline = self._reader.timeline(event.run, "slot")
        old = timeline.now(outcomes)
        timeline.set(self._backend, event.position, {k: dumps(s) for k, s in outcomes.items()}, old)
        slots = [(key, restore(Slot, loads(was.value)), -1) for key, was in old.items()]
        slots += [(key, restore(Slot, slot), 1) for key, slot in outcomes.items()]
        overrides: dict[str | None, Values] = {}
        if self._reader.timeline(event.run, "override").any():
            found = self._reader.overrides(event.run, {s.eval_run or "" for _, s, _ in slots})
            overrides = {run: _values(scores) for run, scores in found.items()}
        self._tally(event, [(k, slot, overrides.get(slot.eval_run, {}), n) for k, slot, n in slots])
        changes = [(key.split("\t")[1], slot, sign) for key, slot, sign in slots]
        self._selections.count(counts, changes, self._values, self._tags)
        if self._tags:  # It has those of the old slots too, so without any no state can change.
            tags = self._reader.timeline(event.run, "tags")
            now = {key: slot for key, slot, sign in slots if sign > 0}
            project_tags(tags, self._backend, event.position, now, self._tags)

    def override(self, event: ProjectedEvent, override: ScoreOverridden) -> None:
        """Set or lift an override, and count its slot again if that selects the run."""
        reader, eval_run = self._reader, override.eval_run
        before = reader.overrides(event.run, [eval_run]).get(eval_run, {})
        after = {name: each for name, each in before.items() if name != override.criterion}
        if not override.lifted:
            after[override.criterion] = (override.value, event.position)
        timeline = reader.timeline(event.run, "override")
        encoded = dumps({name: list(each) for name, each in after.items()})
        timeline.set(self._backend, event.position, {eval_run: encoded}, timeline.now([eval_run]))
        self._write_indexes()
        keys = [run.slot for run in reader.eval_runs([eval_run]).values()]
        for key, slot in reader.slots(event.run, keys).items():
            if slot.eval_run == eval_run:
                was, now = _values(before), _values(after)
                self._tally(event, [(key.text, slot, was, -1), (key.text, slot, now, 1)])

    def _tally(self, event: ProjectedEvent, terms: Sequence[_Term]) -> None:
        values = self._values
        if unread := {
            run for term in terms for run in term[1].judgments.values() if run not in values
        }:
            self._write_indexes()
            for judgment in self._reader.judge_runs(unread).values():
                self._keep(judgment)
            if missing := min((run for run in unread if run not in values), default=None):
                raise StoreError(f"Event {event.position} selects the unknown judge run {missing}.")
        timeline = self._reader.timeline(event.run, "cell")
        cells = [term[0].rpartition("\t")[0] for term in terms]
        old = timeline.now(set(cells))
        tallies = {c: Tally.decode(old[c].value) if c in old else Tally() for c in set(cells)}
        for cell, (_, slot, overrides, sign) in zip(cells, terms, strict=True):
            tallies[cell].add(slot, values, overrides, sign)
        encoded = {cell: tally.encode() for cell, tally in tallies.items()}
        timeline.set(self._backend, event.position, encoded, old)


def _parts(change: SelectionChanged) -> Iterator[dict[str, Json]]:
    """Yield an event's slots by key, a few at a time. A cell is set once, so it is in one part."""
    parts, part_of = defaultdict[int, dict[str, Json]](dict), dict[str, int]()
    for eval_id, model, repetition, slot in change.slots:
        cell = f"{eval_id}\t{model}"
        part = part_of.setdefault(cell, len(part_of) // _CELLS_AT_ONCE)
        parts[part][f"{cell}\t{repetition}"] = slot
    return iter(parts.values())


def _values(overrides: Mapping[str, tuple[Score, int]]) -> Values:
    return {criterion: value for criterion, (value, _) in overrides.items()}
