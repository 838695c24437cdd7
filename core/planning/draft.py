"""One part of a plan while it is being worked out."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from openeval.core.codec import Address
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.planning.history import History, Rejudged
from openeval.core.planning.matching import Matcher
from openeval.core.planning.renames import Renames
from openeval.core.planning.scope import Scope
from openeval.core.planning.steps import Step

HELD = "a revert set the files aside; write its version back with `openeval checkout`, or edit them"


@dataclass
class Draft:
    """Some slots, what they are planned against, and the steps found for them so far."""

    matcher: Matcher
    history: History
    scope: Scope
    held: Collection[Address]
    renames: Renames
    rejudged: Rejudged
    slots: dict[SlotKey, Slot]
    steps: list[Step] = field(default_factory=list)
    current: int = 0
    copies: list[EvalRun | JudgeRun] = field(default_factory=list)
    eval_runs: dict[str, EvalRun] = field(default_factory=dict)
    fresh: dict[tuple[str, str], list[JudgeRun]] = field(default_factory=dict)
    """By eval run and judge, the judgments that forced work need not make again."""

    def load(self, ids: Iterable[str | None]) -> None:
        """Add eval runs to `eval_runs`, in one query."""
        known = self.eval_runs
        known |= self.history.eval_runs([each for each in ids if each and each not in known])

    def load_fresh(self, eval_runs: Iterable[str | None]) -> None:
        """Add the judgments of eval runs to `fresh`, in one query."""
        for run in self.rejudged(filter(None, eval_runs)):
            if run.state == "completed":
                self.fresh.setdefault((run.eval_run, run.judge), []).append(run)
