"""The cells that a preview's judgments would give, kept up as they arrive."""

from collections.abc import Iterator
from sys import intern

from openeval.core.chunking import chunked
from openeval.core.events.payloads import JudgeRun
from openeval.core.events.slots import Slot
from openeval.core.packed import packed
from openeval.core.planning.plan import Plan
from openeval.core.scoring.aggregate import Cell, scorer_of
from openeval.core.scoring.tally import Tally, Values
from openeval.store.ledger.reader import Reader
from openeval.store.queries.scores import override_values, tallies_of
from openeval.store.work.tracker import Task

PART = 50
"""A sample reads at random, so what it reads is packed in small parts."""


class PreviewCells:
    """Counts judgments as if each were selected. Only the evals that get one are unpacked."""

    def __init__(self, rehearsal: Reader, plan: Plan) -> None:
        """The `rehearsal` has adopted the plan. All that is needed of it is read now."""
        run = plan.run.id
        self._score = scorer_of(rehearsal.definition(run))
        self._overrides = override_values(rehearsal.overrides(run))
        self._places: dict[str, int] = {}
        self._first_tallies = packed(self._placed_tallies(rehearsal, run), PART)
        self._first_slots = packed(_slots_of_steps(rehearsal, plan), PART)
        self._tallies: dict[str, dict[str, bytes]] = {}
        self._slots: dict[object, Slot] = {}
        self._values: dict[str, Values] = {}
        self.changed: dict[tuple[str, str], Cell] = {}
        """By eval and model, the cells of the evals that have got a judgment."""

    def _placed_tallies(self, rehearsal: Reader, run: str) -> Iterator[dict[str, bytes]]:
        for place, (eval_id, tallies) in enumerate(tallies_of(rehearsal, run, None)):
            self._places[intern(eval_id)] = place
            yield dict(tallies)

    def select(self, task: Task, made: JudgeRun) -> None:
        """Count a task's judgment in place of what its slot has."""
        key = task.step.item.slot
        if key not in self._slots:
            self._slots[key], values = self._first_slots[task.number]
            self._values |= values
        if key.eval not in self._tallies:
            self._tallies[key.eval] = dict(self._first_tallies[self._places[key.eval]])
        before, tallies = self._slots[key], self._tallies[key.eval]
        self._slots[key], self._values[made.id] = before.judged(made.judge, made.id), made.scores
        tally = Tally.decode(tallies[key.model])
        for slot, sign in ((before, -1), (self._slots[key], 1)):
            tally.add(slot, self._values, self._overrides.get(made.eval_run, {}), sign)
        tallies[key.model] = tally.encode()
        for each in self._score([(key.eval, tallies)]):
            self.changed |= {(key.eval, model): cell for model, cell in each.cells.items()}


def _slots_of_steps(reader: Reader, plan: Plan) -> Iterator[tuple[Slot, dict[str, Values]]]:
    """Yield each step's slot, with the scores of its judgments."""
    for keys in chunked(step.item.slot for step in plan.schedule.steps):
        slots = reader.slots(plan.run.id, set(keys))
        runs = reader.judge_runs(
            {run for slot in slots.values() for run in slot.judgments.values()}
        )
        for slot in (slots.get(key) or Slot() for key in keys):
            yield slot, {run: runs[run].scores for run in slot.judgments.values()}
