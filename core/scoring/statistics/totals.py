"""A model's score, with the statistics that only a resolved score has."""

from collections import Counter
from dataclasses import dataclass, field

from openeval.core.codec import restore
from openeval.core.scoring.aggregate import Bounds, Cell, ModelScore, total_of
from openeval.core.scoring.statistics.corrected import Corrected
from openeval.core.scoring.statistics.intervals import FEWEST_EVALS, EvalMean, Interval
from openeval.core.scoring.statistics.pass_rates import PassRate, pass_rates


@dataclass(frozen=True)
class ModelTotal(ModelScore):
    """A model's score, with its 95% interval and pass rates."""

    interval: Interval | None = None
    """None while the score is unresolved, or rests on too few evals."""
    pass_rates: list[PassRate] = field(default_factory=list)
    """By rising k. Empty while the score is unresolved, and in the rows of a breakdown."""
    corrected: Corrected | None = None
    """What people would give, if that was asked for and a draw has been labelled."""


@dataclass(frozen=True)
class SliceTotal(ModelTotal):
    """A model's score over the runs that have one value of a key."""

    runs: int = 0
    """How many slots those are, recorded or not."""


def runs_of(score: ModelTotal) -> int:
    """Return how many slots a model has in a row of a breakdown by a key."""
    return score.runs if isinstance(score, SliceTotal) else 0


def model_total(
    model: str, cells: Counter[Cell], with_passes: bool = False, clip: bool = True
) -> ModelTotal:
    """Total a model's cells, with the statistics that they allow."""
    score = total_of(model, cells, clip)
    if score.percentage is None or (score.evals < FEWEST_EVALS and not with_passes):
        return restore(ModelTotal, vars(score))
    counted: dict[Cell, int] = cells
    if score.left_out:
        counted = {cell: count for cell, count in cells.items() if cell.standing != "left_out"}
    values = Counter[float]()
    for cell, count in counted.items():
        values[cell.lower] += count
    sample = EvalMean.of(values)
    return ModelTotal(
        **vars(score),
        interval=sample.score_interval(min(cell.floor for cell in counted)) if sample else None,
        pass_rates=pass_rates(counted) if with_passes else [],
    )


def percent(value: float) -> str:
    """Format a percentage, rounded as a score is."""
    return str(ModelScore("", value, Bounds()))


def corrected_text(score: Corrected | None) -> str:
    """Format a corrected score with its interval."""
    if score is None:
        return "-"
    ends = f"({score.lower:.1f} to {score.upper:.1f})"
    return ends if score.estimate is None else f"{percent(score.estimate)} {ends}"


def signed_points(change: Bounds) -> str:
    """Format a change: one figure if both bounds moved alike, else the lower's and the upper's."""
    lower, upper = (f"{x:+.1f}" if abs(x) > 1e-9 else "0.0" for x in (change.lower, change.upper))
    return lower if lower == upper else f"{lower} / {upper}"
