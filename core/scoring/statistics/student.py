"""Student's t distribution, so that nothing as heavy as SciPy loads with the scores."""

from functools import cache
from itertools import count
from math import exp, lgamma, log, log1p


def two_tails(t: float, freedom: int) -> float:
    """Return the chance of a value at least as far from 0 as `t`."""
    return _incomplete_beta(freedom / 2, 0.5, freedom / (freedom + t * t))


@cache
def critical_value(chance: float, freedom: int) -> float:
    """Return the `t` whose two tails hold `chance`."""
    low, high = 0.0, 1.0
    while two_tails(high, freedom) > chance:
        low, high = high, 2 * high
    while high - low > 1e-11:
        middle = (low + high) / 2
        low, high = (middle, high) if two_tails(middle, freedom) > chance else (low, middle)
    return high


def _incomplete_beta(a: float, b: float, x: float) -> float:
    """The regularised function, by the continued fraction of DLMF 8.17.22 and Lentz's method."""
    if x <= 0 or x >= 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):  # The fraction converges quickly only below this.
        return 1 - _incomplete_beta(b, a, 1 - x)
    fraction, upper, lower = 1.0, 1.0, 0.0
    for step in count(1):
        m = step // 2
        top = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = top * x / ((a + step - 1) * (a + step))
        upper, lower = 1 + term / upper, 1 / (1 + term * lower)
        fraction *= upper * lower
        if abs(upper * lower - 1) < 1e-15:
            break
    front = exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x))
    return front / (a * fraction)
