"""Whether today's judge agrees with people more often than an earlier one, on the same labels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.calibration.labels import cell_of
from openeval.core.scoring.aggregate import EvalScores
from openeval.core.scoring.statistics.intervals import FEWEST_EVALS, Interval
from openeval.core.scoring.statistics.paired import compare_models

Finding = Literal["better", "worse", "unclear"]
_AGREES = CriterionDefinition("agrees", "agrees")


class PairedVerdict(NamedTuple):
    """Whether each judge agreed with one label. None is a judge that gave no verdict."""

    eval: str
    then: bool | None
    now: bool | None


@dataclass(frozen=True, kw_only=True)
class Improvement:
    """A paired test of today's judge against that of an earlier position."""

    position: int
    labels: int
    evals: int
    mended: int
    broken: int
    """The labels that only today's judge agrees with, and those that only the earlier one did."""
    one_sided: int
    """The labels on which only one gave a verdict. The interval allows the other any."""
    difference: float | None
    """Today's agreement less the earlier, in points, with every eval weighing the same."""
    interval: Interval | None
    p_value: float | None
    finding: Finding
    verdict: str


def improvement(verdicts: Iterable[PairedVerdict], position: int) -> Improvement:
    """Test the change in agreement. An eval's labels move together, so each eval counts once."""
    paired = [each for each in verdicts if (each.then, each.now) != (None, None)]
    by_eval: dict[str, list[PairedVerdict]] = {}
    for each in paired:
        by_eval.setdefault(each.eval, []).append(each)
    evals = []
    for name, own in by_eval.items():
        sides = {"then": [each.then for each in own], "now": [each.now for each in own]}
        cells = {s: cell_of([_AGREES], [{_AGREES.id: v} for v in sides[s]]) for s in sides}
        evals.append(EvalScores(name, "", (_AGREES,), cells))
    test = compare_models(evals, "now", "then") if evals else None
    finding: Finding = "unclear"
    if not test or not test.interval:
        verdict = f"The labels cannot tell the two judges apart: it takes {FEWEST_EVALS} evals."
    elif not test.better:
        verdict = (
            "The labels cannot tell the two judges apart: the change in agreement may be anything "
            f"from {test.interval} points."
        )
    else:
        finding = "better" if test.leads else "worse"
        verdict = (
            f"Today's judge is {finding} on these labels: its agreement has changed by "
            f"{test.interval} points, with 95% confidence."
        )
    return Improvement(
        position=position,
        labels=len(paired),
        evals=len(evals),
        mended=sum((each.then, each.now) == (False, True) for each in paired),
        broken=sum((each.then, each.now) == (True, False) for each in paired),
        one_sided=sum(None in (each.then, each.now) for each in paired),
        difference=test.difference if test else None,
        interval=test.interval if test else None,
        p_value=test.p_value if test else None,
        finding=finding,
        verdict=verdict,
    )
