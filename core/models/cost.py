"""Sums of money, in which unknown is never free."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import fsum

from openeval.core.recording.metrics import Usage


@dataclass(frozen=True)
class Cost:
    """A sum of costs. `usd` is None as soon as one of them is unknown."""

    usd: float | None = 0
    reported_usd: float = 0
    unaccounted: int = 0
    at_least: bool = False
    """Whether more may have been billed, as for a request that was cut off."""

    @classmethod
    def total(cls, costs: Iterable["Cost"]) -> "Cost":
        """Add costs up."""
        parts = list(costs)
        reported = fsum(part.reported_usd for part in parts)
        unaccounted = sum(part.unaccounted for part in parts)
        at_least = any(part.at_least for part in parts)
        return cls(None if unaccounted or at_least else reported, reported, unaccounted, at_least)

    def sentence(self) -> str:
        """Say that this much was spent."""
        is_unknown = self.unaccounted and not self.reported_usd
        return f"The cost is {self}." if is_unknown else f"Spent {self}."

    def __str__(self) -> str:
        known = f"{'at least ' * self.at_least}{dollars(self.reported_usd)}"
        if not self.unaccounted:
            return known
        return f"{f'{known} + ' if self.reported_usd else ''}unknown ({self.unaccounted} unpriced)"


def likely_tokens(characters: float) -> int:
    """Guess a text's tokens, in steps of a thousand, which let prices be cached."""
    return 1000 * (int(characters) // 4000 + 1)


def likely_usage(tokens: int) -> Usage:
    """Guess the usage of a request with a prompt of so many tokens."""
    return Usage(tokens, 600)


def dollars(usd: float) -> str:
    """Format an amount, with four decimals if it is under ten cents."""
    return f"${usd:.4f}" if 0 < usd < 0.1 else f"${usd:,.2f}"


def needs_price(limit: str, ref: str) -> str:
    """Say that a limit on cost cannot count a model, and how to give its price."""
    provider, _, name = ref.partition("#")[0].partition("/")
    return (
        f"{limit} needs the price of {ref}, which is unknown. Add it to benchmark.toml under "
        f'[providers.{provider}.models."{name}"], in USD for a million tokens: '
        "price = { input = 1.0, output = 4.0 }. Write 0 if it is free."
    )
