"""Notes in the ledger what an operation has spent beside the costs of its results."""

from collections.abc import Collection

from openeval.core.events.payloads import SpendingNoted
from openeval.core.models.cost import Cost
from openeval.core.models.wallet import Wallet
from openeval.store.batching.balance import Balance
from openeval.store.ledger.writer import Writer


class SpendingNotes:
    """Follows a wallet. A kill leaves no time to speak, so `payers` are unsure until `stop`."""

    def __init__(
        self, run: str, wallet: Wallet, payers: Collection[str], balance: Balance | None = None
    ) -> None:
        self._run, self._wallet, self._payers = run, wallet, payers
        self._noted, self.balance = SpendingNoted(), balance or Balance()

    @property
    def beside(self) -> Cost:
        """What the operation has spent beside its results' costs."""
        usd, is_unsure = sum(self.balance.usd.values()), bool(self.balance.at_least)
        return Cost.total([self._wallet.unrecorded, Cost(None, usd, 0, is_unsure)])

    @property
    def is_due(self) -> bool:
        """Whether the last note is out of date."""
        return self._note() != self._noted

    def write(self, writer: Writer) -> None:
        """Append a note, if one is due."""
        if (note := self._note()) != self._noted:
            writer.append(self._run, note)
            self._noted = note

    def stop(self) -> None:
        """Take it that no further request will be sent."""
        self._payers = ()

    def _note(self) -> SpendingNoted:
        usd = dict(self._wallet.unrecorded_usd)
        for payer, batched in self.balance.usd.items():
            if abs(batched) > 1e-12:
                usd[payer] = usd.get(payer, 0) + batched
        at_least = self._wallet.at_least.union(self._payers, self.balance.at_least)
        return SpendingNoted(usd, sorted(at_least))
