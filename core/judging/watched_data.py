"""Notes which columns of a case a judge depends on."""

from collections.abc import Callable, Mapping
from typing import Any

from openeval.core.benchmark.definition import Reads
from openeval.core.benchmark.templates import CaseData
from openeval.core.codec import Json, dumps, loads


class WatchedData(CaseData):
    """A private copy of a case's row, which notes what a new column could have changed."""

    def __init__(self, row: Mapping[str, Json], reads: Reads) -> None:
        super().__init__(loads(dumps(row)))
        self._reads = reads

    def _spelling(self, key: object) -> str | None:
        wanted = str(key).lower()
        found = next((name for name in dict.keys(self) if name.lower() == wanted), None)
        if found is None and wanted not in self._reads.absent_keys:
            self._reads.absent_keys.append(wanted)
        return found

    def __getitem__(self, key: str) -> Any:
        if self._reads.unread:
            self._reads.note_column(str(key))
        return super().__getitem__(key)

    def __bool__(self) -> bool:
        return bool(dict.keys(self))

    def __reduce__(self) -> Any:
        return CaseData, (dict(self),)


def _reading_all(method: Callable[..., object]) -> Callable[..., object]:
    def noted(self: WatchedData, *arguments: object) -> object:
        self._reads.whole_row = True
        return method(self, *arguments)

    return noted


for _name in (
    *("__iter__", "__reversed__", "__len__", "__eq__", "__ne__", "__repr__", "__or__", "__ror__"),
    *("keys", "items", "values", "copy", "pop", "popitem", "setdefault"),
):
    setattr(WatchedData, _name, _reading_all(getattr(dict, _name)))
