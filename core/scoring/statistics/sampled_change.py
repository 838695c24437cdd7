"""How far a rejudge would move a model's score, from a random prefix of the evals that it judges.

The evals that need no judging count exactly. Each of the others counts at its old score plus the
sample's mean difference. The sample stops on its interval's width, never on what that holds.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from math import fsum, inf, sqrt

from openeval.core.scoring.aggregate import Cell
from openeval.core.scoring.statistics.intervals import NORMAL_CRITICAL_VALUE

FEWEST_JUDGED, _CHECK_EVERY = 50, 10
_PADDING = 4
"""Made-up evals, of which half rose and half fell, so that few changes never look like none."""
_LIKELY_MOVED = 0.1

Pair = tuple[Cell | None, Cell | None]
"""An eval's old and new cell. None where the model does not have the eval."""
_Share = tuple[float, int]
"""What an eval adds to the sum of a mean, and to its count."""


@dataclass(frozen=True)
class SampledChange:
    """How far a rejudge would move one model's score, with a 95% interval, in points."""

    model: str
    estimate: float | None
    """None if no eval of the sample has both scores, or the model has no score to compare."""
    lower: float
    upper: float
    judged: int
    """The evals of the sample, with those that an earlier preview judged."""
    due: int
    """The evals that the sample is drawn from."""
    unresolved: int
    """The evals seen to lack an old or a new score. The interval allows any value for those."""
    is_finished: bool
    """False if the sample stopped short of the width that was asked for."""


class ChangeSample:
    """One model's sample as it grows, and the rule that stops it."""

    def __init__(self, known: Counter[Pair], due: Counter[Pair], within: float) -> None:
        """Of a `due` eval's new cell, only the lowest score that it allows is read."""
        self.due, self.judged, self._within = due.total(), 0, within / 100
        self._resolved = self._unresolved = 0
        self._low, self._middle, self._high = self._means = _Mean(), _Mean(), _Mean()
        for pair, n in known.items():
            self._unresolved += n * _is_open(pair) * (not _is_same(pair))
            for mean, (old, new) in zip(self._means, _readings(pair), strict=True):
                mean.include(old, old if _is_same(pair) else new, n)
        for pair, n in due.items():
            for mean, (old, _) in zip(self._means, _readings(pair), strict=True):
                mean.include(old, old, n)
        self._unjudged = Counter(due)
        self._floors = {pair: min(cell.floor if cell else 0 for cell in pair) for pair in due}
        squares = fsum((1 - self._floors[pair]) ** 2 * n for pair, n in due.items())
        self._padding = _PADDING * squares / max(self.due, 1)
        widest = (1 - min(self._floors.values(), default=0)) ** 2
        self.most = self._first_narrow(lambda n: self._padding + n * widest, self.due)
        """The size at which it stops even if every score moves as far as it can."""
        self.likely = self._first_narrow(lambda n: self._padding + n * _LIKELY_MOVED, self.most)
        """The size at which it stops if a tenth of the verdicts flip."""

    def add(self, due: Pair, new: Cell | None, n: int = 1) -> None:
        """Take in the next of the `due` evals, or `n` that are alike, with its judged cell."""
        pair = due[0], new
        self.judged += n
        self._unjudged[due] -= n
        self._unresolved += n * _is_open(pair)
        self._resolved += n * (not _is_open(pair))
        for mean, shares in zip(self._means, _readings(pair), strict=True):
            mean.sample(*shares, n)

    def goal(self) -> int:
        """Return the least size at which the sample may stop. If it has that size, it is done.

        More evals never lower the sum of squares, so none up to this size is judged in vain.
        """
        squares = self._squares(self._middle, self._resolved)
        return self._first_narrow(lambda _: squares, self.most)

    def result(self, model: str) -> SampledChange:
        """Report the change as far as it is known."""
        lowest = fsum(self._floors[pair] * n for pair, n in self._unjudged.items())
        lower, upper = self._bound(self._low, -1, lowest), self._bound(self._high, 1, lowest)
        estimate, (after, size) = None, self._middle.after(self.due, self._resolved)
        is_blind = not self._resolved and (self.due or self._unresolved)
        if size > 0 and self._middle.old_count and not is_blind:
            estimate = min(max(self._middle.change(after), lower), upper)
        is_finished = self.judged >= self.goal()
        counts = self.judged, self.due, self._unresolved
        return SampledChange(model, estimate, lower, upper, *counts, is_finished)

    @property
    def _left(self) -> int:
        return self.due - self.judged

    def _bound(self, mean: "_Mean", side: int, lowest: float) -> float:
        """One end of the interval. It never passes where the unjudged evals could take it."""
        after, size = mean.after(self.due, self.judged)
        if size <= 0 or not mean.old_count:
            return 100 * side
        olds = [(_readings(p)[1 + side][0], n) for p, n in self._unjudged.items()]
        total = mean.total + mean.moved - fsum(old[0] * n for old, n in olds)
        count = mean.count + mean.joined + sum((1 - old[1]) * n for old, n in olds)
        least, most = (total + lowest) / count, (total + self._left) / count
        end = least if side < 0 else most
        if self.judged >= FEWEST_JUDGED:
            half = self._half_width(self._squares(mean, self.judged), self.judged, size)
            # Where n/a moves the count, the estimate is a ratio, which can pass what is possible.
            end = side * min(side * end, side * min(max(after, least), most) + half)
        return mean.change(end)

    def _squares(self, mean: "_Mean", sampled: int) -> float:
        return self._padding + mean.squares(mean.after(self.due, sampled)[0], self.judged)

    def _half_width(self, squares: float, n: int, size: float) -> float:
        if n >= self.due:
            return 0
        error = sqrt(squares * (1 - n / self.due)) / (n + _PADDING)
        return NORMAL_CRITICAL_VALUE * error * self.due / size if size > 0 else inf

    def _first_narrow(self, squares: Callable[[int], float], most: int) -> int:
        size = self._middle.after(self.due, self._resolved)[1] or self.due
        first = max(FEWEST_JUDGED, self.judged + -self.judged % _CHECK_EVERY)
        sizes = range(first, most, _CHECK_EVERY)
        return next(
            (n for n in sizes if self._half_width(squares(n), n, size) <= self._within), most
        )


