"""Scans eval runs for a query, in the log's order. It keeps no text, so `redact` misses none."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import select

from openeval.core.chunking import chunked
from openeval.core.codec import Address, loads
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRun, JudgeRun, read_payload
from openeval.core.recording.model import Recording
from openeval.core.searching.passages import Found, in_reasons, in_recording
from openeval.core.searching.query import Query
from openeval.store.db.schema import eval_runs, events, judge_runs
from openeval.store.ledger.reader import Reader

_RUNS_AT_ONCE = 400
_BYTES_AT_ONCE = 4 << 20


class Hit(NamedTuple):
    """An eval run that has passages."""

    run: EvalRun
    selected: bool
    trace: list[Found]
    reasons: list[tuple[JudgeRun, Found]]

    @property
    def passages(self) -> int:
        """How many it has."""
        return len(self.trace) + len(self.reasons)


class Step(NamedTuple):
    """One eval run that has been searched."""

    position: int
    hit: Hit | None


class _Subject(NamedTuple):
    position: int
    run: EvalRun
    judgments: Collection[str] | None
    """The selected ones, or None if the run itself is not selected."""


@dataclass(frozen=True)
class Scan:
    """A search of one benchmark run at one position."""

    reader: Reader
    run: BenchmarkRun
    at: int
    query: Query
    everything: bool = False
    """Whether to search the eval runs and judgments that are not selected, too."""
    among: Collection[str] | None = None
    """The ids of the eval runs that a filter leaves."""
    keeps_model: Callable[[str], bool] | None = None

    def steps(self, after: int = 0) -> Iterator[Step]:
        """Search each eval run that was recorded after a position."""
        while subjects := self._subjects(after):
            after = subjects[-1].position
            wanted = [
                each
                for each in subjects
                if (self.everything or each.judgments is not None)
                and (self.among is None or each.run.id in self.among)
                and (self.keeps_model is None or self.keeps_model(each.run.model))
            ]
            for some in _by_size(wanted):
                yield from self._search(some)

    def one(self, run: EvalRun) -> Hit | None:
        """Search one eval run. If it is not selected, all its judgments are searched."""
        return next(self._search(self._with_selection([(0, run)]))).hit

    def _subjects(self, after: int) -> list[_Subject]:
        query = (
            select(events.c.position, events.c.type, events.c.version, events.c.payload)
            .join_from(eval_runs, events, eval_runs.c.position == events.c.position)
            .where(eval_runs.c.run.in_(self.run.family))
            # PostgreSQL would otherwise walk the log from its start for each batch.
            .where(eval_runs.c.position > after, events.c.position > after)
            .where(eval_runs.c.position <= self.at)
            .order_by(eval_runs.c.position)
            .limit(_RUNS_AT_ONCE)
        )
        rows = self.reader.db.execute(query).all()
        read = ((at, read_payload(kind, version, stored)) for at, kind, version, stored in rows)
        return self._with_selection([(at, run) for at, run in read if isinstance(run, EvalRun)])

    def _with_selection(self, runs: Sequence[tuple[int, EvalRun]]) -> list[_Subject]:
        keys = [run.slot.text for _, run in runs]
        slots = map(loads, self.reader.timeline(self.run.id, "slot").get(keys, self.at).values())
        selected = {
            slot.get("eval_run"): slot.get("judgments", {}).values()
            for slot in slots
            if slot.get("active", True)
        }
        return [_Subject(at, run, selected.get(run.id)) for at, run in runs]

    def _search(self, subjects: Sequence[_Subject]) -> Iterator[Step]:
        judgments = self._judgments(subjects)
        details = self._candidates(each.detail for run in judgments.values() for each in run)
        recordings = self._candidates(each.run.recording for each in subjects)
        for position, run, selected in subjects:
            trace: list[Found] = []
            if stored := recordings.get(run.recording):
                self.query.begin(len(stored))
                trace = in_recording(self.query, Recording.decode(stored))
            reasons = []
            for judged in judgments.get(run.id, ()):
                if stored := details.get(judged.detail):
                    self.query.begin(len(stored))
                    reasons += [(judged, found) for found in in_reasons(self.query, stored)]
            if trace or reasons:
                yield Step(position, Hit(run, selected is not None, trace, reasons))
            else:
                yield Step(position, None)

    def _judgments(self, subjects: Sequence[_Subject]) -> dict[str, list[JudgeRun]]:
        whole = [each.run.id for each in subjects if self.everything or each.judgments is None]
        chosen = [] if self.everything else [j for each in subjects for j in each.judgments or ()]
        found: dict[str, list[JudgeRun]] = {}
        for judged in (
            *self.reader.records(judge_runs.c.eval_run, whole, judge_runs.c.position <= self.at),
            *self.reader.records(judge_runs.c.id, chosen),
        ):
            found.setdefault(judged.eval_run, []).append(judged)
        return found

    def _candidates(self, addresses: Iterable[Address | None]) -> dict[Address | None, bytes]:
        """Read blobs, and keep those that may match."""
        return {
            address: stored
            for some in chunked(dict.fromkeys(filter(None, addresses)), _RUNS_AT_ONCE)
            for address, stored in self.reader.blobs.many(some).items()
            if self.query.may_match(stored)
        }


def _by_size(subjects: Iterable[_Subject]) -> Iterator[list[_Subject]]:
    batch: list[_Subject] = []
    size = 0
    for each in subjects:
        batch.append(each)
        if (size := size + each.run.size) >= _BYTES_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
