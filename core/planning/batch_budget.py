"""Reserves the cost of batched requests under the operation's ceiling, before they are sent."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Literal

from openeval.core.errors import StopRun
from openeval.core.models.cost import needs_price
from openeval.core.models.wallet import Wallet
from openeval.core.planning.estimates import ASK_ABOVE_CALLS
from openeval.core.planning.steps import CallKind

CAUTION = 4
"""How many times its list estimate a request holds, until its kind has shown its cost."""
Refusal = Literal["over", "unsure"]
"""It does not fit; or it may, once the requests before it have shown their cost."""


@dataclass(frozen=True)
class Forecast:
    """What one job's next requests are likely to cost in a batch. None is unknown."""

    kind: CallKind
    usd: float | None
    is_measured: bool
    """Whether that rests on past costs, and not on list prices alone."""
    then_usd: float = 0
    """The judging that must follow."""


class BatchBudget:
    """Decides whether a request may join a batch.

    A whole batch is in flight at once, so the ceiling cannot stop it as it would a live run. What
    nothing has measured therefore holds several times its estimate, and the rest waits a round.
    """

    def __init__(self, wallet: Wallet) -> None:
        self._wallet = wallet
        self._forecast_usd = defaultdict[CallKind, float](float)
        self._billed_usd = defaultdict[CallKind, float](float)
        self._unmeasured = Counter[CallKind]()
        self._in_flight = Counter[CallKind]()

    def reserve(self, forecast: Forecast) -> float | Refusal:
        """Count a forecast as spent, and return the amount that it holds, or else why it cannot."""
        wallet, kind, ceiling = self._wallet, forecast.kind, self._wallet.ceiling
        if forecast.usd is None and ceiling and ceiling.is_chosen:
            raise StopRun(needs_price("--max-cost", kind.model))
        if ceiling is None or not forecast.usd:
            return 0
        shown = self._forecast_usd[kind]
        likely = forecast.usd * (self._billed_usd[kind] / shown if shown else 1)
        room = round(ceiling.usd - wallet.spent - forecast.then_usd, 9)
        # So many calls need no consent, so a ceiling that nobody chose lets them go unmeasured.
        is_few = not ceiling.is_chosen and self._unmeasured[kind] < ASK_ABOVE_CALLS
        is_guess = not (shown or forecast.is_measured or is_few)
        held = likely * CAUTION if is_guess else likely
        if round(held, 9) > room and (self._in_flight[kind] or round(likely, 9) > room):
            return "unsure" if is_guess and self._in_flight[kind] else "over"
        self._unmeasured[kind] += not (shown or forecast.is_measured)
        self._in_flight[kind] += 1
        wallet.spent += held + forecast.then_usd
        return held + forecast.then_usd

    def take_over(self, kind: CallKind, usd: float, is_sure: bool) -> float:
        """Count another command's open batch, and return the amount that it holds.

        So a command that is interrupted and repeated does not spend its `--max-cost` twice.
        """
        held = usd if is_sure else usd * CAUTION
        self._in_flight[kind] += bool(held)
        self._wallet.spent += held
        return held

    def settle(self, kind: CallKind, held: list[float], billed_usd: float | None) -> None:
        """Put what some requests cost in place of what they held. An unknown cost keeps that."""
        self._in_flight[kind] -= sum(map(bool, held))
        if billed_usd is not None:
            self._wallet.spent += billed_usd - sum(held)

    def learn(self, kind: CallKind, forecast_usd: float, billed_usd: float) -> None:
        """Note what some requests were forecast to cost, and what they did."""
        self._forecast_usd[kind] += forecast_usd
        self._billed_usd[kind] += billed_usd
