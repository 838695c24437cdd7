"""What each operation did and what the work cost, from one pass over the log.

The log only grows, so a reader that stays open folds in just the new events.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

from openeval.core.codec import Address
from openeval.core.events import payloads as kinds
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRun, Event, JudgeRun
from openeval.core.models.wallet import JUDGES
from openeval.core.recording.metrics import covered
from openeval.store.db.schema import events
from openeval.store.ledger.reader import Head, Reader
from openeval.store.live.efforts import Effort, Series, with_unrecorded
from openeval.store.projections.spending import unrecorded_costs

WorkState = Literal[kinds.OperationState, "running", "killed", "at_ceiling", "waiting"]
"""`waiting` is work that ended with batches still to be collected."""


def payer_of(record: EvalRun | JudgeRun) -> str:
    """Name whose cost an execution is: its model's, or that of `JUDGES`."""
    return record.model if isinstance(record, EvalRun) else JUDGES


@dataclass
class Work:
    """The progress of an operation that announced its work."""

    plan: kinds.OperationStarted
    run: str
    operation: str
    efforts: dict[str, Series] = field(default_factory=lambda: defaultdict(Series))
    starts: list[tuple[int, int, kinds.EvalRunStarted]] = field(default_factory=list)
    """Each with its position and time."""
    ends: dict[str, int] = field(default_factory=dict)
    unusual: list[tuple[int, EvalRun | JudgeRun]] = field(default_factory=list)
    """The executions that did not complete, each with its position."""
    is_preview: bool = False
    finish: kinds.OperationFinished | None = None
    """None until it has finished, and for ever if it was killed."""

    @property
    def command(self) -> str:
        """The command, as it was typed."""
        return self.plan.command + " --preview" * self.is_preview

    def state(self, is_at_work: bool) -> WorkState:
        """Say how it stands. Only the caller can tell whether its process still lives."""
        if is_at_work:
            return "running"
        if self.finish is None:
            return "killed"
        if self.finish.state == "stopped":
            return "stopped"
        if self.finish.deferred and self.finish.ceiling_usd is not None:
            return "at_ceiling"
        return "waiting" if self.finish.waiting else "completed"


@dataclass
class OperationSummary:
    """All that one operation did to one benchmark run."""

    actor: str
    first: int
    started_at: int
    last: int = 0
    ended_at: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    """Of its events, by type."""
    causes: set[kinds.SelectionCause] = field(default_factory=set)
    """Of its changes of selection."""
    reason: Address | None = None
    snapshots: dict[int, str] = field(default_factory=dict)
    """By position."""
    work: Work | None = None
    command: str | None = None
    """The command that adopted a definition, where the event names it."""
    models: set[str] = field(default_factory=set)
    """Those whose runs it recorded."""
    subjects: list[int] = field(default_factory=list)
    """The positions of the events that say what it was about: files, overrides and models."""


class OperationLog:
    """A summary of every operation up to `head`."""

    def __init__(self) -> None:
        self.head = Head()
        self.redacted_at = 0
        self._entries: dict[str, dict[str, OperationSummary]] = defaultdict(dict)
        self._efforts: dict[str, dict[str, Series]] = defaultdict(lambda: defaultdict(Series))
        self._spans: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._span_positions: dict[str, list[int]] = defaultdict(list)
        self._durations: dict[tuple[tuple[str, int], ...], float] = {}

    def continues_in(self, reader: Reader) -> bool:
        """Tell whether the store still has this history, and was not replaced by another."""
        return reader.head(self.head.position) == self.head

    def catch_up(self, reader: Reader) -> None:
        """Fold in the events after `head`."""
        last = None
        try:
            for event in reader.events(events.c.position > self.head.position):
                self._add(event)
                last = event
        finally:  # After a failed read, no event may be counted twice.
            if last:
                self.head = Head(last.position, last.hash, last.time)

    def entries(self, run: str) -> Iterable[OperationSummary]:
        """Return a run's operations, oldest first."""
        return self._entries[run].values()

    def newest_work(self, run: str, at: int) -> OperationSummary | None:
        """Return the last operation that announced work, of those begun by a position."""
        entries = reversed(self._entries[run].values())
        return next((each for each in entries if each.work and each.first <= at), None)

    def efforts(self, reader: Reader, run: BenchmarkRun, at: int) -> dict[str, Effort]:
        """Add up every execution, selected or not, by model and under `JUDGES`."""
        parts = defaultdict(list)
        for member in run.family:
            for name, series in self._efforts[member].items():
                parts[name].append(series.at(at))
        totals = {name: Effort.total(each) for name, each in parts.items()}
        return with_unrecorded(totals, unrecorded_costs(reader, run.family, at))

    def duration_ms(self, run: BenchmarkRun, at: int) -> float | None:
        """Return for how long any candidate or judge was at work."""
        counts = tuple((each, bisect_right(self._span_positions[each], at)) for each in run.family)
        if counts not in self._durations:
            spans = chain.from_iterable(self._spans[member][:n] for member, n in counts)
            self._durations[counts] = covered(spans)
        return self._durations[counts] or None

    def _add(self, event: Event) -> None:
        entries, payload = self._entries[event.run], event.payload
        if (entry := entries.get(event.operation)) is None:
            entry = OperationSummary(event.actor, event.position, event.time)
            entries[event.operation] = entry
        entry.last, entry.ended_at = event.position, event.time
        entry.counts[event.type] += 1
        entry.reason = entry.reason or getattr(payload, "reason", None)
        match payload:
            case JudgeRun() | EvalRun():
                self._add_execution(event, payload, entry.work)
                if isinstance(payload, EvalRun):
                    entry.models.add(payload.model)
            case kinds.EvalRunStarted() if entry.work:
                entry.work.starts.append((event.position, event.time, payload))
            case kinds.SelectionChanged():
                entry.causes.add(payload.cause)
            case kinds.OperationStarted():
                entry.work = Work(payload, event.run, event.operation)
                entry.work.is_preview = payload.purpose == "preview"
            case kinds.OperationFinished() if entry.work:
                entry.work.finish = payload
            case kinds.DefinitionAdopted():
                entry.command = payload.command
            case kinds.SourceImported() | kinds.ScoreOverridden() | kinds.ModelsChanged():
                entry.subjects.append(event.position)
            case kinds.SnapshotNamed():
                entry.snapshots[event.position] = payload.name
            case kinds.TextRedacted():
                self.redacted_at = event.position

    def _add_execution(self, event: Event, record: EvalRun | JudgeRun, work: Work | None) -> None:
        name = payer_of(record)
        self._efforts[event.run][name].add(event.position, record)
        if record.started_at and record.elapsed_ms:
            start = record.started_at / 1000
            self._spans[event.run].append((start, start + record.elapsed_ms))
            self._span_positions[event.run].append(event.position)
        if work:
            work.efforts[name].add(event.position, record)
            if isinstance(record, EvalRun):
                work.ends[record.id] = event.position
            elif record.purpose == "preview":  # The first release announced no purpose.
                work.is_preview = True
            is_decided = isinstance(record, EvalRun) and record.stopped_early
            if record.state != "completed" and not is_decided:
                work.unusual.append((event.position, record))
