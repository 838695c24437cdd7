"""Sums of money, in which unknown is never free."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import fsum


@dataclass(frozen=True)
class Cost:
    """A sum of costs. `usd` is None as soon as one of them is unknown."""

    usd: float | None = 0
    reported_usd: float = 0
    unaccounted: int = 0

    @classmethod
    def total(cls, costs: Iterable["Cost"]) -> "Cost":
        """Add costs up."""
        parts = list(costs)
        reported = fsum(part.reported_usd for part in parts)
        unaccounted = sum(part.unaccounted for part in parts)
        return cls(None if unaccounted else reported, reported, unaccounted)

    def __str__(self) -> str:
        if not self.unaccounted:
            return dollars(self.reported_usd)
        known = f"{dollars(self.reported_usd)} + " if self.reported_usd else ""
        return f"{known}unknown ({self.unaccounted} unpriced)"


def dollars(usd: float) -> str:
    """Format an amount, with four decimals if it is under ten cents."""
    return f"${usd:.4f}" if 0 < usd < 0.1 else f"${usd:,.2f}"
