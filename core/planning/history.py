"""What planning asks of the ledger."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Protocol, TypeVar

from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import Slot, SlotKey

Run = TypeVar("Run", bound=EvalRun | JudgeRun)

Rejudged = Callable[[Iterable[str]], Iterable[JudgeRun]]
"""Gives the judge runs of eval runs that forced work made before it stopped, or a preview did."""


class History(Protocol):
    """One benchmark run's slots and results. Lists are in the order of the log."""

    def slots(self, keys: Collection[SlotKey]) -> dict[SlotKey, Slot]:
        """Return those of the slots that exist."""

    def all_slots(self) -> Iterable[tuple[SlotKey, Slot]]:
        """Stream every slot, eval by eval."""

    def eval_runs(self, ids: Iterable[str]) -> dict[str, EvalRun]:
        """Return eval runs by id."""

    def judge_runs(self, ids: Iterable[str]) -> dict[str, JudgeRun]:
        """Return judge runs by id."""

    def attempts(self, slots: Collection[SlotKey]) -> dict[SlotKey, list[EvalRun]]:
        """Return every eval run of each slot."""

    def judgments(self, eval_runs: Iterable[str]) -> dict[str, list[JudgeRun]]:
        """Return every judge run of each eval run."""

    def past(self, slot: SlotKey) -> Iterable[Slot]:
        """Return a slot's selections, newest first."""

    def last_held(self, slot: SlotKey) -> Mapping[str | None, int]:
        """Return the position of a slot's latest selection of each eval run and judge run."""

    def overrides(self, eval_runs: Iterable[str]) -> Mapping[str, Collection[str]]:
        """Return the criteria that a person has overridden, by eval run."""

    def redacted(self) -> Collection[str]:
        """Return the eval runs whose recordings have had text erased."""


def with_originals(
    name: str | None, eval_runs: Callable[[list[str]], Mapping[str, EvalRun]]
) -> Iterator[EvalRun]:
    """Yield an eval run, the one that it is a copy of, and so on back to the one recorded."""
    while name and (run := eval_runs([name]).get(name)):
        yield run
        name = run.copy_of


def last_selected(history: History, key: SlotKey, runs: list[Run]) -> Run:
    """Choose among results that match: the one that the slot last selected, else the newest."""
    by_id = {run.id: run for run in runs}
    if len(runs) > 1:
        for slot in history.past(key):
            for chosen in (slot.eval_run, *slot.judgments.values()):
                if chosen in by_id:
                    return by_id[chosen]
    return runs[-1]
