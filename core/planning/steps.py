"""The units of a plan."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from openeval.core.benchmark.definition import JudgeRef
from openeval.core.benchmark.early_stop import EarlyStop
from openeval.core.events.payloads import EvalRun, EvalRunState, JudgeRun
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.models.wallet import JUDGES

PlannedAction = Literal["candidate", "judge", "reuse", "failed", "deferred"]
Action = Literal[PlannedAction, "waiting"]
"""`waiting` is work that a provider's batch holds. Counts list it only where there is some."""


@dataclass(frozen=True)
class WorkItem:
    """A recording or a judgment that a slot lacks, what is done about it, and why."""

    eval: str
    model: str
    repetition: int
    action: Action
    reason: str
    judge: str | None = None
    """None for a candidate's item, which includes the judging that follows it."""
    eval_run: str | None = None
    estimate_usd: float | None = 0
    ended: EvalRunState | Literal["unscored", "undecided"] | None = None
    """Once done, if not in the usual way: the eval run's state, or what became of its judgment.

    That is `unscored` with no scores, and `undecided` with a null for a run that was stopped early.
    """

    @property
    def slot(self) -> SlotKey:
        """The slot that the work is for."""
        return SlotKey(self.eval, self.model, self.repetition)

    @property
    def is_due(self) -> bool:
        """Whether carrying out the plan runs a job for it."""
        return self.action in ("candidate", "judge")


class CallKind(NamedTuple):
    """One kind of call that may cost money: a model in a role."""

    role: Literal["candidate", "judge"]
    model: str
    websearch: bool = False
    may_stop: bool = False
    """Early checks may end it, so its cost says nothing of a run that has none."""
    was_cut_off: bool = False
    """Every earlier run like it was cut off, so its estimate is only a lower bound."""

    @property
    def plain(self) -> "CallKind":
        """The kind that its past costs are listed under."""
        return CallKind(self.role, self.model, self.websearch)

    @property
    def payer(self) -> str:
        """The name that its cost is listed under."""
        return JUDGES if self.role == "judge" else self.model


class Step(NamedTuple):
    """A work item, with what doing it takes."""

    item: WorkItem
    judges: Mapping[str, JudgeRef] = {}
    """The item's own judge, or for a candidate those that will grade its recording."""
    size: int = 0
    """Of the recording or the prompt."""
    selected: str | None = None
    """The result that it replaces. If a person selects another meanwhile, theirs stays."""
    is_retry: bool = False
    early_stop: EarlyStop | None = None
    checks_usd: float = 0
    """The part of its estimate that is for early checks."""
    was_cut_off: bool = False
    """Whether every earlier run like a candidate's was cut off."""

    @property
    def calls(self) -> list[CallKind]:
        """The calls that it is sure to lead to, in order. A code judgment has none."""
        if self.item.judge:
            return self.judge_calls
        may_stop = self.early_stop is not None
        own = CallKind("candidate", self.item.model, False, may_stop, self.was_cut_off)
        return [own] if may_stop else [own, *self.judge_calls]

    @property
    def judge_calls(self) -> list[CallKind]:
        """A call for each of its judges that has a model."""
        return [CallKind("judge", j.model, j.websearch) for j in self.judges.values() if j.model]

    def judging(self, run: EvalRun) -> Iterator["Step"]:
        """Yield the steps that follow once a candidate's step has recorded `run`."""
        usd = self.item.estimate_usd and self.item.estimate_usd - self.checks_usd
        for name, judge in self.judges.items():
            if judge.only_tags or not run.stopped_early:  # The others judged it in their checks.
                item = WorkItem(*run.slot, "judge", "newly recorded", name, run.id, usd)
                yield Step(item, {name: judge}, run.size)


class Part(NamedTuple):
    """The plan for a few evals."""

    steps: Sequence[Step]
    changes: Sequence[tuple[SlotKey, Slot]] = ()
    """The slots that adopting the definition changes, as they then stand."""
    current: int = 0
    """How many results stay selected, and so need no step."""
    copies: Sequence[EvalRun | JudgeRun] = ()
    """The results of renamed evals that `changes` select, which the store does not have yet."""
    overridden: Sequence[str] = ()
    """The eval runs with overrides that lose their slots."""
