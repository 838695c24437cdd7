"""Which judge is tried on which recording, and where each label comes from."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from openeval.core.benchmark.definition import JudgeRef
from openeval.core.benchmark.evals import Eval
from openeval.core.benchmark.own_criteria import whole_judge
from openeval.core.errors import InputError
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import IMPORTED
from openeval.core.judging.judgment import CriterionScore
from openeval.core.planning.matching import Matcher

CONTROLS, OVERRIDES = "controls", "overrides"
PEOPLE = "labels"
LABELS = (CONTROLS, PEOPLE, OVERRIDES, IMPORTED)
"""The references that need no judging. Any other is a judge's name, or a model."""


@dataclass(frozen=True)
class Question:
    """What a calibration asks: which judges, against which labels, how often."""

    against: str = CONTROLS
    judges: Collection[str] = ()
    """If any, only these are tried."""
    pairs: Mapping[str, str] = field(default_factory=dict)
    """Our criterion → the reference's, where their ids differ."""
    repeats: int = 1
    threshold: float = 0.5

    def __post_init__(self) -> None:
        if self.repeats < 1:
            raise InputError("--repeats is a whole number, from 1.")
        if not 0 < self.threshold <= 1:
            raise InputError("--threshold is the least score that passes: above 0, and up to 1.")

    def counterpart(self, criterion: str) -> str:
        """Return the reference's name for one of our criteria."""
        return self.pairs.get(criterion, criterion)


@dataclass(frozen=True)
class Subject:
    """A recording to judge: a control, or an eval run."""

    name: str
    place: str
    eval: Eval
    run: EvalRun
    labels: Mapping[str, CriterionScore] = field(default_factory=dict)
    selected: Collection[str] = ()
    """The judge runs that its score rests on."""


@dataclass(frozen=True)
class Trial:
    """One judge on one recording, so many times."""

    subject: Subject
    eval: Eval
    judge: str
    times: int
    reference: "Trial | None" = None
    """The trial whose judgment gives the labels, if the subject has none of its own."""

    @property
    def ref(self) -> JudgeRef:
        """The judge that is tried."""
        return self.eval.judges[self.judge]

    @property
    def key(self) -> tuple[str, str, str]:
        """What is equal for trials that can share their judgments."""
        return self.subject.run.id, self.judge, self.ref.spec

    def matching(self, history: Sequence[JudgeRun], matcher: Matcher) -> list[JudgeRun]:
        """Return the judgments that serve it: the selected one if current, then the newest."""
        done = (run for run in history if run.state == "completed")
        same = matcher.current_judgments(done, self.eval, self.judge)
        selected = [run for run in same if run.id in self.subject.selected][:1]
        others = [run for run in same if run not in selected]
        return selected + others[max(len(others) - self.times + len(selected), 0) :]


def trials_of(
    subject: Subject, question: Question, by_other_model: Callable[[Eval, str], Eval] | None
) -> Iterator[Trial]:
    """Yield a trial for each judge that may score something which the reference scores too."""
    judges = subject.eval.judges
    for name, judge in judges.items():
        if question.judges and {name, whole_judge(name)}.isdisjoint(question.judges):
            continue
        if judge.only_tags and not judge.offered:
            continue
        reference = None
        offered: Collection[str] | None = subject.labels
        if by_other_model:
            if judge.model in (None, question.against):
                continue
            reference, offered = Trial(subject, by_other_model(subject.eval, name), name, 1), None
        elif question.against not in LABELS:
            if question.against not in judges or question.against == name:
                continue
            reference = Trial(subject, subject.eval, question.against, 1)
            offered = declared(reference.ref)
        ours = declared(judge)
        if ours is None and offered is not None:
            # It may score anything that no other judge has claimed.
            others = (each for other in judges.values() for each in declared(other) or ())
            ours = {*offered, *question.pairs}.difference(others)
        if ours is None or offered is None or any(question.counterpart(c) in offered for c in ours):
            yield Trial(subject, subject.eval, name, question.repeats, reference)


def declared(judge: JudgeRef) -> Collection[str] | None:
    """List the ids that a judge declares, or return None if it declares none."""
    return None if judge.criteria is None else [each.id for each in judge.scorable]
