"""What planned work will cost. Unknown is never free."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from math import fsum
from typing import Literal

from openeval.core.models.cost import dollars
from openeval.core.planning.steps import CallKind
from openeval.core.recording.metrics import Usage

ASK_ABOVE_USD = 5
ASK_ABOVE_CALLS = 200
_LONGEST_READ = 400_000

Billing = Literal["remote", "local", "own", "free"]
"""A provider's model, elsewhere or here; an agent that picks its own; or one that calls none."""


@dataclass(frozen=True)
class Estimate:
    """The calls that a plan makes, and their likely cost."""

    usd: float | None
    """None if any model's cost is unknown."""
    known_usd: float
    calls: int
    unpriced: list[str]
    unmeasured_calls: int
    """To remote models whose cost no earlier result shows."""

    @property
    def needs_consent(self) -> bool:
        """Whether it may be so much that a person must agree first."""
        return self.known_usd > ASK_ABOVE_USD or self.unmeasured_calls > ASK_ABOVE_CALLS

    def __str__(self) -> str:
        if not self.calls:
            return "no model calls"
        calls = f"{self.calls:,} model call{'s' * (self.calls != 1)}"
        if self.usd is not None:
            return f"{calls}, about {dollars(self.usd)}"
        known = f"at least {dollars(self.known_usd)}, " if self.known_usd else ""
        return f"{calls}, {known}at an unknown price for {', '.join(self.unpriced)}"


class Estimator:
    """Prices a call: at the median past cost of its eval, else of its model, else by list price.

    `past` gives each earlier call's kind, eval and cost, and is asked only if something is paid.
    """

    def __init__(
        self,
        past: Callable[[], Iterable[tuple[CallKind, str, float]]],
        price: Callable[[str, Usage], float | None],
        billing: Callable[[CallKind], Billing],
    ) -> None:
        self._past, self._price, self.billing = past, cache(price), cache(billing)

    @cached_property
    def _medians(self) -> dict[tuple[CallKind, str | None], float]:
        costs: dict[tuple[CallKind, str | None], list[float]] = {}
        for kind, eval_id, cost in self._past():
            costs.setdefault((kind, eval_id), []).append(cost)
            costs.setdefault((kind, None), []).append(cost)
        return {key: sorted(seen)[len(seen) // 2] for key, seen in costs.items()}

    def measured(self, kind: CallKind, eval_id: str | None = None) -> float | None:
        """Return what such a call has usually cost, if any has been made."""
        return self._medians.get((kind, eval_id), self._medians.get((kind, None)))

    def cost(self, kind: CallKind, eval_id: str, characters: int) -> float | None:
        """Estimate one call that reads about so many characters. None is unknown."""
        cost = self.measured(kind, eval_id)
        if cost is not None or self.billing(kind) == "own":
            return cost
        is_judge = kind.role == "judge"
        read = min(characters, _LONGEST_READ) if is_judge else characters
        return self._price(kind.model, Usage(1000 * (read // 4000 + 1) + 1500 * is_judge, 600))

    def total(self, calls: Mapping[tuple[CallKind, float | None], int]) -> Estimate:
        """Add up calls, given how many there are of each kind and cost."""
        known = fsum((cost or 0) * count for (_, cost), count in calls.items())
        unpriced = sorted({kind.model for kind, cost in calls if cost is None})
        unmeasured = sum(
            count
            for (kind, cost), count in calls.items()
            if cost != 0 and self.measured(kind) is None and self.billing(kind) == "remote"
        )
        usd = None if unpriced else known
        return Estimate(usd, known, sum(calls.values()), unpriced, unmeasured)
