"""Reads the case data and the metrics of many recordings."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from openeval.core.batches import batches
from openeval.core.codec import Json, loads
from openeval.core.events.payloads import EvalRun
from openeval.store.ledger.reader import Reader

_Runs: TypeAlias = Iterable[tuple[int, EvalRun]]
_Found: TypeAlias = Iterator[tuple[int, dict[str, Json]]]


class Extracts:
    """Streams what eval runs hold beside their traces. Each keeps the number that it came with."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader

    def data(self, runs: _Runs, path: str | None = None) -> _Found:
        """Stream the case data of imported runs. With `path`, what lies outside may be absent."""
        return self._from_recordings(runs, "data")

    def metrics(self, runs: _Runs, path: str | None = None) -> _Found:
        """Stream the metrics by their dotted paths. With `path`, the others may be absent."""
        return ((n, dict(_flat(each))) for n, each in self._from_recordings(runs, "metrics"))

    def _from_recordings(self, runs: _Runs, part: str) -> _Found:
        for some in batches(runs, 20):
            blobs = self._reader.blobs.many(run.recording for _, run in some if run.recording)
            for number, run in some:
                yield number, loads(blobs[run.recording]).get(part, {}) if run.recording else {}


def _flat(metrics: Mapping[str, Json], prefix: str = "") -> Iterator[tuple[str, Json]]:
    for name, value in metrics.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
