"""A long list, a page at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Generic, TypeVar

Item = TypeVar("Item")

_ALL_OFFERED = 12
_NEAR = 3


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: Sequence[Item]
    number: int
    size: int
    total: int

    @classmethod
    def of(cls, items: Sequence[Item], number: int, size: int = 50) -> "Page[Item]":
        """A number past either end gives the page at that end."""
        number = max(1, min(number, ceil(len(items) / size)))
        return cls(items[(number - 1) * size : number * size], number, size, len(items))

    @property
    def start(self) -> int:
        return (self.number - 1) * self.size

    @property
    def indexes(self) -> range:
        return range(self.start, self.start + len(self.items))

    @property
    def count(self) -> int:
        return ceil(self.total / self.size)

    @property
    def numbers(self) -> list[int | None]:
        """The pages to offer: both ends and those near this one. None stands for a gap."""
        near = range(max(1, self.number - _NEAR), min(self.count, self.number + _NEAR) + 1)
        if self.count <= _ALL_OFFERED:
            near = range(1, self.count + 1)
        before = [1, None if near.start > 3 else 2][: near.start - 1]
        after = [self.count, None if near.stop < self.count - 1 else self.count - 1]
        return [*before, *near, *reversed(after[: self.count + 1 - near.stop])]
