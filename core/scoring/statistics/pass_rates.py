"""pass@k and pass^k: the chance that any, or all, of k repetitions earn a criterion in full."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from math import comb, fsum

from openeval.core.scoring.aggregate import Cell
from openeval.core.scoring.weighting import Component

_EVERY_K_UP_TO = 10


@dataclass(frozen=True)
class PassRate:
    """pass@k and pass^k in percent, averaged over criteria and then evals, as scores are."""

    k: int
    pass_at_k: float
    pass_hat_k: float


def pass_rates(cells: Mapping[Cell, int]) -> list[PassRate]:
    """Return the rates of resolved cells, for each k up to the repetitions that every eval has."""
    alike = defaultdict[tuple[int, int], list[Component]](list)
    for cell, evals in cells.items():
        alike[len(cell.components), evals] += cell.components
    counts = Counter[tuple[int, int, int]]()
    for (criteria, evals), components in alike.items():
        for each, times in Counter(components).items():
            counts[each.expected, each.passed, criteria] += evals * times
    most, size = min(n for n, _, _ in counts), sum(cells.values())

    def rate(k: int) -> PassRate:
        some, every = [], []
        for (n, passed, criteria), evals in counts.items():
            some.append((1 - comb(n - passed, k) / comb(n, k)) * evals / criteria)
            every.append(comb(passed, k) / comb(n, k) * evals / criteria)
        return PassRate(k, 100 * fsum(some) / size, 100 * fsum(every) / size)

    return [rate(k) for k in (*range(1, min(most, _EVERY_K_UP_TO + 1)), most)]
