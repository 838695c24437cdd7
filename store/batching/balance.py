"""Keeps a batch's cost in the ledger from its collection on, and counts it only once."""

from collections import defaultdict


class Balance:
    """By payer, what an operation has collected, less the costs that its results took over.

    It is negative where the results were made of replies that an earlier operation collected.
    """

    def __init__(self) -> None:
        self.usd = defaultdict[str, float](float)
        self.at_least: set[str] = set()
        """The payers with a batch whose whole cost is not known."""
