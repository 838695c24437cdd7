"""Cohen's kappa between labels and a judge, over pass and fail."""

from dataclasses import astuple, dataclass
from functools import cache
from random import Random

_DRAWS = 4000


@dataclass(frozen=True)
class Confusion:
    """The four counts. A false pass is a pass by the judge where the label says fail."""

    true_passes: int = 0
    false_fails: int = 0
    false_passes: int = 0
    true_fails: int = 0


@dataclass(frozen=True)
class Kappa:
    """Cohen's kappa, with its 95% interval."""

    value: float
    lower: float
    upper: float


@cache
def cohen_kappa(counts: Confusion) -> Kappa | None:
    """Compute kappa, or return None when labels and judge all give one answer.

    The interval is the Jeffreys posterior's. The usual large-sample one has no width at perfect
    agreement, and so would call three controls proof.
    """
    cells = astuple(counts)
    if sum(cells) in (counts.true_passes, counts.true_fails):
        return None
    value, draw = _kappa(*cells), Random(0).gammavariate
    draws = sorted(_kappa(*(draw(cell + 0.5, 1) for cell in cells)) for _ in range(_DRAWS))
    tail = _DRAWS // 40
    return Kappa(value, min(draws[tail], value), max(draws[-tail - 1], value))


def _kappa(both: float, label_only: float, judge_only: float, neither: float) -> float:
    chance = (both + label_only) * (label_only + neither)
    chance += (both + judge_only) * (judge_only + neither)
    return 2 * (both * neither - label_only * judge_only) / chance
