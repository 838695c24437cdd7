"""Two models, paired by eval, so that an eval's difficulty cancels out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from openeval.core.errors import InputError, suggestion
from openeval.core.scoring.aggregate import Cell, EvalScores, ModelScore, total
from openeval.core.scoring.statistics.intervals import FEWEST_EVALS, EvalMean, Interval, TTest
from openeval.core.scoring.weighting import highest_sample, lowest_sample, mean_percent


@dataclass(frozen=True)
class Span:
    """The least and the most that a figure can be."""

    lower: float
    upper: float


class Pair(NamedTuple):
    """One eval's two percentages."""

    eval: str
    first: float
    second: float


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """Two models, paired by eval. Differences are the first less the second, in points.

    Each eval counts as it scored, so the difference is that of the means before any clipping.
    """

    first: ModelScore
    second: ModelScore
    """Both on the paired evals alone."""
    paired: int
    difference: float | None
    """None while a paired eval is unresolved."""
    bounds: Span
    """Where the difference can still land."""
    interval: Interval | None
    """It allows for unresolved scores to fall either way. None with too few paired evals."""
    p_value: float | None
    t_test: TTest | None
    """The plain paired test, for reference. The verdict rests on `interval`."""
    better: str | None
    verdict: str
    wins: int
    losses: int
    ties: int
    differences: list[Pair]
    """The resolved evals on which the two differ, widest gap first."""
    unresolved: list[str]
    only_first: list[str]
    only_second: list[str]
    left_out: list[str]
    """The evals that both have, where no positive weight applies to one of them."""

    @property
    def leads(self) -> bool:
        """Whether the first model is shown to be the better."""
        return self.better == self.first.model


def compare_models(
    evals: Sequence[EvalScores], first: str, second: str, names: Mapping[str, str] = {}
) -> Comparison:
    """Compare two models on the evals that both have. The verdict uses their display `names`."""
    check_models(evals, first, second)
    paired, left_out = [], []
    for each in (each for each in evals if first in each.cells and second in each.cells):
        if "left_out" in (each.cells[first].standing, each.cells[second].standing):
            left_out.append(each.eval)
        else:
            paired.append(each)
    pairs = Counter((each.cells[first], each.cells[second]) for each in paired)
    worst, best = _extreme_gaps(pairs)
    unresolved, differences = [], []
    for each in paired:
        mine, theirs = each.cells[first].value, each.cells[second].value
        if mine is None or theirs is None:
            unresolved.append(each.eval)
        elif _gap(mine, theirs):
            differences.append(Pair(each.eval, 100 * mine, 100 * theirs))
    differences.sort(key=lambda pair: -abs(_gap(pair.first, pair.second)))
    wins = sum(pair.first > pair.second for pair in differences)

    # An eval that the sample missed is taken to differ as widely as any that it holds.
    widest = max(map(abs, worst | best), default=0) or 1
    low, high = EvalMean.of(worst), EvalMean.of(best)
    interval = better = None
    if low and high:
        limit = 1 - min(cell.floor for pair in pairs for cell in pair)
        lower = low.difference_interval(widest, limit).lower
        upper = high.difference_interval(widest, limit).upper
        interval = Interval(lower, upper, 100 * max(low.error, high.error))
        better = first if interval.lower > 0 else second if interval.upper < 0 else None
    bounds = Span(mean_percent(worst), mean_percent(best)) if paired else Span(-100, 100)
    scores = total(first, paired), total(second, paired)
    one, other = (names.get(model, model) for model in (first, second))
    if better:
        lead = bounds.lower if better == first else -bounds.upper
        winner, worse = (one, other) if better == first else (other, one)
        about = "at least " if unresolved else ""
        unit = "points before clipping" if any(each.unclipped for each in scores) else "points"
        verdict = f"{winner} is better than {worse} on these evals, by {about}{lead:.1f} {unit}."
    else:
        why = _why_not(len(paired), len(unresolved))
        verdict = f"The data cannot tell {one} and {other} apart: {why}."
    return Comparison(
        first=scores[0],
        second=scores[1],
        paired=len(paired),
        difference=bounds.lower if paired and not unresolved else None,
        bounds=bounds,
        interval=interval,
        p_value=low.p_value(widest) if low and not unresolved else None,
        t_test=low.t_test() if low and not unresolved else None,
        better=better,
        verdict=verdict,
        wins=wins,
        losses=len(differences) - wins,
        ties=len(paired) - len(unresolved) - len(differences),
        differences=differences,
        unresolved=unresolved,
        only_first=[e.eval for e in evals if first in e.cells and second not in e.cells],
        only_second=[e.eval for e in evals if second in e.cells and first not in e.cells],
        left_out=left_out,
    )


def _extreme_gaps(pairs: Counter[tuple[Cell, Cell]]) -> tuple[Counter[float], Counter[float]]:
    """Count the evals' differences if all that is unresolved goes against the first, and for it."""
    lows, highs = ([Counter[float](), Counter[float]()] for _ in range(2))
    for (a, b), n in pairs.items():
        may_leave = "may_leave" in (a.standing, b.standing)
        lows[may_leave][_gap(a.lower, b.upper)] += n
        highs[may_leave][_gap(a.upper, b.lower)] += n
    return lowest_sample(*lows), highest_sample(*highs)


def contest(
    evals: Sequence[EvalScores], ranking: Sequence[ModelScore], names: Mapping[str, str] = {}
) -> Comparison | None:
    """Compare the best model with the first rival that it does not beat, else with the runner-up.

    So it `leads` only if it beats every other. Fewer than two models give None.
    """
    closest = None
    for rival in (each for each in ranking[1:] if not each.is_left_out):
        comparison = compare_models(evals, ranking[0].model, rival.model, names)
        if not comparison.leads:
            return comparison
        closest = closest or comparison
    return closest


def check_models(evals: Sequence[EvalScores], first: str, second: str) -> None:
    """Raise `InputError` unless these are two models that have results."""
    known = set[str]().union(*(each.cells for each in evals))
    for model in (first, second):
        if model not in known:
            raise InputError(f"The model '{model}' has no results. {suggestion(model, known)}")
    if first == second:
        raise InputError(f"Both models are '{first}'. Name two different ones.")


@lru_cache(4096)
def _gap(first: float, second: float) -> float:
    """Subtract and round, so that the same credit summed in another order is still a tie."""
    return round(first - second, 12)


def _why_not(paired: int, unresolved: int) -> str:
    if not paired:
        return "they have no eval in common"
    if paired < FEWEST_EVALS:
        return f"an interval takes {FEWEST_EVALS} evals in common, and they have only {paired}"
    pending = f", allowing for {unresolved:,} unresolved of {paired:,} evals" if unresolved else ""
    return f"the 95% interval of the difference includes 0{pending}"
