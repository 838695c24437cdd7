"""From finished trials to each criterion's agreement with its labels."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import fsum
from typing import Literal, NamedTuple

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.evals import Eval
from openeval.core.benchmark.own_criteria import row_name, whole_judge
from openeval.core.calibration.kappa import Confusion, Kappa, cohen_kappa
from openeval.core.calibration.trials import Question, Trial
from openeval.core.events.scores import NOT_APPLICABLE, Score, number_of
from openeval.core.judging.judgment import CriterionScore, Judgment
from openeval.core.packed import Packer

_Passes = bool | Literal["n/a"] | None


@dataclass(frozen=True)
class Verdict:
    """What a judge made of one labelled recording."""

    recording: str
    """A control's id, or an eval run's."""
    place: str
    """A control's file and line, or an eval run's slot."""
    label: Score
    """None says that the right answer is unresolved."""
    label_reason: str
    values: list[Score]
    """One for each completed judgment. The first counts; the others show flips."""
    reasons: list[str]
    """The judge's, one for each value. With no value, why there is none."""


@dataclass(frozen=True)
class Agreement:
    """How one judge's scores of one criterion compare with the labels."""

    criterion: str
    judge: str
    labelled: int
    compared: int
    """The labelled recordings, less those with no verdict."""
    agreed: int
    agreement: float | None
    """The percentage of those compared."""
    kappa: Kappa | None
    confusion: Confusion
    mean_error: float | None
    """The mean distance between score and label, which shows what a threshold hides."""
    repeated: int
    """The recordings that were scored more than once."""
    flip_rate: float | None
    """The percentage of those whose verdict changed."""
    false_passes: list[Verdict]
    false_fails: list[Verdict]
    no_verdict: list[Verdict]
    flips: list[Verdict]
    falsely_skipped: list[Verdict]
    """Those that the judge scored as n/a, against the label."""

    @property
    def least_agreement(self) -> float:
        """The percentage if every missing verdict were wrong."""
        return 100 * self.agreed / self.labelled


def agreement(
    criterion: str,
    judge: str,
    verdicts: Sequence[Verdict],
    threshold: float,
    is_penalty: bool = False,
) -> Agreement:
    """Compare verdicts with labels. A score passes from `threshold`; a missing one counts apart.

    A penalty fails from there instead. An n/a agrees only with an n/a, and is not in kappa.
    """

    def passes(value: Score) -> _Passes:
        return (value >= threshold) != is_penalty if isinstance(value, int | float) else value

    compared: list[tuple[_Passes, _Passes, Verdict]] = []
    no_verdict = []
    for each in verdicts:
        if each.values and (each.values[0] is not None or each.label is None):
            compared.append((passes(each.label), passes(each.values[0]), each))
        else:
            no_verdict.append(each)
    cells = Counter((label, judged) for label, judged, _ in compared)
    confusion = Confusion(
        cells[True, True], cells[True, False], cells[False, True], cells[False, False]
    )
    agreed = sum(label == judged for label, judged, _ in compared)
    errors = [
        abs(right - value)
        for _, _, each in compared
        if (right := number_of(each.label)) is not None
        and (value := number_of(each.values[0])) is not None
    ]
    repeated = [each for each in verdicts if len(each.values) - each.values.count(None) > 1]
    flips = [each for each in repeated if len(set(map(passes, each.values)) - {None}) > 1]
    return Agreement(
        criterion=criterion,
        judge=judge,
        labelled=len(verdicts),
        compared=len(compared),
        agreed=agreed,
        agreement=100 * agreed / len(compared) if compared else None,
        kappa=cohen_kappa(confusion),
        confusion=confusion,
        mean_error=fsum(errors) / len(errors) if errors else None,
        repeated=len(repeated),
        flip_rate=100 * len(flips) / len(repeated) if repeated else None,
        false_passes=[
            each for label, judged, each in compared if judged is True and label is not True
        ],
        false_fails=[
            each for label, judged, each in compared if judged is False and label is not False
        ],
        no_verdict=no_verdict,
        flips=flips,
        falsely_skipped=[
            each for label, judged, each in compared if label != judged == NOT_APPLICABLE
        ],
    )


