"""The mean that people would give all items, from a judge's scores and a random few of theirs.

It is PPI++ (Angelopoulos, Duchi and Zrnic, 2023), padded with four half-weight items. Without them
a sample in which the judge made no mistake would claim almost no error.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, sqrt
from typing import NamedTuple

from openeval.core.scoring.statistics.intervals import NORMAL_CRITICAL_VALUE, wilson

_PADDING = ((0, 0), (0, 1), (1, 0), (1, 1))


class Ends(NamedTuple):
    """A 95% interval, from 0 to 1."""

    lower: float
    upper: float


@dataclass(frozen=True)
class CorrectedMean:
    """An estimate of people's mean, from 0 to 1."""

    estimate: float
    reliance: float
    """How far the judge's scores were used, from 0 to 1. The paper calls it λ."""
    these_items: Ends
    other_items: Ends
    """For other items like these, so it keeps a width when every item is labelled."""


@dataclass(frozen=True)
class Corrected:
    """The percentage that people would give a model on these evals, with its 95% interval."""

    estimate: float | None
    """None while a drawn slot has no recording. The interval then allows it any score."""
    lower: float
    upper: float
    labels: int
    """How many labelled evals it rests on."""
    lower_on_other_evals: float
    upper_on_other_evals: float
    """The interval for other evals like these, which is what a judge's score has."""
    rubric_edited: bool = False
    """Whether a judge was written or edited after the labels were seen."""


def corrected_mean(
    pairs: Sequence[tuple[float, float]], judge_mean: float, population: float
) -> CorrectedMean:
    """Estimate people's mean from a uniform sample of (label, judge's score) pairs."""
    n = len(pairs)
    padded = [(y, f, 1.0) for y, f in pairs] + [(y, f, 0.5) for y, f in _PADDING]
    mid_y = fsum(y * weight for y, _, weight in padded) / (n + 2)
    mid_f = fsum(f * weight for _, f, weight in padded) / (n + 2)
    var_y = fsum((y - mid_y) ** 2 * weight for y, _, weight in padded) / (n + 2)
    var_f = fsum((f - mid_f) ** 2 * weight for _, f, weight in padded) / (n + 2)
    covariance = fsum((y - mid_y) * (f - mid_f) * weight for y, f, weight in padded) / (n + 2)
    reliance = _within_unit(covariance / var_f)
    mean_y, mean_f = (fsum(side) / n for side in zip(*pairs, strict=True))
    estimate = _within_unit(mean_y + reliance * (judge_mean - mean_f))
    residual = var_y - 2 * reliance * covariance + reliance**2 * var_f
    variance = residual * (n + 2) / n**2 * (1 - n / population)
    these, others = (_ends(estimate, v, n) for v in (variance, variance + var_y / population))
    return CorrectedMean(estimate, reliance, these, others)


def _ends(estimate: float, variance: float, n: int) -> Ends:
    """Return Wilson's interval, which allows for skew, and on each side at least the normal one."""
    share = (n * estimate + 1) / (n + 2)
    lower, upper = wilson(estimate, variance / (share * (1 - share)))
    reach = NORMAL_CRITICAL_VALUE * sqrt(variance)
    lower, upper = min(lower, estimate - reach), max(upper, estimate + reach)
    return Ends(_within_unit(lower), _within_unit(upper))


def _within_unit(value: float) -> float:
    return min(max(value, 0.0), 1.0)
