"""Reserves the cost of batched requests under the operation's ceiling, before they are sent."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

from openeval.core.errors import StopRun
from openeval.core.models.cost import needs_price
from openeval.core.models.wallet import Wallet
from openeval.core.planning.batch_costs import Measured, RequestSort

_FIRST_BATCH = 25
"""Of a sort that is unmeasured. More go only while half the ceiling is left for any others."""
_LEAST_TRUSTED, _TRUSTED_A_REPLY = 30, 20
"""How many requests may rely on a measured cost: at least, and for each reply that is a sample."""

Refusal = Literal["over", "unsure"]
"""It does not fit; or it may, once the requests before it have shown their cost."""


@dataclass(frozen=True)
class Forecast:
    """What one job's next requests will cost in a batch. None is unknown."""

    sort: RequestSort
    usd: float | None
    limit_usd: float = 0
    """At their limit of tokens."""
    then_usd: float = 0
    """The judging that must follow."""
    measured: Measured | None = None
    """The replies that `usd` rests on."""
    is_sampled: bool = False
    """Whether those were drawn at random from this same work. Others may be of easier cases."""


class BatchBudget:
    """Decides whether a request may join a batch.

    A whole batch is in flight at once, so the ceiling cannot stop it as it would a live run. Each
    request therefore holds the most that it may cost, and what does not fit waits a round.

    Only so many hold less: their measured cost with a margin. That number grows with the sample
    of replies, so that dear cases which the sample has missed are few in the next batch too.
    """

    def __init__(self, wallet: Wallet, is_mixed: bool) -> None:
        """`is_mixed` says that the work has several models or rubrics, which share the ceiling."""
        self._wallet, self._is_mixed, self._held_usd = wallet, is_mixed, 0.0
        self._unmeasured = Counter[RequestSort]()
        self._trusted = Counter[tuple[object, ...]]()
        """The requests that have held a measured cost, since nothing was last held."""

    @property
    def billed_usd(self) -> float:
        """What the operation has spent, less what is only held."""
        return round(self._wallet.spent - self._held_usd, 9)

    def reserve(self, forecast: Forecast) -> float | Refusal:
        """Count a forecast as spent, and return the amount that it holds, or else why it cannot."""
        sort, ceiling = forecast.sort, self._wallet.ceiling
        if forecast.usd is None and ceiling and ceiling.is_chosen:
            raise StopRun(needs_price("--max-cost", sort.kind.model))
        if ceiling is None or not forecast.usd:
            return 0
        room = ceiling.usd - self._wallet.spent - forecast.then_usd
        if is_alone := not round(self._held_usd, 9):
            self._trusted.clear()
        measured, most = forecast.measured, max(forecast.limit_usd, forecast.usd)
        is_bulk = self._unmeasured[sort] >= _FIRST_BATCH
        alike = sort.kind, sort.turn, measured and measured.task
        if measured:
            replies = measured.count if forecast.is_sampled else 0
            is_bulk = self._trusted[alike] >= max(_LEAST_TRUSTED, _TRUSTED_A_REPLY * replies)
            most = most if is_bulk else min(most, forecast.usd * measured.margin)
        left_for_others = ceiling.usd / 2 if is_bulk and self._is_mixed else 0
        if round(most + left_for_others - room, 9) > 0:
            if not is_alone:
                return "unsure"
            # As in a live run, one request alone may find out what its sort costs.
            if measured or round(forecast.usd - room, 9) > 0:
                return "over"
        self._unmeasured[sort] += not measured
        self._trusted[alike] += bool(measured) and not is_bulk
        return self.hold(min(most, room) + forecast.then_usd)

    def hold(self, usd: float) -> float:
        """Count an amount as spent until it is settled, and return it."""
        self._held_usd += usd
        self._wallet.spent += usd
        return usd

    def settle(self, held_usd: float, billed_usd: float | None) -> None:
        """Put what some requests cost in place of what they held. An unknown cost keeps that."""
        self._held_usd -= held_usd
        if billed_usd is not None:
            self._wallet.spent += billed_usd - held_usd
