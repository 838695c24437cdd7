"""Which of a source's runs take their slots, and what they displace."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import IMPORTED, RECORDING, Slot, SlotKey
from openeval.core.importing.records import ImportedScore
from openeval.store.importing.sessions import outgrows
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
