"""Keeps what became of a plan's steps, since the plan itself never changes."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from openeval.core.events.payloads import EvalRun, JudgeRun, OperationFinished, OperationState
from openeval.core.events.secrets import mask_keys
from openeval.core.models.cost import Cost
from openeval.core.packed import Packer
from openeval.core.planning.amendments import Amendments
from openeval.core.planning.plan import Schedule
from openeval.core.planning.steps import Action, Step, WorkItem
from openeval.store.work.options import Progress


class Task(NamedTuple):
    """A step in progress, with its number in the schedule."""

    number: int
    step: Step
    follows: bool = False
    """It judges the recording that the step of this number has just made."""

    @property
    def key(self) -> tuple[int, str | None]:
        """What no other task of the operation has."""
        return self.number, self.step.item.judge


class Finished(NamedTuple):
    """A task's result."""

    task: Task
    record: EvalRun | JudgeRun
    error: str | None


def left_as(record: EvalRun | JudgeRun) -> Action | None:
    """Tell whether a result leaves its work `failed` or `deferred`. None if the work is done."""
    if isinstance(record, EvalRun):
        is_done = record.has_evidence
    else:
        is_done = record.state in ("completed", "undecided")
    return None if is_done else "deferred" if record.state == "interrupted" else "failed"


class Tracker:
    """Counts results, and notes each item that did not end as planned."""

    def __init__(
        self, schedule: Schedule, report: Callable[[Progress], None] | None, keys: Sequence[str]
    ) -> None:
        self._report, self._keys = report, keys
        self.progress = Progress(schedule.counts["candidate"] + schedule.judgments)
        self.amended, self.added = Amendments(), Packer[WorkItem]()
        self._recorded, self._unanswered = Cost(), 0

    def finish(self, state: OperationState, reached_usd: float | None) -> OperationFinished:
        """Build the event that ends the operation, with what it has left undone."""
        left = Counter(item.action for item in chain(self.amended, self.added))
        undone = self._unanswered + left["deferred"] + left["waiting"]
        return OperationFinished(state, undone, left["waiting"], self._unanswered, reached_usd)

    def count(self, results: Sequence[Finished], beside: Cost) -> None:
        """Take in results that are on disk and what was spent `beside` all results, and report."""
        for each in results:
            self._note(*each)
        progress, costs = self.progress, [each.record.cost_usd for each in results]
        spent = Cost(None, sum(filter(None, costs)), costs.count(None))
        self._recorded = Cost.total([self._recorded, spent])
        progress.spent = Cost.total([self._recorded, beside])
        if abs(progress.spent.reported_usd) < 1e-12:  # A balance cancels costs only roughly.
            progress.spent = Cost.total([replace(progress.spent, reported_usd=0)])
        progress.done += len(results)
        if self._report:
            self._report(progress)

    def leave(self, task: Task, action: Action, reason: str, eval_run: str | None = None) -> None:
        """List a task as `failed`, `deferred` or `waiting`."""
        item = task.step.item
        item = replace(item, action=action, reason=reason, eval_run=eval_run or item.eval_run)
        if task.follows:
            self.added.extend([item])
        else:
            self.amended.set(task.number, item)

    def leave_unanswered(self, task: Task, reason: str) -> None:
        """List as `failed` a task whose batch brought no reply, and which a repeat takes up."""
        self.leave(task, "failed", mask_keys(reason, self._keys))
        self._unanswered += 1
        self.progress.failed += 1

    def _note(self, task: Task, record: EvalRun | JudgeRun, error: str | None) -> None:
        item, made = task.step.item, record.id if isinstance(record, EvalRun) else None
        if action := left_as(record):
            self.leave(task, action, mask_keys(error or record.state, self._keys), made)
            if record.state == "blocked":
                self.amended.set(task.number, replace(self._listed(task), ended="blocked"))
            self.progress.failed += action == "failed"
            self.progress.total -= len(task.step.judges) if made else 0
        elif isinstance(record, EvalRun):
            ended = None if record.state == "completed" else record.state
            self.amended.set(task.number, replace(item, eval_run=record.id, ended=ended))
        elif record.state == "undecided":
            self.progress.total += 1  # The checks come on top of the final judgment.
        elif record.of_stopped_run and None in record.scores.values():
            self.amended.set(task.number, replace(item, ended="undecided"))
        elif not record.scores and not record.tags:
            listed = self._listed(task)
            self.amended.set(task.number, replace(listed, ended=listed.ended or "unscored"))

    def _listed(self, task: Task) -> WorkItem:
        return self.amended.get(task.number) or task.step.item
