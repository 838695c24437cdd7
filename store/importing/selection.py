"""Sets slots to the claims that win them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.slots import IMPORTED, RECORDING, Slot, SlotKey
from openeval.store.importing.cells import Cells
from openeval.store.importing.logs import Log
from openeval.store.importing.revisions import Revision
from openeval.store.importing.slot_conflicts import Bid, clash, winners
from openeval.store.importing.unnoted import chosen_slots, imported_at
from openeval.store.ledger.writer import Writer


class Selector:
    """Sets a slot only where its winning claim is another, or is made by a revised log.

    So what a person has selected or reverted stands until the log behind it changes.
    """

    def __init__(
        self,
        writer: Writer,
        run: BenchmarkRun,
        logs: Mapping[str, Log],
        revisions: Mapping[str, Revision],
    ) -> None:
        self._writer, self._run = writer, run
        self._logs, self._revisions = logs, revisions

    def changes(
        self, cells: Cells, old: Mapping[SlotKey, list[Bid]], new: Mapping[SlotKey, list[Bid]]
    ) -> dict[SlotKey, Slot]:
        """Return the slots that change as the `old` bids give way to the `new`."""
        changed = {}
        for key in {**new, **old}:
            stored = cells.slots[key[:2]].get(key.repetition)
            before, after = (winners(self._writer, bids.get(key, ())) for bids in (old, new))
            slot = self._selection(cells, key, stored, before, after)
            self._report(cells, key, stored, slot, before, new.get(key, ()))
            if slot and slot != stored:
                changed[key] = slot
        return changed

    def _selection(
        self,
        cells: Cells,
        key: SlotKey,
        slot: Slot | None,
        before: Sequence[Bid],
        after: Sequence[Bid],
    ) -> Slot | None:
        revised = [r for bid in after if (r := self._revisions.get(bid.log.id))]
        if revised and revised[0].is_same_file and self._is_chosen(key, after[0].log):
            return slot
        is_renewed = any(b.claim.state == "present" and b.log.id in self._revisions for b in after)
        if not is_renewed and _outcome(before) == _outcome(after):
            return slot
        run, judgment = _outcome(after) or (None, None)
        if slot and not before and self._was_recorded_later(cells, slot, after):
            return slot
        if slot and any(self._ends_choices(bid.log.id) for bid in before):
            pins = {
                name: pin for name, pin in slot.pins.items() if name not in (RECORDING, IMPORTED)
            }
            slot = replace(slot, pins=pins)
        if slot and RECORDING in slot.pins and slot.eval_run != run:
            return slot
        if not after:
            return slot and replace(slot.recorded(None), active=False)
        group, active = after[0].claim.group, key.model not in self._run.removed_models
        if slot is None or slot.eval_run != run:
            # A plan finds out whether a person's choice of a judgment holds for the new run too.
            chosen = slot.pins.keys() - {RECORDING, IMPORTED} if slot else ()
            slot = Slot(run, pins={name: slot.pins[name] for name in sorted(chosen) if slot})
        slot = replace(slot, group=group, active=active)
        return slot if IMPORTED in slot.pins else slot.judged(IMPORTED, judgment)

    def _ends_choices(self, log: str) -> bool:
        revision = self._revisions.get(log)
        return log not in self._logs or bool(revision and not revision.only_grew)

    def _was_recorded_later(self, cells: Cells, slot: Slot, after: Sequence[Bid]) -> bool:
        """Whether a run that no log gave stays, against a source's earlier or unfinished one."""
        holder, (log, claim) = cells.runs.get(slot.eval_run or ""), after[0]
        if not slot.active or holder is None or holder.id == claim.eval_run:
            return False
        if claim.kind == "session":
            return cells.outgrows(holder.id, claim)
        is_later = claim.started_at and (holder.started_at or 0) > claim.started_at
        return not log.listed and bool(is_later or claim.eval_run is None)

    def _is_chosen(self, key: SlotKey, log: Log) -> bool:
        chosen = self._chosen.get(key)
        return bool(chosen and chosen > imported_at(self._writer, self._run, log.source))

    @cached_property
    def _chosen(self) -> dict[SlotKey, int]:
        return chosen_slots(self._writer, self._run)

    def _report(
        self,
        cells: Cells,
        key: SlotKey,
        old: Slot | None,
        new: Slot | None,
        before: Sequence[Bid],
        bids: Sequence[Bid],
    ) -> None:
        """Tell the last revised log that claims a slot what became of it."""
        ours = [
            bid for bid in bids if bid.log.id in self._revisions and bid.claim.state == "present"
        ]
        reading = ours and self._revisions[ours[-1].log.id].reading
        if not reading or not new or not new.eval_run:
            return
        was = old.eval_run if old else None
        others = {bid.claim.eval_run for bid in bids} | {None if before else was}
        if was == new.eval_run:
            scored = old.judgments.get(IMPORTED) if old else None
            reading.counts["rescored"] += scored not in (None, new.judgments.get(IMPORTED))
        elif cells.outgrows(new.eval_run, ours[-1].claim._replace(eval_run=was)):
            reading.counts["grown"] += 1
            others.discard(was)
        why = " (a person chose it)" if RECORDING in new.pins else ""
        losers = sorted(each for each in others if each and each != new.eval_run)
        reading.clashes += [clash(key, new.eval_run, each) + why for each in losers]


def _outcome(bids: Sequence[Bid]) -> tuple[str | None, str | None] | None:
    """The eval run and judgment that the winners leave in a slot, or None for no slot."""
    if len(bids) == 1 and (claim := bids[0].claim).state != "lost":
        return claim.eval_run, claim.judgment
    return (None, None) if bids else None
