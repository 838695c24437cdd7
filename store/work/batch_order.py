"""Shuffles batched work, so that its first replies show what the rest will cost."""

from collections import defaultdict
from collections.abc import Iterator
from math import log2

from openeval.core.packed import PackedQueue
from openeval.store.batching.replay import digest
from openeval.store.work.tracker import Task

_TIERS_A_DOUBLING, _PART = 4, 50


class ShuffledTasks:
    """Gives tasks back in an order of which any start is nearly a random sample of the evals.

    A whole shuffle would need all in memory, so each falls by lot into a tier, and the tiers grow
    in size. The models of one eval and repetition stay together.
    """

    def __init__(self) -> None:
        self._tiers = defaultdict[int, PackedQueue[Task]](lambda: PackedQueue(_PART))

    def __bool__(self) -> bool:
        return bool(self._tiers)

    def append(self, task: Task) -> None:
        """Add a task."""
        item = task.step.item
        lot = int(digest([item.eval, item.repetition])[:4], 16) + 1
        self._tiers[int(_TIERS_A_DOUBLING * log2(lot))].append(task)

    def drain(self) -> Iterator[Task]:
        """Take out each task in turn."""
        for tier in sorted(self._tiers):
            yield from self._tiers.pop(tier).drain()
