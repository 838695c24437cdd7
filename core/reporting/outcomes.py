"""One slot's scores, criterion by criterion, exactly as the scorecard counts them."""

from dataclasses import dataclass, field

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.events.scores import Score
from openeval.core.events.slots import SlotKey
from openeval.core.recording.citations import Citation
from openeval.core.reporting.views import EvalRunView
from openeval.core.scoring.aggregate import EvalScores
from openeval.core.scoring.effective import CountingRule

UNKNOWN_CRITERIA = CriterionDefinition("", "Criteria not yet known")
"""Stands for those of a judge that declares none and has not answered."""


@dataclass(frozen=True)
class CountedScore:
    """The score that counts for one criterion of a slot, with its reason and who gave it."""

    criterion: CriterionDefinition
    value: Score
    """None is unresolved, never 0."""
    reason: str = ""
    evidence: list[Citation] = field(default_factory=list)
    judge: str | None = None
    judge_run: str | None = None
    overridden_by: str | None = None


@dataclass(frozen=True)
class Outcome:
    """One slot with its scores. `run` is None until it is recorded."""

    eval: str
    group: str
    model: str
    repetition: int
    run: EvalRunView | None
    scores: list[CountedScore]
    """Never empty."""
    criteria_known: bool = True
    """False while the eval is wholly unresolved for this model, whatever `scores` holds."""


def outcome(key: SlotKey, of: EvalScores, run: EvalRunView | None, rule: CountingRule) -> Outcome:
    """Return a slot's score for each criterion of `of`, with its reason."""
    scores = [_counted(criterion, run) for criterion in of.criteria]
    answered = {each.judge for each in run.judgments if each.selected} if run else set()
    looks_whole = all(each.value is not None for each in scores)
    if not scores or (looks_whole and not answered.issuperset(rule.undeclared)):
        scores.append(CountedScore(UNKNOWN_CRITERIA, None, _why_unresolved(run)))
    known = not of.cells[key.model].unscored
    return Outcome(key.eval, of.group, key.model, key.repetition, run, scores, known)


def _counted(criterion: CriterionDefinition, run: EvalRunView | None) -> CountedScore:
    value = run.scores.get(criterion.id) if run else None
    if run and run.overrides and (override := run.override_of(criterion.id)):
        return CountedScore(criterion, value, override.reason or "", overridden_by=override.actor)
    if run and (judgment := run.judgment_of(criterion.id)):
        score = judgment.scores[criterion.id]
        reason = score.reason or (_why_unresolved(run) if value is None else "")
        return CountedScore(criterion, value, reason, score.evidence, judgment.judge, judgment.id)
    return CountedScore(criterion, None, _why_unresolved(run))


def _why_unresolved(run: EvalRunView | None) -> str:
    if run is None:
        return "Not run yet."
    newest = {each.judge: each for each in run.judgments}
    errors = [f"{each.judge} failed: {each.error}" for each in newest.values() if each.error]
    return "\n".join(errors) or run.error or "No judge has scored this."
