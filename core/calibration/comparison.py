"""From finished trials to each criterion's agreement."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from openeval.core.benchmark.definition import Definition
from openeval.core.calibration.agreement import Agreement, Verdict, agreement
from openeval.core.calibration.trials import Question, Trial, declared
from openeval.core.judging.judgment import CriterionScore, Judgment

_UNAVAILABLE = CriterionScore(None, "There is no recording, so no judge is asked.")
_NOT_SCORED = CriterionScore(None, "The judgment has no such score.")


@dataclass(frozen=True)
class TrialResult:
    """A trial's labels and judgments."""

    trial: Trial
    labels: Mapping[str, CriterionScore]
    judgments: Sequence[Judgment]
    problem: str | None = None
    """Why a judgment is missing."""


def compare(
    outcomes: Iterable[TrialResult], question: Question, definition: Definition
) -> list[Agreement]:
    """Give a row for each criterion of each judge. A shared judge pools its evals."""
    by_judge: dict[str, list[TrialResult]] = {}
    for outcome in outcomes:
        by_judge.setdefault(_title(outcome.trial, definition), []).append(outcome)
    rows = []
    for judge, own in by_judge.items():
        criteria = declared(own[0].trial.ref) or dict.fromkeys(
            criterion
            for each in own
            for judgment in each.judgments
            for criterion in judgment.scores
        )
        for criterion in criteria:
            verdicts = [
                _verdict(each, criterion, label)
                for each in own
                if (label := each.labels.get(question.counterpart(criterion)))
            ]
            if verdicts:
                rows.append(agreement(criterion, judge, verdicts, question.threshold))
    return rows


def _title(trial: Trial, definition: Definition) -> str:
    home = next(name for name in trial.eval.lineage if trial.ref in definition.folders[name].judges)
    return f"{home}/{trial.ref.kind}" if home else trial.ref.kind


def _verdict(outcome: TrialResult, criterion: str, label: CriterionScore) -> Verdict:
    subject = outcome.trial.subject
    scores = [judgment.scores.get(criterion, _NOT_SCORED) for judgment in outcome.judgments]
    if not subject.run.has_evidence:
        scores = [_UNAVAILABLE]
    return Verdict(
        subject.name,
        subject.place,
        label.value,
        label.reason,
        [score.value for score in scores],
        [score.reason for score in scores] or [outcome.problem or ""],
    )
