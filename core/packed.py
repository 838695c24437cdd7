"""Long lists in little memory, whose items never change."""

import pickle
import weakref
from abc import abstractmethod
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from operator import eq
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import Any, Generic, TypeVar

import zstandard

from openeval.core.chunking import chunked

Item = TypeVar("Item")

_IN_MEMORY, _PART = 8 << 20, 500


def packed(items: Iterable[Item], size: int = _PART) -> Sequence[Item]:
    """Collect a stream: as a list if it has at most `size` items, else in parts of that many."""
    packer = Packer[Item](size)
    packer.extend(items)
    return packer.done()


class Packer(Generic[Item]):
    """Collects items for `packed`, where they do not come as one stream."""

    def __init__(self, size: int = _PART) -> None:
        self._size, self._waiting, self._packed = size, list[Item](), Packed[Item]()

    def __len__(self) -> int:
        return len(self._packed) + len(self._waiting)

    def __iter__(self) -> Iterator[Item]:
        return chain(self._packed, self._waiting)

    def extend(self, items: Iterable[Item]) -> None:
        """Add some items."""
        for some in chunked(items, self._size):
            self._waiting += some
            if len(self._waiting) > self._size:
                self._packed.add(self._waiting[: self._size])
                del self._waiting[: self._size]

    def done(self) -> Sequence[Item]:
        """Return all that was added. Nothing may be added afterwards."""
        if not self._packed:
            return self._waiting
        self._packed.add(self._waiting)
        return self._packed


class PackedQueue(Generic[Item]):
    """A queue of which only the two ends are unpacked."""

    def __init__(self, size: int = _PART) -> None:
        self._size, self._front, self._back = size, deque[Item](), list[Item]()
        self._middle, self._taken = Packed[Item](), 0

    def __len__(self) -> int:
        return len(self._front) + len(self._middle) - self._taken + len(self._back)

    def append(self, item: Item) -> None:
        """Add an item at the end."""
        self._back.append(item)
        if len(self._back) >= self._size:
            self._middle.add(self._back)
            self._back = []

    def front(self) -> deque[Item]:
        """Return the first few items. One that is taken from there has left the queue."""
        if not self._front:
            self._front += self._middle[self._taken : self._taken + self._size]
            self._taken += len(self._front)
        if not self._front:
            self._front, self._back = deque(self._back), []
        return self._front

    def drain(self) -> Iterator[Item]:
        """Take out each item in turn."""
        while self:
            yield self.front().popleft()


class LazyList(Sequence[Item]):
    """A sequence whose items are made as they are read. It equals a like list."""

    def __getitem__(self, index: Any) -> Any:
        at = range(len(self))[index]
        return list(map(self._item, at)) if isinstance(at, range) else self._item(at)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | LazyList):
            return False
        return len(self) == len(other) and all(map(eq, self, other))

    def __add__(self, other: Iterable[Item]) -> list[Item]:
        return [*self, *other]

    def __radd__(self, other: Iterable[Item]) -> list[Item]:
        return [*other, *self]

    def __repr__(self) -> str:
        return repr(list(self))

    @abstractmethod
    def _item(self, at: int) -> Item:
        """Make the item at an index that is in range."""


class Mapped(LazyList[Item]):
    """What a function makes of each item of another sequence."""

    def __init__(self, make: Callable[[Any], Item], sources: Sequence[Any]) -> None:
        self._make, self._sources = make, sources

    def __iter__(self) -> Iterator[Item]:
        return map(self._make, self._sources)

    def __len__(self) -> int:
        return len(self._sources)

    def _item(self, at: int) -> Item:
        return self._make(self._sources[at])


class Packed(LazyList[Item]):
    """A sequence that is kept compressed, and unpacked a part at a time.

    Past a few megabytes, the parts go to a temporary file that has no name.
    """

    def __init__(self, parts: Iterable[Sequence[Item]] = ()) -> None:
        self._file, self._seeking = SpooledTemporaryFile(_IN_MEMORY), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._starts, self._offsets = [0], [0]
        self._last: tuple[int, Sequence[Item]] = -1, ()
        for part in parts:
            self.add(part)

    @property
    def parts(self) -> int:
        """How many parts it has."""
        return len(self._starts) - 1

    def add(self, items: Sequence[Item]) -> None:
        """Add some items at the end, as one part. Only this process ever reads its bytes."""
        if items:
            data = zstandard.compress(pickle.dumps(items, pickle.HIGHEST_PROTOCOL), 1)
            with self._seeking:
                self._file.seek(self._offsets[-1])
                self._offsets.append(self._offsets[-1] + self._file.write(data))
                self._starts.append(self._starts[-1] + len(items))

    def __iter__(self) -> Iterator[Item]:
        return chain.from_iterable(map(self._read, range(self.parts)))

    def __len__(self) -> int:
        return self._starts[-1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Packed, (list(map(self._read, range(self.parts))),)

    def _item(self, at: int) -> Item:
        part, last = bisect_right(self._starts, at) - 1, self._last
        if last[0] != part:
            last = self._last = part, self._read(part)
        return last[1][at - self._starts[part]]

    def _read(self, part: int) -> Sequence[Item]:
        with self._seeking:
            self._file.seek(self._offsets[part])
            data = self._file.read(self._offsets[part + 1] - self._offsets[part])
        items: Sequence[Item] = pickle.loads(zstandard.decompress(data))
        return items
