"""pass@k and pass^k: the chance that any, or all, of k repetitions earn a criterion in full.

A penalty passes in a repetition that avoids it wholly, and costs its points unless it passes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import comb, fsum

from openeval.core.scoring.aggregate import Cell
from openeval.core.scoring.weighting import Component

_EVERY_K_UP_TO = 10


@dataclass(frozen=True)
class PassRate:
    """pass@k and pass^k in percent, weighted and averaged as scores are."""

    k: int
    pass_at_k: float
    pass_hat_k: float


def pass_rates(cells: Mapping[Cell, int]) -> list[PassRate]:
    """Return the rates of resolved cells, for each k up to the repetitions that every eval has."""
    # By the repetitions in which a criterion applies and passes, the shares that such ones have.
    points = defaultdict[tuple[int, int], list[float]](list)
    penalties, most = 0.0, 0
    for each, share in _shares(cells):
        repetitions = each.expected + each.not_applicable
        most = min(most or repetitions, repetitions)
        if each.expected:
            passed = each.passed if share >= 0 else each.scored - each.passed - each.partial
            points[each.expected, passed].append(abs(share))
            penalties += min(share, 0)
    size, shares = sum(cells.values()), {key: fsum(each) for key, each in points.items()}

    def rate(k: int) -> PassRate:
        some, every = [penalties], [penalties]
        for (n, passed), share in shares.items():
            drawn = min(k, n)  # An optional criterion may apply in fewer than k.
            some.append((1 - comb(n - passed, drawn) / comb(n, drawn)) * share)
            every.append(comb(passed, drawn) / comb(n, drawn) * share)
        return PassRate(k, *(min(max(100 * fsum(each) / size, 0), 100) for each in (some, every)))

    return [rate(k) for k in (*range(1, min(most, _EVERY_K_UP_TO + 1)), most)]


def _shares(cells: Mapping[Cell, int]) -> Iterator[tuple[Component, float]]:
    """Yield components, each with its weight over its eval's positive ones, times its evals."""
    alike = defaultdict[tuple[float, int], list[Component]](list)
    for cell, evals in cells.items():
        alike[cell.positive_weight, evals] += cell.components
    for (total, evals), components in alike.items():
        for each, times in Counter(components).items():
            yield each, each.criterion.weight * evals * times / total