class _Mean:
    """A mean before and after. An n/a may take an eval out of it, so its count can move too."""

    def __init__(self) -> None:
        self._old_total, self.old_count = 0.0, 0
        self.total, self.count = 0.0, 0
        """The new mean's, with each due eval as it was."""
        self.moved, self.joined = 0.0, 0
        """What the sample adds to those."""
        self._moved_squares = self._products = self._joined_squares = 0.0

    def include(self, old: _Share, new: _Share, n: int) -> None:
        self._old_total, self.old_count = self._old_total + n * old[0], self.old_count + n * old[1]
        self.total, self.count = self.total + n * new[0], self.count + n * new[1]

    def sample(self, old: _Share, new: _Share, n: int) -> None:
        moved, joined = new[0] - old[0], new[1] - old[1]
        self.moved, self.joined = self.moved + n * moved, self.joined + n * joined
        self._moved_squares += n * moved**2
        self._products += n * moved * joined
        self._joined_squares += n * joined**2

    def after(self, due: int, sampled: int) -> tuple[float, float]:
        """Estimate the new mean, and how many evals it has."""
        scale = due / sampled if sampled else 0
        count = self.count + scale * self.joined
        return (self.total + scale * self.moved) / count if count > 0 else 0, count

    def squares(self, mean: float, n: int) -> float:
        """Sum the squared deviations of what `n` sampled evals do to a mean."""
        raw = self._moved_squares - 2 * mean * self._products + mean**2 * self._joined_squares
        return max(raw - (self.moved - mean * self.joined) ** 2 / (n + _PADDING), 0)

    def change(self, after: float) -> float:
        """Return the points between the old score and a new one. No score is below 0."""
        return 100 * (min(max(after, 0), 1) - max(self._old_total / self.old_count, 0))


def _readings(pair: Pair) -> tuple[tuple[_Share, _Share], ...]:
    """Read an old and a new cell for the lowest change, the estimate, and the highest change."""
    (old_low, old_high), (new_low, new_high) = map(_ends, pair)
    middle = old_low, old_low if _is_open(pair) else new_low
    return (old_high, new_low), middle, (old_low, new_high)


def _ends(cell: Cell | None) -> tuple[_Share, _Share]:
    if cell is None or cell.standing == "left_out":
        return (0, 0), (0, 0)
    return (cell.lower, 1), (cell.upper, 1)


def _is_open(pair: Pair) -> bool:
    return any(cell and cell.is_unresolved for cell in pair)


def _is_same(pair: Pair) -> bool:
    return _ends(pair[0]) == _ends(pair[1])
