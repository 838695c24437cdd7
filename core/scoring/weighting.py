"""One eval's score from weighted criteria, and how far its unresolved scores can move it.

The score is Σ weight × score over the sum of the positive weights. A criterion that does not apply
is in neither sum.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import fsum
from typing import Literal, NamedTuple

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.events.scores import NOT_APPLICABLE, Score

Standing = Literal["counts", "may_leave", "left_out"]
"""Whether an eval is in the mean. Without a positive weight that applies, it is left out."""

_NEARLY_ALL = 1 - 1e-12


@dataclass(frozen=True, eq=False)
class Component:
    """One criterion of one eval, over a model's repetitions. Equal ones are one object."""

    criterion: CriterionDefinition
    expected: int
    """The repetitions in which it applies, or may."""
    scored: int
    scored_sum: float
    passed: int
    """The repetitions that scored 1."""
    imported: bool = False
    partial: int = 0
    """The repetitions that scored between 0 and 1."""
    not_applicable: int = 0

    @property
    def value(self) -> Score:
        """The mean score where it applies, or None while a repetition is unresolved."""
        if not self.expected:
            return NOT_APPLICABLE
        return self.scored_sum / self.expected if self.scored == self.expected else None

    @property
    def points(self) -> tuple[float, float]:
        """The fewest and the most points that it can end with."""
        if not self.expected:
            return 0, 0
        most = self.scored_sum + (self.expected - self.scored)
        ends = [self.criterion.weight * (each / self.expected) for each in (self.scored_sum, most)]
        return min(ends), max(ends)

    def by_itself(self) -> "Component":
        """Return it as a credit of weight 1. A penalty earns that by being avoided."""
        alone = replace(self, criterion=replace(self.criterion, weight=1))
        if self.criterion.weight >= 0:
            return alone
        avoided = self.scored - self.passed - self.partial
        return replace(alone, scored_sum=self.scored - self.scored_sum, passed=avoided)


class Weighed(NamedTuple):
    """Where an eval's score can land, with 1 for all its points, and how much of it is known."""

    lower: float
    upper: float
    coverage: float
    standing: Standing
    floor: float
    """The score of one that earns nothing and meets every penalty."""


def weigh(components: Iterable[Component], unscored: bool) -> Weighed:
    """Score an eval. An `unscored` one may gain criteria of weight 1, and is wholly unresolved."""
    live = [each for each in components if each.expected and each.criterion.weight]
    credits = [each for each in live if each.criterion.weight > 0]
    weights = [each.criterion.weight for each in credits] + [1] * unscored
    if not weights:
        return Weighed(0, 0, 1, "left_out", 0)
    certain = fsum(c.criterion.weight for c in credits if c.scored or not c.criterion.optional)
    # Points below 0 weigh the most when all that may turn out not to apply does so.
    smallest, total = certain or min(weights), fsum(weights)
    standing: Standing = "counts" if certain else "may_leave"
    floor = fsum(min(each.criterion.weight, 0) for each in live) / smallest
    if unscored:
        return Weighed(floor, 1, 0, standing, floor)
    fewest, most = map(fsum, zip(*(each.points for each in live), strict=True))
    lower = fewest / (total if fewest >= 0 else smallest)
    unknown = fsum(abs(c.criterion.weight) * (1 - c.scored / c.expected) for c in live)
    known = 1 - unknown / fsum(abs(each.criterion.weight) for each in live)
    return Weighed(lower, most / total, min(known, _NEARLY_ALL) if unknown else 1, standing, floor)


def penalty_mark(weight: float) -> str:
    """Return what follows a penalty's name or score, since there 1 is the bad one."""
    return " (penalty)" if weight < 0 else ""


def lowest_sample(fixed: Mapping[float, int], doubtful: Mapping[float, int]) -> Counter[float]:
    """Return the values with the lowest mean: all `fixed` ones, and some of the `doubtful`."""
    chosen = Counter(fixed)
    size, total = chosen.total(), fsum(value * n for value, n in fixed.items())
    for value, n in sorted(doubtful.items()):
        if size and value * size > total:
            break
        chosen[value] += n
        size, total = size + n, total + value * n
    return chosen


def highest_sample(fixed: Mapping[float, int], doubtful: Mapping[float, int]) -> Counter[float]:
    """Return the values with the highest mean: all `fixed` ones, and some of the `doubtful`."""
    return _negated(lowest_sample(_negated(fixed), _negated(doubtful)))


def mean_percent(counts: Counter[float]) -> float:
    """Return the mean of counted values, in percent."""
    return 100 * fsum(value * n for value, n in counts.items()) / counts.total()


def _negated(counts: Mapping[float, int]) -> Counter[float]:
    return Counter({-value: n for value, n in counts.items()})
