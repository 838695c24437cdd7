"""Logs that were imported without a note of their claims, as in the first release's stores."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace

from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.ids import derived_id
from openeval.core.events.payloads import EvalRun, Event, JudgeRun, SelectionChanged, SourceImported
from openeval.core.events.slots import IMPORTED, Slot, SlotKey
from openeval.core.recording.model import Recording
from openeval.store.db.schema import events
from openeval.store.importing.cells import Cells
from openeval.store.importing.intake import Draft
from openeval.store.importing.logs import Claim, ClaimKind, Log
from openeval.store.importing.slot_conflicts import SESSION
from openeval.store.ledger.reader import Reader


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


def unnoted_claims(
    reader: Reader, run: BenchmarkRun, logs: Collection[Log]
) -> dict[str, list[Claim]]:
    """Return each log's claims: the slots that it was the last to give a run."""
    owners = {version: log.id for log in logs for version in log.versions}
    last: dict[SlotKey, tuple[str, Slot]] = {}
    for source, event in _selections(reader, run):
        assert isinstance(event.payload, SelectionChanged)
        if source in owners:
            last |= {key: (owners[source], slot) for key, slot in event.payload.outcomes()}
    runs = reader.eval_runs(slot.eval_run or "" for _, slot in last.values())
    claims: dict[str, list[Claim]] = {log.id: [] for log in logs}
    for key, (log, slot) in last.items():
        kind, started_at = _as_imported(reader, run, runs.get(slot.eval_run or ""))
        judgment = slot.judgments.get(IMPORTED)
        claims[log].append(Claim(key, slot.group, slot.eval_run, judgment, kind, started_at))
    return claims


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


def would_buy_judgments(
    reader: Reader, cells: Cells, drafts: Collection[Draft], old: Collection[Claim]
) -> bool:
    """Tell whether reading a log again gives a recording that a model would have to judge."""
    names = {claim.key[:2] for claim in old} | {draft.key[:2] for draft in drafts}
    slots = [slot for cell in names for slot in cells.slots[cell].values()]
    selected = reader.judge_runs(run for slot in slots for run in slot.judgments.values())
    if not (paid := {id: run.spec for id, run in selected.items() if run.model}):
        return False
    made = reader.judgments({t.id for draft in drafts for t in cells.twins(draft.run)})

    def is_free(draft: Draft) -> bool:
        here, twins = cells.slots[draft.key[:2]], cells.twins(draft.run)
        if draft.kind == "numbered":
            twins = [twin for twin in twins if twin.repetition == draft.key.repetition]
        if any(here.get(twin.repetition, Slot()).eval_run == twin.id for twin in twins):
            return True
        judged = [slot for slot in here.values() if slot.judgments.keys() - {IMPORTED}] or slots
        needed = {paid[id] for slot in judged for id in slot.judgments.values() if id in paid}
        return needed <= {run.spec for t in twins for run in made.get(t.id, ()) if run.selectable}

    return not all(is_free(d) for d in drafts if d.run and d.run.has_evidence)


def was_misread(reader: Reader, drafts: Collection[Draft], old: Collection[Claim]) -> bool:
    """Tell whether a log has other slots, answers, tool calls or scores than it gave before."""

    def outline(key: SlotKey, run: EvalRun | None, judgment: JudgeRun | None) -> Hashable:
        scores = judgment.scores.items() if judgment else ()
        resolved = frozenset(each for each in scores if each[1] is not None)
        if run is None or not run.recording or not run.has_evidence:
            return key[:2], resolved
        recording = Recording.decode(reader.blob(run.recording))
        answer = hash(recording.response.strip())
        return key[:2], resolved, answer, len(list(recording.tools()))

    runs = reader.eval_runs(claim.eval_run or "" for claim in old)
    scored = reader.judge_runs(claim.judgment or "" for claim in old)
    then = (outline(c.key, runs.get(c.eval_run or ""), scored.get(c.judgment or "")) for c in old)
    return Counter(then) != Counter(outline(d.key, d.run, d.judgment) for d in drafts)


def _selections(reader: Reader, run: BenchmarkRun) -> Iterator[tuple[str | None, Event]]:
    """Yield each change of selection, with the source whose import made it, if any."""
    waiting: list[Event] = []
    for event in _events(reader, run, SelectionChanged.TYPE, SourceImported.TYPE):
        if waiting and waiting[0].operation != event.operation:
            yield from ((None, each) for each in waiting)
            waiting = []
        if isinstance(event.payload, SourceImported):
            yield from ((event.payload.id, each) for each in waiting)
            waiting = []
        elif isinstance(event.payload, SelectionChanged) and event.payload.cause == "imported":
            waiting.append(event)
        else:
            yield None, event
    yield from ((None, each) for each in waiting)


def _events(reader: Reader, run: BenchmarkRun, *types: str) -> list[Event]:
    return list(reader.events(events.c.type.in_(types), events.c.run.in_(run.family)))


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
