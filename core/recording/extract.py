"""An extract: the short case data and the metrics of several recordings, in one small blob.

It spares a filter from reading the recordings. It is made of stored recordings and is a blob like
them, so it holds no text that they lack, and a redaction masks both.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from openeval.core.codec import Json, dumps, loads
from openeval.core.recording.model import Recording

_LONGEST_VALUE, _LARGEST_OBJECT, _DEEPEST = 200, 1500, 4
_WORTH_A_SUMMARY, _LARGEST_SUMMARY = 2000, 3000


@dataclass
class Extract:
    """A row for each of some recordings."""

    data: list[dict[str, Json]] = field(default_factory=list)
    left_out: list[list[str]] = field(default_factory=list)
    """The paths of the values that were too long to copy, in any row."""
    metrics: dict[str, list[Json]] = field(default_factory=dict)
    """By dotted path, each row's value or None. A list ends with the last row that has one."""

    def add(self, recording: bytes) -> int:
        """Add an encoded recording, or its `summary_of`, and return its row."""
        fields, row = loads(recording), len(self.data)
        self.data.append(self._shortened(fields.get("data", {}), []))
        for name, value in _flat(fields.get("metrics", {})):
            column = self.metrics.setdefault(name, [])
            column += [None] * (row - len(column))
            column[row:] = [value]
        return row

    def _shortened(self, values: Mapping[str, Json], path: list[str]) -> dict[str, Json]:
        kept = {}
        for name, value in values.items():
            most, inner = _LONGEST_VALUE, [*path, name]
            if isinstance(value, dict) and len(path) < _DEEPEST:
                value, most = self._shortened(value, inner), _LARGEST_OBJECT
            if len(dumps(value)) <= most:
                kept[name] = value
            elif inner not in self.left_out:
                self.left_out.append(inner)
        return kept

    def has_data(self, path: str | None) -> bool:
        """Tell whether `data` is whole along a placeholder's path, or with None everywhere."""
        wanted = _words(path or "")
        cut = (_words(".".join(each)) for each in self.left_out)
        return not any(each[: len(wanted)] == wanted[: len(each)] for each in cut)

    def metrics_of(self, row: int, name: str | None = None) -> dict[str, Json]:
        """Return a row's known metrics by their dotted paths, or only the one with this name."""
        columns = self.metrics.items() if name is None else [(name, self.metrics.get(name, []))]
        return {n: each[row] for n, each in columns if row < len(each) and each[row] is not None}

    def encode(self) -> bytes:
        """Return the bytes that the store keeps. They name no field, for a redaction to hit."""
        return dumps([self.data, self.left_out, self.metrics])

    @classmethod
    def decode(cls, data: bytes) -> "Extract":
        """Read what `encode` wrote."""
        return cls(*loads(data))


def summary_of(recording: Recording, size: int) -> bytes | None:
    """Return all that an extract takes of a recording of `size` bytes, if that saves reading it."""
    if size < _WORTH_A_SUMMARY:
        return None
    summary = dumps({"data": recording.data, "metrics": recording.metrics})
    return summary if len(summary) <= _LARGEST_SUMMARY else None


def _words(path: str) -> list[str]:
    return re.findall(r"\w+", path.lower())


def _flat(metrics: Mapping[str, Json], prefix: str = "") -> Iterator[tuple[str, Json]]:
    for name, value in metrics.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif value is not None:
            yield prefix + name, value