_UNAVAILABLE = (None, "There is no recording, so no judge is asked.")
_NOT_SCORED = (None, "The judgment has no such score.")


@dataclass(frozen=True)
class TrialResult:
    """A trial's labels and judgments."""

    trial: Trial
    labels: Mapping[str, CriterionScore]
    judgments: Sequence[Judgment]
    problem: str | None = None
    """Why a judgment is missing."""


class _Graded(NamedTuple):
    """What is compared of one `TrialResult`. It leaves out the eval, which may be large."""

    eval: str
    subject: str
    place: str
    declared: Sequence[CriterionDefinition] | None
    own: Sequence[CriterionDefinition]
    """The judge's share of the case's criteria."""
    labels: Mapping[str, CriterionScore]
    scores: Sequence[Mapping[str, tuple[Score, str]]] | None
    """Each judgment's values and reasons. None where there is no recording."""
    problem: str | None


def compare(
    outcomes: Iterable[TrialResult], question: Question, definition: Definition
) -> list[Agreement]:
    """Give a row for each criterion of each judge. A shared judge pools its evals."""
    by_judge = defaultdict[str, Packer[_Graded]](Packer)
    scored = defaultdict[str, dict[str, None]](dict)
    for outcome in outcomes:
        title = judge_title(definition, outcome.trial.eval, outcome.trial.judge)
        by_judge[title].extend([_graded(outcome)])
        scored[title] |= dict.fromkeys(_shared_scores(outcome))
    rows = []
    for judge, own in by_judge.items():
        verdicts: dict[tuple[str, bool], list[Verdict]] = {}
        undeclared = list(map(CriterionDefinition.undeclared, scored[judge]))
        for each in own:
            for criterion in (*(each.declared or undeclared), *each.own):
                name = row_name(each.eval, criterion)
                found = verdicts.setdefault((name, criterion.weight < 0), [])
                if label := each.labels.get(question.counterpart(criterion.id)):
                    found.append(_verdict(each, criterion.id, label))
        rows += [
            agreement(name, judge, found, question.threshold, is_penalty)
            for (name, is_penalty), found in verdicts.items()
            if found
        ]
    return rows


def _shared_scores(outcome: TrialResult) -> Iterator[str]:
    own = {each.id for each in outcome.trial.eval.own_criteria}
    return (name for judgment in outcome.judgments for name in judgment.scores if name not in own)


def _graded(outcome: TrialResult) -> _Graded:
    subject, ref = outcome.trial.subject, outcome.trial.ref
    scores = [
        {name: (score.value, score.reason) for name, score in judgment.scores.items()}
        for judgment in outcome.judgments
    ]
    return _Graded(
        outcome.trial.eval.id,
        subject.name,
        subject.place,
        ref.criteria,
        [each for each in ref.offered if any(each.id in given for given in scores)],
        outcome.labels,
        scores if subject.run.has_evidence else None,
        outcome.problem,
    )


def judge_title(definition: Definition, of: Eval, judge: str) -> str:
    """Return a judge's kind, after the folder that it is in."""
    kind, spec = of.judges[judge].kind, of.judges[judge].spec
    judges = ((name, each) for name in of.lineage for each in definition.folders[name].judges)
    home = next(name for name, each in judges if (each.kind, each.spec) == (kind, spec))
    return f"{home}/{whole_judge(kind)}" if home else kind


def _verdict(graded: _Graded, criterion: str, label: CriterionScore) -> Verdict:
    scores = [each.get(criterion, _NOT_SCORED) for each in graded.scores or ()]
    if graded.scores is None:
        scores = [_UNAVAILABLE]
    return Verdict(
        graded.subject,
        graded.place,
        label.value,
        label.reason,
        [value for value, _ in scores],
        [reason for _, reason in scores] or [graded.problem or ""],
    )
