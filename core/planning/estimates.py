"""What planned work will cost. Unknown is never free."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from math import fsum
from typing import Literal, NamedTuple

from openeval.core.models.cost import dollars, likely_tokens, likely_usage
from openeval.core.models.web_search import unpriced_searches, with_likely_searches
from openeval.core.planning.steps import CallKind
from openeval.core.recording.metrics import Usage

ASK_ABOVE_USD = 5
ASK_ABOVE_CALLS = 200
MARGIN = 0.25
"""How far past its estimate agreed work may go."""
_LONGEST_READ, _RUBRIC_TOKENS = 400_000, 1500
_ASKING_TOKENS, _VERDICT_TOKENS = 250, 120
"""For each criterion of a case's own: its text and schema, and its reason and quote."""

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
    live_usd: float | None = None
    batch_usd: float | None = None
    """The cost without and with `--batch`. Both are None if it is unknown, or cannot differ."""

    @property
    def needs_consent(self) -> bool:
        """Whether it may be so much that a person must agree first."""
        return self.known_usd > ASK_ABOVE_USD or self.unmeasured_calls > ASK_ABOVE_CALLS

    @property
    def ceiling_usd(self) -> float:
        """Where the work stops once it is agreed to."""
        return max(ASK_ABOVE_USD, self.known_usd * (1 + MARGIN))

    def __str__(self) -> str:
        if not self.calls:
            return "no model calls"
        calls = f"{self.calls:,} model call{'s' * (self.calls != 1)}"
        if self.live_usd and self.usd == self.batch_usd:
            both = dollars(self.usd or 0), dollars(self.live_usd)
            return f"{calls}, about {both[0]} with batches ({both[1]} without)"
        if self.usd is not None:
            return f"{calls}, about {dollars(self.usd)}"
        known = f"at least {dollars(self.known_usd)}, " if self.known_usd else ""
        return f"{calls}, {known}at an unknown price for {', '.join(self.unpriced)}"


class PastCall(NamedTuple):
    """An earlier call, with the length of what it read."""

    kind: CallKind
    eval: str
    usd: float
    characters: int


class Estimator:
    """Prices a call: at the mean past cost of its eval, else of its model, else by list price.

    A past cost is corrected for the call's length. `past` is asked only if something is paid.
    """

    def __init__(
        self,
        past: Callable[[], Iterable[PastCall]],
        price: Callable[[str, Usage], float | None],
        billing: Callable[[CallKind], Billing],
    ) -> None:
        self._past, self._price, self.billing = past, cache(price), cache(billing)

    @cached_property
    def _means(self) -> dict[tuple[CallKind, str | None], tuple[float, float]]:
        """The mean cost and length, by kind and eval, and under None by kind alone."""
        calls = defaultdict[tuple[CallKind, str | None], list[PastCall]](list)
        for call in self._past():
            calls[call.kind, call.eval].append(call)
            calls[call.kind, None].append(call)
        return {
            key: (
                fsum(call.usd for call in seen) / len(seen),
                sum(_read(call.kind, call.characters) for call in seen) / len(seen),
            )
            for key, seen in calls.items()
        }

    def measured(self, kind: CallKind) -> float | None:
        """Return what such a call has usually cost, if any has been made."""
        return self._means.get((kind, None), (None,))[0]

    def cost(
        self, kind: CallKind, eval_id: str, characters: int, criteria: int = 0
    ) -> float | None:
        """Estimate one call that reads about so many characters. None is unknown.

        `criteria` counts those of its case's own that it grades.
        """
        read, is_own = _read(kind, characters), self.billing(kind) == "own"
        past = self._means.get((kind, eval_id)) or self._means.get((kind, None))
        if past is None:
            return None if is_own else self._price(kind.model, _likely(kind, read, criteria))
        usd, read_then = past
        now, then = (None if is_own else self._list_price(kind, n) for n in (read, read_then))
        in_proportion = usd * likely_tokens(read) / likely_tokens(read_then)
        if now is None or then is None:
            return in_proportion
        return max(usd + now - then, min(usd, in_proportion))

    def _list_price(self, kind: CallKind, characters: float) -> float | None:
        return self._price(kind.model, _likely(kind, characters))

    def _lacks_fee(self, kind: CallKind) -> bool:
        return bool(unpriced_searches(_likely(kind, 0), partial(self._price, kind.model)))

    def total(self, calls: Mapping[tuple[CallKind, float | None], int]) -> Estimate:
        """Add up calls, given how many there are of each kind and cost."""
        known = fsum((cost or 0) * count for (_, cost), count in calls.items())
        unpriced = sorted({kind.model for kind, cost in calls if cost is None})
        searching = {kind for kind, _ in calls if kind.websearch}
        unpriced += sorted(f"the searches of {k.model}" for k in searching if self._lacks_fee(k))
        unmeasured = sum(
            count
            for (kind, cost), count in calls.items()
            if cost != 0 and self.measured(kind) is None and self.billing(kind) == "remote"
        )
        usd = None if unpriced else known
        return Estimate(usd, known, sum(calls.values()), unpriced, unmeasured)


def _likely(kind: CallKind, characters: float, criteria: int = 0) -> Usage:
    rules = _RUBRIC_TOKENS if kind.role == "judge" else 0
    usage = likely_usage(likely_tokens(characters) + rules + criteria * _ASKING_TOKENS)
    usage = replace(usage, output=max(usage.output or 0, criteria * _VERDICT_TOKENS))
    return with_likely_searches(usage) if kind.websearch else usage


def _read(kind: CallKind, characters: int) -> int:
    """A judge reads no more than so much of a long recording."""
    return min(characters, _LONGEST_READ) if kind.role == "judge" else characters
