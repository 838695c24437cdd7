"""What the viewer remembers between requests. All but typed conditions is from the store."""

from threading import Lock

from openeval.core.codec import Address
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.recording.model import Recording
from openeval.core.scoring.diff import Diff
from openeval.store.ledger.ledger import Ledger
from openeval.store.ledger.reader import Reader
from openeval.store.live.history import HistoryStep, steps_of
from openeval.store.live.operations import OperationLog
from openeval.store.live.score_cache import ScoreCache
from openeval.store.live.slice_cache import SliceCache
from openeval.store.queries.diff import diff_between
from openeval.store.queries.matching import MatchingRuns

_RECORDINGS_KEPT = 3


class Cache:
    def __init__(self) -> None:
        self.operations, self._diffing = OperationLog(), Lock()
        self._forget()

    def catch_up(self, reader: Reader) -> None:
        if not self.operations.continues_in(reader):
            self.operations = OperationLog()
            self._forget()
        head, redacted_at = self.operations.head, self.operations.redacted_at
        self.operations.catch_up(reader)
        if self.operations.head != head:
            self._steps.clear()
        if self.operations.redacted_at != redacted_at:
            self._forget()

    def recording(self, reader: Reader, address: Address | None) -> Recording:
        if address is None:
            return Recording()
        found = self._recordings.pop(address, None) or Recording.decode(reader.blob(address))
        self._recordings[address] = found
        if len(self._recordings) > _RECORDINGS_KEPT:
            del self._recordings[next(iter(self._recordings))]
        return found

    def steps(self, run: str) -> list[HistoryStep]:
        if run not in self._steps:
            self._steps[run] = steps_of(self.operations, run)
        return self._steps[run]

    def title(self, reader: Reader, run: BenchmarkRun) -> tuple[str, str]:
        """A run's name and suite, which are in its definition."""
        if run.definition not in self._titles:
            definition = reader.definition(run.id)
            self._titles[run.definition] = (definition.name, definition.suite or "")
        return self._titles[run.definition]

    def diff(
        self, ledger: Ledger, run: str, before: int, after: int, categories: list[str]
    ) -> Diff:
        """Return the diff between two positions.

        The last one is kept, for turning its pages. This alone may be called out of turn.
        """
        with self._diffing:
            # If the cache is cleared meanwhile, the result goes into what was thrown away.
            kept, key = self._last_diff, (run, before, after, *categories)
            if key not in kept:
                kept.clear()
                with ledger.read() as reader:
                    kept[key] = diff_between(reader, run, before, after, categories)
            return kept[key]

    def _forget(self) -> None:
        self._steps: dict[str, list[HistoryStep]] = {}
        self._last_diff: dict[tuple[object, ...], Diff] = {}
        self._titles: dict[Address | None, tuple[str, str]] = {}
        self.scores, self.slices = ScoreCache(), SliceCache()
        self.searched_among: dict[tuple[object, ...], MatchingRuns] = {}
        self.stand_ins: dict[str, str] = {}
        self._recordings: dict[Address, Recording] = {}
