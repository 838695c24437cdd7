"""The 95% interval of a mean over evals: Student's, widened where that would claim too much."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import fsum, sqrt

from openeval.core.scoring.statistics.student import critical_value, two_tails

FEWEST_EVALS = 5
RISK = 0.05
NORMAL_CRITICAL_VALUE = 1.959963984540054


@dataclass(frozen=True)
class Interval:
    """Where the figure may lie on other evals like these, in percentage points."""

    lower: float
    upper: float
    standard_error: float

    def __str__(self) -> str:
        return f"{self.lower:.1f} to {self.upper:.1f}"


@dataclass(frozen=True)
class TTest:
    """Student's interval and p-value as a statistics package gives them, with nothing widened."""

    lower: float
    upper: float
    p_value: float


@dataclass(frozen=True)
class EvalMean:
    """The mean of one value an eval, with its standard error."""

    size: int
    mean: float
    error: float

    @classmethod
    def of(cls, counts: Mapping[float, int]) -> "EvalMean | None":
        """Average values, given how many evals have each. Too few give None."""
        size = sum(counts.values())
        if size < FEWEST_EVALS:
            return None
        mean = fsum(value * n for value, n in counts.items()) / size
        variance = fsum((value - mean) ** 2 * n for value, n in counts.items()) / (size - 1)
        return cls(size, mean, sqrt(variance / size))

    def score_interval(self, floor: float = 0) -> Interval:
        """Return the interval for values from `floor` to 1, clipped at 0 as their mean is.

        Wilson's allows for skew near the ends.
        """
        ends = [min(max(end, 0), 1) for end in (*self._ends(floor, 1), *self._wilson(floor))]
        return Interval(100 * min(ends), 100 * max(ends), 100 * self.error)

    def difference_interval(self, widest: float, limit: float = 1) -> Interval:
        """Return the interval for values from `-widest` to `widest`. None can pass ±`limit`."""
        lower, upper = self._ends(-widest, widest)
        return Interval(100 * max(lower, -limit), 100 * min(upper, limit), 100 * self.error)

    def p_value(self, widest: float) -> float:
        """Return a p-value that is under `RISK` just when `difference_interval` leaves out 0."""
        student = test.p_value if (test := self.t_test()) else 0
        missed = 2 * (widest / (widest + abs(self.mean))) ** self.size
        return min(1, max(student, missed))

    def t_test(self) -> TTest | None:
        """Test the mean against 0. Evals that all agree give None."""
        if self.error < 1e-12:
            return None
        lower, upper = 100 * (self.mean - self._reach), 100 * (self.mean + self._reach)
        return TTest(lower, upper, two_tails(self.mean / self.error, self.size - 1))

    @property
    def _reach(self) -> float:
        return critical_value(RISK, self.size - 1) * self.error

    def _ends(self, least: float, most: float) -> tuple[float, float]:
        """Return Student's interval, widened for what the sample may have missed.

        Evals that agree have no variance, and yet a sample of n can well have missed a kind of eval
        that makes up 3.7/n of all. So leave room for that share to lie at either extreme.
        """
        missed = 1 - (RISK / 2) ** (1 / self.size)
        return (
            self.mean - max(self._reach, missed * (self.mean - least)),
            self.mean + max(self._reach, missed * (most - self.mean)),
        )

    def _wilson(self, floor: float) -> tuple[float, ...]:
        """Return Wilson's ends for the number of pass-or-fail evals with this standard error."""
        width = 1 - floor
        mean, error = (self.mean - floor) / width, self.error / width
        spread = mean * (1 - mean)
        if spread <= 0:
            return ()
        return tuple(floor + width * end for end in wilson(mean, error**2 / spread))


def wilson(share: float, each_trial: float) -> tuple[float, float]:
    """Return Wilson's 95% interval for a share of trials. `each_trial` is 1 over their number."""
    weight = NORMAL_CRITICAL_VALUE**2 * each_trial
    centre, reach = share + weight / 2, sqrt(weight * (share * (1 - share) + weight / 4))
    return (centre - reach) / (1 + weight), (centre + reach) / (1 + weight)
