"""Finds the user's code that a result stands for, when it was stored without any."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from openeval.core.codec import Address


class FirstCode:
    """The versions that have code, in the order of their adoption, read only as far as needed.

    Versions that could match have the same `group`.
    """

    def __init__(self, versions: Iterable[Address], group: Callable[[Address], str]) -> None:
        self._unread, self._group = iter(versions), group
        self._read: dict[str, list[Address]] = defaultdict(list)

    def like(self, version: Address) -> Iterator[Address]:
        """Yield the adopted versions in the group of `version`, oldest first."""
        wanted = self._group(version)
        yield from self._read[wanted]
        for each in self._unread:
            self._read[group := self._group(each)].append(each)
            if group == wanted:
                yield each
