"""The slots for which logs give different runs, and nothing can decide between them."""

from openeval.core.events.slots import SlotKey
from openeval.store.importing.slot_conflicts import Bids, why_tied, winners
from openeval.store.ledger.reader import Reader


class Ties:
    """Counts such slots for each set of logs."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._found: dict[tuple[tuple[str, ...], str], tuple[SlotKey, int]] = {}

    def add(self, bids: Bids) -> None:
        """Look among the bids for some slots."""
        for key, each in bids.items():
            if len(each) > 1 and len(tied := winners(self._reader, each)) > 1:
                tie = tuple(sorted(bid.log.path for bid in tied)), why_tied(tied)
                first, count = self._found.get(tie, (key, 0))
                self._found[tie] = min(first, key), count + 1

    def messages(self) -> list[str]:
        """Say of each set of logs where they clash, and what to do."""
        return [
            f"{' and '.join(paths)} give different runs or scores for {first}"
            f"{f' and {count - 1:,} more' if count > 1 else ''}, and {why}"
            for (paths, why), (first, count) in sorted(self._found.items())
        ]
