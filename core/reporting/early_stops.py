"""Early checks and what they saved, as people read them."""

from dataclasses import dataclass

from openeval.core.judging.checks import Check
from openeval.core.models.cost import Cost, dollars
from openeval.core.text import count


@dataclass(frozen=True)
class RunSize:
    """What a run took, or several on average. A step is a reply of the model. None is unknown."""

    steps: float | None
    elapsed_ms: float | None
    cost_usd: float | None


@dataclass(frozen=True, kw_only=True)
class Saving:
    """What a run that was stopped early took, beside its limits and the runs that finished."""

    eval_run: str
    stopped: RunSize
    timeout_s: float | None
    max_cost_usd: float | None
    checks: int
    checks_cost: Cost
    finished_runs: int
    finished: RunSize | None
    """The mean of finished runs of the same model and inputs, if there are any."""

    def __str__(self) -> str:
        run, finished = self.stopped, self.finished
        most = f" of at most {self.timeout_s:,g} s" if self.timeout_s else ""
        said = f"Stopped early after {_extent(run)}{most}. The run cost {_cost(run)}"
        said += f" of at most {dollars(self.max_cost_usd)}" if self.max_cost_usd else ""
        if self.checks:
            said += f", and its {count(self.checks, 'check')} {self.checks_cost}"
        if finished is None:
            return f"{said}. No run like it has finished, so the saving is not known."
        several = self.finished_runs > 1
        others = f"On average, {self.finished_runs} finished runs" if several else "A finished run"
        said += f". {others} took {_extent(finished)}, and cost {_cost(finished)} before judging"
        checks_usd = self.checks_cost.usd
        if not finished.cost_usd or run.cost_usd is None or checks_usd is None or not self.checks:
            return f"{said}."
        saved = finished.cost_usd - run.cost_usd - checks_usd
        if saved > 0:
            return f"{said}: about {dollars(saved)} saved."
        return f"{said}: no more than this run and its checks."


def check_line(number: int, check: Check) -> str:
    """Say in a line when a check looked, what it found and what it cost."""
    at = f" after step {check.steps}" if check.steps else ""
    facts = [f"Check {number}{at}: {check.verdict}"]
    if check.checkpoint:
        cost = "cost unknown" if check.cost_usd is None else dollars(check.cost_usd)
        facts += [cost, f"checkpoint {check.checkpoint[:12]}"]
    return ", ".join(facts)


def _extent(size: RunSize) -> str:
    steps = size.steps and f"{round(size.steps, 1):,g} step{'s' * (size.steps != 1)}"
    seconds = None if size.elapsed_ms is None else f"{size.elapsed_ms / 1000:,.1f} s"
    return " and ".join(each for each in (steps, seconds) if each) or "an unknown time"


def _cost(size: RunSize) -> str:
    return "an unknown amount" if size.cost_usd is None else dollars(size.cost_usd)
