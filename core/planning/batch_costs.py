"""What requests of one sort have cost, and how far to trust that for a whole batch of them."""

from collections import defaultdict
from dataclasses import dataclass
from math import sqrt
from typing import NamedTuple

from openeval.core.planning.steps import CallKind

_ENOUGH_TASKS = 10
"""So many rubrics or prompts of a benchmark speak for its others, or each would take a round."""
_SPREAD, _LEAST_MARGIN = 3, 1.1


class RequestSort(NamedTuple):
    """Requests that should cost alike, under the files as they are now."""

    kind: CallKind
    task: str
    """A judge's spec, which has its rubric and settings, or the folder of a candidate's prompt."""
    turn: int | None
    """How many replies the job has had. None stands for whole jobs."""


@dataclass
class Measured:
    """Some requests that were answered: their number, their cost in a batch, and what they read."""

    task: str | None
    """That of their sort, or None if they stand for every task."""
    count: int = 0
    usd: float = 0
    characters: int = 0

    @property
    def margin(self) -> float:
        """By how many times the mean of many more may pass the mean of these."""
        return max(1 + _SPREAD / sqrt(self.count), _LEAST_MARGIN)


class BatchCosts:
    """The costs that have been measured, by sort."""

    def __init__(self) -> None:
        self._tasks = defaultdict[tuple[CallKind, int | None], dict[str, Measured]](dict)
        self._pooled = defaultdict[tuple[CallKind, int | None], Measured](lambda: Measured(None))

    def learn(self, sort: RequestSort, usd: float, characters: int) -> None:
        """Note what a request cost, for a recording or a prompt of some length."""
        key = sort.kind, sort.turn
        for each in (
            self._tasks[key].setdefault(sort.task, Measured(sort.task)),
            self._pooled[key],
        ):
            each.count += 1
            each.usd += usd
            each.characters += characters

    def measured(self, sort: RequestSort) -> Measured | None:
        """Return the most that is known of a sort. No request costs more than its whole job."""
        found = (self._of(sort.task, (sort.kind, turn)) for turn in (sort.turn, None))
        return max(filter(None, found), key=lambda each: each.count, default=None)

    def _of(self, task: str, key: tuple[CallKind, int | None]) -> Measured | None:
        own, pooled = self._tasks[key].get(task), self._pooled[key]
        if len(self._tasks[key]) < _ENOUGH_TASKS:
            return own
        return own if own and own.usd / own.count > pooled.usd / pooled.count else pooled
