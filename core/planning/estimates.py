"""What planned work will cost. Unknown is never free."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from math import fsum
from typing import NamedTuple

from openeval.core.models.cost import dollars
from openeval.core.recording.metrics import Usage

ASK_ABOVE_USD = 5
ASK_ABOVE_CALLS = 200


class CallKind(NamedTuple):
    """One kind of paid call: a model as a `candidate`, or as a `judge`."""

    role: str
    model: str


@dataclass(frozen=True)
class Estimate:
    usd: float | None
    """None if any model's cost is unknown."""
    known_usd: float
    calls: int
    unpriced: list[str]
    unmeasured_calls: int
    """To remote models whose cost no earlier result shows."""

    @property
    def needs_consent(self) -> bool:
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
    """The median of past costs: of the same eval, else of the same model, else by list price."""

    def __init__(
        self,
        past: Iterable[tuple[CallKind, str, float]],
        price: Callable[[str, Usage], float | None],
        is_remote: Callable[[str], bool],
    ) -> None:
        costs: dict[tuple[CallKind, str | None], list[float]] = {}
        for kind, eval_id, cost in past:
            costs.setdefault((kind, eval_id), []).append(cost)
            costs.setdefault((kind, None), []).append(cost)
        self._medians = {key: sorted(seen)[len(seen) // 2] for key, seen in costs.items()}
        self._price, self._is_remote = cache(price), cache(is_remote)
        self._counted: list[tuple[CallKind, float | None]] = []

    def measured(self, kind: CallKind, eval_id: str | None = None) -> float | None:
        return self._medians.get((kind, eval_id), self._medians.get((kind, None)))

    def count(self, kind: CallKind, eval_id: str, characters: int) -> float | None:
        """Add one call that reads about so many characters, and return its estimate."""
        cost = self.measured(kind, eval_id)
        if cost is None:
            tokens = 1000 * (characters // 4000 + 1) + (1500 if kind.role == "judge" else 0)
            cost = self._price(kind.model, Usage(tokens, 600))
        self._counted.append((kind, cost))
        return cost

    def total(self) -> Estimate:
        known = fsum(cost or 0 for _, cost in self._counted)
        unpriced = sorted({kind.model for kind, cost in self._counted if cost is None})
        unmeasured = sum(
            cost != 0 and self.measured(kind) is None and self._is_remote(kind.model)
            for kind, cost in self._counted
        )
        return Estimate(
            None if unpriced else known, known, len(self._counted), unpriced, unmeasured
        )
