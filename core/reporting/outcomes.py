"""One slot's scores, criterion by criterion, exactly as the scorecard counts them."""

from collections.abc import Collection
from dataclasses import dataclass, field

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.events.slots import IMPORTED, SlotKey
from openeval.core.recording.citations import Citation
from openeval.core.reporting.views import EvalRunView
from openeval.core.scoring.aggregate import Component, EvalScores

UNKNOWN_CRITERIA = CriterionDefinition("", "Criteria not yet known")
"""Stands for those of a judge that declares none and has not answered."""


@dataclass(frozen=True)
class CountedScore:
    criterion: CriterionDefinition
    value: float | None
    """None is unresolved, never 0."""
    reason: str = ""
    evidence: list[Citation] = field(default_factory=list)
    judge: str | None = None
    judge_run: str | None = None
    overridden_by: str | None = None


@dataclass(frozen=True)
class Outcome:
    eval: str
    group: str
    model: str
    repetition: int
    run: EvalRunView | None
    scores: list[CountedScore]
    """Never empty."""


def outcome(
    key: SlotKey, of: EvalScores, run: EvalRunView | None, undeclared: Collection[str]
) -> Outcome:
    """`undeclared` names the eval's judges that declare no criteria."""
    scores = [_counted(component, run) for component in of.cells[key.model].components]
    answered = {each.judge for each in run.judgments if each.selected} if run else set()
    looks_whole = all(each.value is not None for each in scores)
    if not scores or (looks_whole and not answered.issuperset(undeclared)):
        scores.append(CountedScore(UNKNOWN_CRITERIA, None, _why_unresolved(run)))
    return Outcome(key.eval, of.group, key.model, key.repetition, run, scores)


def _counted(component: Component, run: EvalRunView | None) -> CountedScore:
    criterion = component.criterion
    for override in run.overrides if run else ():
        if override.in_force and override.criterion == criterion.id:
            reason = override.reason or ""
            return CountedScore(criterion, override.value, reason, overridden_by=override.actor)
    for each in run.judgments if run else ():
        counts = each.selected and (each.judge == IMPORTED) == component.imported
        if counts and (score := each.scores.get(criterion.id)):
            reason = score.reason or (_why_unresolved(run) if score.value is None else "")
            return CountedScore(criterion, score.value, reason, score.evidence, each.judge, each.id)
    return CountedScore(criterion, None, _why_unresolved(run))


def _why_unresolved(run: EvalRunView | None) -> str:
    if run is None:
        return "Not run yet."
    newest = {each.judge: each for each in run.judgments}
    errors = [f"{each.judge} failed: {each.error}" for each in newest.values() if each.error]
    return "\n".join(errors) or run.error or "No judge has scored this."
