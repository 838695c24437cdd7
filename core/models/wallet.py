"""The money of one operation: it admits each request under the ceiling, and counts each reply."""

from collections.abc import Callable, Collection, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from math import fsum, inf
from typing import Protocol

from openeval.core.errors import BudgetSpent, StopRun
from openeval.core.models.cost import Cost, dollars, needs_price

JUDGES = ""
"""The payer of all judging. Any other payer is a model under test."""


@dataclass(frozen=True)
class Ceiling:
    """The most that an operation may spend."""

    usd: float
    is_chosen: bool = True
    """Whether the user named it, with `--max-cost`."""
    uncounted: Collection[str] = ()
    """The models of unknown price, where the user agreed to a count of runs."""

    def __str__(self) -> str:
        return "--max-cost" if self.is_chosen else f"the ceiling of {dollars(self.usd)}"


@dataclass(frozen=True)
class Quote:
    """A request that is about to be sent, with its likely cost. None is unknown."""

    model: str
    usd: float | None


@dataclass(frozen=True)
class Charge:
    """What an admitted request cost."""

    usd: float | None
    """None is unknown: the reply was lost, gave no usage, or has no price."""
    guess_usd: float | None = None
    """For a whole reply that gave no usage, the price of the text that it shows."""
    fees_usd: float = 0
    """A guess at the fees of unknown price that `usd` leaves out."""
    is_unsure: bool = False
    """Whether more than `usd` may have been billed, though probably not."""


class Account(Protocol):
    """Where a job's requests are paid from. Each that is admitted is then charged, unless lost."""

    async def admit(self, quote: Quote) -> None:
        """Raise `BudgetSpent` or `StopRun` if the request must not be sent."""

    async def charge(self, quote: Quote, charge: Charge) -> None:
        """Count what an admitted request cost."""

    async def warn(self, notice: str) -> None:
        """Tell the user why the work is held up."""


current_account: ContextVar[Account] = ContextVar("account")
"""That of the job which the calling task runs."""


class Wallet:
    """Holds all the jobs of an operation to one ceiling, and knows what no result accounts for.

    `guard` raises `StopRun` once the operation has lost its right to spend.
    """

    def __init__(
        self,
        ceiling: Ceiling | None = None,
        guard: Callable[[], None] = lambda: None,
        notify: Callable[[str], None] = lambda notice: None,
    ) -> None:
        self.ceiling, self.guard, self.notify = ceiling, guard, notify
        self.spent = 0.0
        """What counts against the ceiling, with a guess for each request of unknown cost."""
        self.unrecorded_usd: dict[str, float] = {}
        """By payer, what was billed and is in no result's cost, such as that of a job cut off."""
        self.at_least: set[str] = set()
        """The payers with a request that may have been billed, at a cost that nothing records."""
        self.was_reached = False
        """Whether the ceiling has held any work back."""
        self.on_change: Callable[[], None] = lambda: None
        self._dearest: dict[str, float] = {}
        self._without_usage: set[str] = set()

    @property
    def unrecorded(self) -> Cost:
        """All that no result accounts for."""
        return Cost.total([Cost(None, fsum(self.unrecorded_usd.values()), 0, bool(self.at_least))])

    def has_room(self, quote: Quote, last_usd: float, awaited: Iterable[Quote]) -> bool:
        """Tell whether a request fits under the ceiling, as one does that shows no cost.

        A job's requests tend to grow, so there must be room for as much as its last one cost,
        beside those that it has `awaited`. Raises if anything else forbids the request.
        """
        try:
            self.guard()
        except StopRun as stop:
            # This ends one job. A stop would also cut off the requests that are being paid for.
            raise BudgetSpent(str(stop)) from None
        ceiling = self.ceiling
        if ceiling and ceiling.is_chosen:
            if quote.usd is None:
                raise StopRun(needs_price("--max-cost", quote.model))
            if quote.model in self._without_usage:
                raise BudgetSpent(f"{uncountable(quote.model)}.")
        held = fsum(self._dearest.get(each.model, self.likely_usd(each)) for each in awaited)
        room = round(ceiling.usd - self.spent - held, 9) if ceiling else inf
        return (room > 0 and room >= round(last_usd, 9)) or not self.likely_usd(quote)

    def likely_usd(self, quote: Quote) -> float:
        """Guess a request's cost, on the high side."""
        if self.ceiling and quote.model in self.ceiling.uncounted:
            return 0
        return max(quote.usd or 0, self._dearest.get(quote.model, 0))

    def count(self, quote: Quote, charge: Charge) -> None:
        """Count a request against the ceiling."""
        if (usd := charge.usd) is None:
            self.spent += max(self.likely_usd(quote), charge.guess_usd or 0)
            if charge.guess_usd:
                self._without_usage.add(quote.model)
        elif not (self.ceiling and quote.model in self.ceiling.uncounted):
            usd += charge.fees_usd
            self.spent += usd
            self._dearest[quote.model] = max(usd, self._dearest.get(quote.model, 0))

    def note(self, payer: str, usd: float, is_unsure: bool = False) -> None:
        """Change what no result accounts for."""
        left = round(self.unrecorded_usd.pop(payer, 0) + usd, 12)
        if left > 1e-9:
            self.unrecorded_usd[payer] = left
        if is_unsure:
            self.at_least.add(payer)
        self.on_change()


