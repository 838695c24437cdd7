"""Logs that were imported without a note of their claims, as in the first release's stores."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.ids import derived_id
from openeval.core.events.payloads import EvalRun, Event, SelectionChanged, SourceImported
from openeval.core.events.slots import IMPORTED, Slot, SlotKey
from openeval.store.db.schema import events
from openeval.store.db.scratch import Scratch, Spool
from openeval.store.importing.logs import Claim, ClaimKind, Log, cell_of, with_claims
from openeval.store.importing.slot_conflicts import SESSION
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer


def unnoted_logs(reader: Reader, run: BenchmarkRun) -> dict[str, Log]:
    """Return a log, by its id, for each path that a run has imported."""
    logs: dict[str, Log] = {}
    for event in _events(reader, run, SourceImported.TYPE):
        if isinstance(source := event.payload, SourceImported) and event.key:
            report = reader.json(source.report)["source"]
            id = derived_id("log", report["path"])
            logs[id] = replace(
                log := logs.get(id, Log(id, report["path"])),
                source=source.id,
                format=source.format,
                recordings=report["recordings"],
                versions=[*log.versions, source.id],
            )
    return logs


def with_unnoted_claims(
    writer: Writer, scratch: Scratch, run: BenchmarkRun, logs: Mapping[str, Log]
) -> dict[str, Log]:
    """Return the logs with their claims: the slots that each was the last to give a run."""
    owners = {version: log.id for log in logs.values() for version in log.versions}
    given: Spool[tuple[SlotKey, str, Slot]] = scratch.spool(lambda each: each[0].text)
    for source, event in _selections(writer, run):
        assert isinstance(event.payload, SelectionChanged)
        if source in owners:
            given.extend((key, owners[source], slot) for key, slot in event.payload.outcomes())
    claims: dict[str, Spool[Claim]] = {id: scratch.spool(cell_of) for id in logs}
    for (some,) in scratch.batches(given):
        last = {key: (log, slot) for key, log, slot in some}
        runs = writer.eval_runs(slot.eval_run or "" for _, slot in last.values())
        for key, (log, slot) in last.items():
            kind, started_at = _as_imported(writer, run, runs.get(slot.eval_run or ""))
            judgment = slot.judgments.get(IMPORTED)
            claims[log].append(Claim(key, slot.group, slot.eval_run, judgment, kind, started_at))
    found = {id: with_claims(writer, log, claims[id]) for id, log in logs.items()}
    writer.flush()
    return found


def chosen_slots(reader: Reader, run: BenchmarkRun) -> dict[SlotKey, int]:
    """Return the position at which a person last selected, reverted or recorded each slot."""
    chosen: dict[SlotKey, int] = {}
    for source, event in _selections(reader, run):
        change = event.payload
        assert isinstance(change, SelectionChanged)
        if source is None and change.cause in ("selected", "reverted", "imported"):
            chosen |= {key: event.position for key, _ in change.outcomes()}
    return chosen


def imported_at(reader: Reader, run: BenchmarkRun, source: str | None) -> int:
    """Return the position at which a version of a log was imported."""
    found = (reader.keyed(f"{each}:{source}") for each in run.family)
    return max((event.position for event in found if event), default=0)


def _selections(reader: Reader, run: BenchmarkRun) -> Iterator[tuple[str | None, Event]]:
    """Yield each change of selection, with the source whose import made it, if any."""
    waiting: list[int] = []
    operation = None

    def made_by(source: str | None) -> Iterator[tuple[str | None, Event]]:
        yield from ((source, reader.event(position)) for position in waiting)
        waiting.clear()

    for event in _events(reader, run, SelectionChanged.TYPE, SourceImported.TYPE):
        if operation != event.operation:
            yield from made_by(None)
        operation = event.operation
        if isinstance(event.payload, SourceImported):
            yield from made_by(event.payload.id)
        elif isinstance(event.payload, SelectionChanged) and event.payload.cause == "imported":
            waiting.append(event.position)
        else:
            yield None, event
    yield from made_by(None)


def _events(reader: Reader, run: BenchmarkRun, *types: str) -> Iterator[Event]:
    return reader.events(events.c.type.in_(types), events.c.run.in_(run.family))


def _as_imported(
    reader: Reader, benchmark_run: BenchmarkRun, run: EvalRun | None
) -> tuple[ClaimKind, int | None]:
    """Only a start time that is part of a run's id is the source's own, and not a file's."""
    if run is None or run.recording is None:
        return "counted", None
    parts = (*run.slot, run.recording, run.state, run.started_at)
    is_own = any(derived_id("eval", each, *parts) == run.id for each in benchmark_run.family)
    if SESSION in reader.json(run.recording).get("origin", ()):
        return "session", run.started_at if is_own else None
    return ("numbered", run.started_at) if is_own else ("counted", None)
