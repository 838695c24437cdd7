"""What the slots of one eval and one model add up to.

Sums are integers, so adding and removing slots in any order gives exactly the same tally.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TypeAlias

import orjson

from openeval.core.codec import sorted_dumps
from openeval.core.events.scores import NOT_APPLICABLE, Score
from openeval.core.events.slots import IMPORTED, Slot

UNIT = 10**15
"""A full score, in the units of a sum."""
_NO_GROUP = "\t"
"""The group of a change that counts no slot in. No name has a tab."""

Values: TypeAlias = Mapping[str, Score]
"""By criterion."""
Counts: TypeAlias = dict[str, list[int]]
"""Criterion → [judgments that name it, scores that are numbers, the sum of fractions, 1s].

A row with any fraction or n/a has two more items: how many of each.
"""


@dataclass
class Tally:
    """The sums of one eval and model, with our scores and the imported ones kept apart."""

    group: str = ""
    slots: int = 0
    stale: int = 0
    judged: dict[str, int] = field(default_factory=dict)
    own: Counts = field(default_factory=dict)
    imported: Counts = field(default_factory=dict)
    retries: int = 0

    def add(self, slot: Slot, values: Mapping[str, Values], overrides: Values, sign: int) -> None:
        """Count a slot in, or with `sign` -1 out. `values` holds its judge runs' scores by id."""
        if not slot.active:
            return
        self.slots += sign
        self.stale += sign * len(slot.stale)
        self.retries += sign * slot.retries
        if sign > 0:
            self.group = slot.group
        own: dict[str, Score] = {}
        imported: Values = {}
        for judge, judge_run in slot.judgments.items():
            if judge == IMPORTED:
                imported = values[judge_run]
            else:
                own.update(values[judge_run])
                if count := self.judged.pop(judge, 0) + sign:
                    self.judged[judge] = count
        _count(self.own, own, overrides, sign)
        if imported or overrides:
            _count(self.imported, imported, overrides, sign)

    @classmethod
    def change(cls) -> "Tally":
        """Return an empty one, in which to count slots out and in for `apply`."""
        return cls(_NO_GROUP)

    def apply(self, change: "Tally") -> None:
        """Count out and in all that a `change` has."""
        self.slots += change.slots
        self.stale += change.stale
        self.retries += change.retries
        if change.group != _NO_GROUP:
            self.group = change.group
        for judge, more in change.judged.items():
            if count := self.judged.pop(judge, 0) + more:
                self.judged[judge] = count
        for counts, changes in ((self.own, change.own), (self.imported, change.imported)):
            for criterion, added in changes.items():
                row = list(map(sum, zip_longest(counts.pop(criterion, ()), added, fillvalue=0)))
                _count_rare(row, 0, 0)
                if any(row):
                    counts[criterion] = row

    def encode(self) -> bytes:
        """Return the stored form. The same tally always has the same bytes."""
        parts = [self.group, self.slots, self.stale, self.judged, self.own, self.imported]
        return sorted_dumps([*parts, self.retries])

    @classmethod
    def decode(cls, data: bytes) -> "Tally":
        """Read the stored form."""
        return cls(*orjson.loads(data))


def _count(counts: Counts, values: Values, overrides: Values, sign: int) -> None:
    for criterion, value in ({**values, **overrides} if overrides else values).items():
        row = counts.get(criterion) or counts.setdefault(criterion, [0, 0, 0, 0])
        if criterion in values:
            row[0] += sign
        if value == NOT_APPLICABLE:
            _count_rare(row, 0, sign)
        elif value is not None:
            row[1] += sign
            if value == 1:
                row[3] += sign
            elif value:
                row[2] += sign * round(value * UNIT)
                _count_rare(row, sign, 0)
        if not any(row):
            del counts[criterion]


def _count_rare(row: list[int], fractions: int, not_applicable: int) -> None:
    if len(row) > 4:
        fractions, not_applicable = fractions + row[4], not_applicable + row[5]
    row[4:] = [fractions, not_applicable] if fractions or not_applicable else []
