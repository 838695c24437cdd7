"""Which of a source's runs take their slots, and what they displace."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import count

from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import IMPORTED, RECORDING, Slot, SlotKey
from openeval.core.importing.records import ImportedScore
from openeval.core.recording.model import Item, Recording, ToolCall
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer


@dataclass
class Claim:
    """A source's run for a slot. It has no `run` if the source never finished the slot."""

    key: SlotKey
    group: str
    scores: dict[str, ImportedScore]
    grows: bool
    run: EvalRun | None = None
    judgment: str | None = None


class SlotConflicts:
    """Decides between a source's runs and those that hold their slots."""

    def __init__(self, writer: Writer, run: BenchmarkRun, new: Collection[str]) -> None:
        """Only the `new` eval runs can take a slot. The others have had their turn."""
        self._writer, self._run, self._new = writer, run, new
        self.counts = Counter[str]()
        self.clashes: list[str] = []

    def select(self, claims: Sequence[Claim], reason: str | None) -> None:
        """Give each slot to the better run, and note every clash."""
        writer = self._writer
        stored = writer.slots(self._run.id, {claim.key for claim in claims})
        holders = writer.eval_runs(slot.eval_run for slot in stored.values() if slot.eval_run)
        slots = dict(stored)
        for claim in claims:
            key, run = claim.key, claim.run
            active = key.model not in self._run.removed_models
            slot = slots.get(key) or Slot(group=claim.group, active=active)
            if run and self._takes(claim, run, slot, holders.get(slot.eval_run or "")):
                slot = replace(slot.recorded(run.id), active=active, planned=False)
                holders[run.id] = run
            slots[key] = self._scored(claim, slot) if run and slot.eval_run == run.id else slot
        changed = [(key, slot) for key, slot in slots.items() if slot != stored.get(key)]
        writer.select(self._run.id, "imported", changed, reason)

    def _takes(self, claim: Claim, run: EvalRun, slot: Slot, holder: EvalRun | None) -> bool:
        if run.id not in self._new or slot.eval_run == run.id:
            return False
        if holder is None:
            return True
        pinned = RECORDING in slot.pins
        grown = outgrows(self._writer, run, holder) if claim.grows else None
        wins = not pinned and (_rank(run) > _rank(holder) if grown is None else grown)
        if wins and grown:
            self.counts["grown"] += 1
        else:
            kept, other = (run, holder) if wins else (holder, run)
            why = " (a person chose it)" if pinned else ""
            self.clashes.append(f"{claim.key}: {kept.id} is selected over {other.id}{why}")
        return wins

    def _scored(self, claim: Claim, slot: Slot) -> Slot:
        if claim.judgment is None or IMPORTED in slot.pins:
            return slot
        if slot.judgments.get(IMPORTED) not in (None, claim.judgment):
            self.counts["rescored"] += 1
        return slot.judged(IMPORTED, claim.judgment)


def _rank(run: EvalRun) -> tuple[bool, int, int, str]:
    """Finished beats unfinished, then later beats earlier, then a longer snapshot."""
    return run.state != "failed", run.started_at or 0, run.size, run.recording or ""


SESSION = "session"
"""The key of `Recording.origin` that names the session."""


def session_repetition(
    reader: Reader,
    run: str,
    slot: tuple[str, str],
    recording: Recording,
    started_at: int | None,
    claimed: Collection[int],
) -> int:
    """Return the repetition that holds this conversation, or else the first free one."""
    stored = reader.timeline(run, "slot").items(prefix="\t".join((*slot, "")))
    slots = reader.slots(run, [SlotKey.parse(key) for key, _ in stored])
    holders = reader.eval_runs(each.eval_run for each in slots.values() if each.eval_run)
    for holder in holders.values():
        if started_at in (None, holder.started_at) and (held := _recording(reader, holder)):
            same = held.origin.get(SESSION) == recording.origin[SESSION]
            if same and all(map(_same_item, held.items, recording.items)):
                return holder.repetition
    taken = {*claimed, *(holder.repetition for holder in holders.values())}
    return next(number for number in count(1) if number not in taken)


def outgrows(reader: Reader, new: EvalRun, held: EvalRun) -> bool | None:
    """Return whether `new` is a later state of the same session, or None if they are two."""
    ours, theirs = _recording(reader, new), _recording(reader, held)
    if not ours or not theirs or ours.origin.get(SESSION) != theirs.origin.get(SESSION):
        return None
    return _progress(new, ours) > _progress(held, theirs)


def _recording(reader: Reader, run: EvalRun) -> Recording | None:
    return Recording.decode(reader.blob(run.recording)) if run.recording else None


def _same_item(one: Item, other: Item) -> bool:
    if (
        isinstance(one, ToolCall)
        and isinstance(other, ToolCall)
        and "called" in (one.status, other.status)
    ):
        one = replace(one, status=other.status, content=other.content, error=other.error)
    return one == other


def _progress(run: EvalRun, recording: Recording) -> tuple[float, int, int, bool, int, str]:
    answered = sum(call.status in ("succeeded", "failed") for call in recording.tools())
    ended = run.state != "stopped"
    return run.elapsed_ms or 0, len(recording.items), answered, ended, run.size, run.recording or ""