class Tab(Account):
    """One job's account with a wallet. `payer` is the name that its costs are listed under."""

    def __init__(self, wallet: Wallet, payer: str = JUDGES) -> None:
        self._wallet, self._payer = wallet, payer
        self._awaited: list[Quote] = []
        self._refused: set[Quote] = set()
        """The requests that found no room, and have found none since."""
        self._last_usd: dict[str, float] = {}
        self._usd, self._unpriced, self._is_closed = 0.0, 0, False

    async def admit(self, quote: Quote) -> None:
        """Ask the wallet, and await the request's charge."""
        if self._is_closed:
            raise BudgetSpent("Its job has ended.")
        last_usd = self._last_usd.get(quote.model, 0)
        if not self._wallet.has_room(quote, last_usd, self._awaited):
            self._refused.add(quote)
            raise BudgetSpent(f"It reached {self._wallet.ceiling} before it could finish.")
        self._refused.discard(quote)
        self._awaited.append(quote)

    async def charge(self, quote: Quote, charge: Charge) -> None:
        """Count an admitted request, unless the tab has been closed since."""
        if quote in self._awaited:
            self._awaited.remove(quote)
            self._wallet.count(quote, charge)
            usd = charge.usd
            self._usd += usd or 0
            is_unsure = usd is None or charge.is_unsure
            self._unpriced += (is_unsure and quote.usd != 0) or charge.fees_usd > 0
            if usd:
                self._last_usd[quote.model] = usd
                self._wallet.note(self._payer, usd)

    async def warn(self, notice: str) -> None:
        """Pass a notice on to the user."""
        self._wallet.notify(notice)

    def close(self, recorded_usd: float | None = 0) -> None:
        """End the job, given the cost that its result records. With no result, that is 0."""
        if self._is_closed:
            return
        self._is_closed, wallet = True, self._wallet
        wallet.was_reached |= bool(self._refused)
        lost = [quote for quote in self._awaited if quote.usd != 0]
        self._awaited.clear()
        for quote in lost:
            wallet.count(quote, Charge(None))
        # A plugin may pay for requests of its own, which then show only in its result.
        wallet.spent += max((recorded_usd or 0) - self._usd, 0)
        is_unsure = bool(lost or (self._unpriced and recorded_usd is not None))
        wallet.note(self._payer, -min(recorded_usd or 0, self._usd), is_unsure)


def own_account() -> Account:
    """Return the calling task's account. Outside an operation, that has no ceiling."""
    return current_account.get(None) or Tab(Wallet())


def uncountable(model: str) -> str:
    """Say why a model's requests stop under a ceiling that the user chose."""
    return f"{model} reported no usage, so --max-cost cannot count it"
