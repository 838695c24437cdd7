"""A long, immutable list in little memory."""

import pickle
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, TypeVar

import zstandard

Item = TypeVar("Item")


def pack(items: Sequence[object]) -> tuple[int, bytes]:
    """Compress one part of a `Packed`. The bytes never leave this process's memory."""
    return len(items), zstandard.compress(pickle.dumps(items, pickle.HIGHEST_PROTOCOL), 1)


class Packed(Sequence[Item]):
    """A sequence that is kept compressed, and unpacked a part at a time. It equals a like list."""

    def __init__(self, parts: Iterable[tuple[int, bytes]] = ()) -> None:
        kept = [(count, data) for count, data in parts if count]
        self._parts = [data for _, data in kept]
        self._starts = [0, *accumulate(count for count, _ in kept)]

    def __iter__(self) -> Iterator[Item]:
        return chain.from_iterable(map(_unpack, self._parts))

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        at = range(len(self))[index]
        part = bisect_right(self._starts, at) - 1
        return _unpack(self._parts[part])[at - self._starts[part]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, list | Packed) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


def _unpack(data: bytes) -> Any:
    return pickle.loads(zstandard.decompress(data))
