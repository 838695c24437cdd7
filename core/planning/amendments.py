"""The items of a plan that did not stay as planned."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from openeval.core.packed import Packed
from openeval.core.planning.steps import WorkItem

_PAGE, _RECENT = 1000, 4000


class Amendments:
    """Work items by the number of their step. All but the latest are packed, a page at a time."""

    def __init__(self, items: Iterable[tuple[int, WorkItem]] = ()) -> None:
        self._recent: dict[int, WorkItem] = {}
        self._packed = Packed[tuple[int, WorkItem]]()
        self._places = defaultdict[int, list[slice]](list)
        """Where the items of each page are in `_packed`, oldest first."""
        self._page = lru_cache(2)(self._read_page)
        for number, item in items:
            self.set(number, item)

    def __bool__(self) -> bool:
        return bool(self._recent or self._places)

    def set(self, number: int, item: WorkItem) -> None:
        """Put an item in place of a step's own, or of an earlier amendment."""
        self._recent[number] = item
        if len(self._recent) > _RECENT:
            self._pack()

    def get(self, number: int) -> WorkItem | None:
        """Return a step's amended item, if it has one. It is quickest in the order of the steps."""
        return self._recent.get(number) or self._page(number // _PAGE).get(number)

    def __iter__(self) -> Iterator[WorkItem]:
        for page in self._places:
            yield from (item for n, item in self._page(page).items() if n not in self._recent)
        yield from self._recent.values()

    def _pack(self) -> None:
        pages = defaultdict(list)
        for number, item in self._recent.items():
            pages[number // _PAGE].append((number, item))
        for page, items in pages.items():
            self._places[page].append(slice(len(self._packed), len(self._packed) + len(items)))
            self._packed.add(items)
        self._recent = {}
        self._page.cache_clear()

    def _read_page(self, page: int) -> dict[int, WorkItem]:
        return dict(each for place in self._places.get(page, ()) for each in self._packed[place])
