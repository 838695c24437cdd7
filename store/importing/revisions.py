"""Turns the new versions of logs into claims, and settles the claims that they made before."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.slots import Slot, SlotKey
from openeval.store.importing.cells import Cells
from openeval.store.importing.drafts import Draft
from openeval.store.importing.intake import Reading
from openeval.store.importing.logs import Cell, Claim, Log
from openeval.store.importing.placement import Placement
from openeval.store.importing.slot_conflicts import clash
from openeval.store.ledger.writer import Writer

Fate = Literal["lost", "kept", "dropped"]
"""What becomes of a claim that its log no longer makes."""


@dataclass
class Revision:
    """A new version of a log, which has no `reading` if it could not be read."""

    reading: Reading | None
    fate: Callable[[Claim], Fate]
    is_same_file: bool = False
    """An unnoted log is read again, though it has not changed."""
    is_appended: bool = False
    """The reading holds only further evals or models, and the log's other claims stand."""
    only_grew: bool = True


class Reviser:
    """Works out the claims to some evals and models, once some logs have new versions."""

    def __init__(
        self,
        writer: Writer,
        run: BenchmarkRun,
        cells: Cells,
        logs: Mapping[str, Log],
        revisions: Mapping[str, Revision],
    ) -> None:
        self._writer, self._run, self._cells = writer, run, cells
        self._logs, self._revisions = logs, revisions
        self._rewritten = {id: each for id, each in revisions.items() if not each.is_appended}
        self.made = defaultdict[str, dict[Draft, Claim]](dict)
        """By log, the claim that each draft has become."""

    def revised(
        self,
        claims: Mapping[str, list[Claim]],
        new: Mapping[str, Sequence[Draft]],
        freed: Collection[SlotKey],
        beaten: Collection[tuple[str, Claim]],
    ) -> dict[str, list[Claim]]:
        """Return each log's claims, given those so far and the `new` drafts, by log.

        `freed` are the slots of claims that were taken out, and `beaten` were superseded so far.
        """
        old = defaultdict[Cell, dict[str, list[Claim]]](dict)
        drafts = defaultdict[Cell, dict[str, list[Draft]]](dict)
        for id, own in claims.items():
            for claim in own:
                old[claim.key[:2]].setdefault(id, []).append(claim)
                if id in self._rewritten:
                    drafts[claim.key[:2]][id] = []
        for id, some in new.items():
            for draft in some:
                drafts[draft.key[:2]].setdefault(id, []).append(draft)
        listed = {id for id in self._revisions if self._logs[id].listed}
        keeps = self._revisions.keys() - listed
        outcomes: dict[tuple[str, Claim], Claim | None] = {}
        placements: dict[Cell, Placement] = {}
        for cell, placing in drafts.items():
            slots, here = self._cells.slots[cell], old[cell]
            for id in here.keys() - placing.keys():
                outcomes |= {
                    (id, claim): None
                    for claim in here[id]
                    if self._is_reverted(claim, slots, (id, claim) in beaten)
                }
                here[id] = [claim for claim in here[id] if (id, claim) not in outcomes]
            held = {n: slot for n, slot in slots.items() if (*cell, n) not in freed}
            placements[cell] = Placement(self._writer, self._cells, held, here)
            placements[cell].place(placing, listed, keeps)
        for id, some in new.items():
            for draft in some:
                self._claim(id, draft, placements[draft.key[:2]].places[draft])
        for cell, placement in placements.items():
            taken = set(placement.places.values())
            for id, own in old[cell].items():
                mine = {placement.places[draft]: draft for draft in drafts[cell].get(id, ())}
                for claim in own:
                    successor = mine.get(claim.key.repetition)
                    outcomes[id, claim] = self._after(id, claim, successor, taken, placement)
        revised = dict(claims)
        for id in {id for id, _ in outcomes} | new.keys():
            stay = (outcomes.get((id, claim), claim) for claim in claims.get(id, ()))
            revised[id] = [claim for claim in (*self.made.get(id, {}).values(), *stay) if claim]
        return revised

    def _is_reverted(self, claim: Claim, slots: Mapping[int, Slot], is_beaten: bool) -> bool:
        """A superseded claim has no slot of its own, so it goes by the first repetition."""
        is_active = slots.get(1 if is_beaten else claim.key.repetition, Slot()).active
        return not is_active and claim.key.model not in self._run.removed_models

    def _claim(self, log: str, draft: Draft, repetition: int) -> None:
        cells, reading = self._cells, self._revisions[log].reading
        assert reading is not None
        before = len(cells.new)
        others = [cells.add(each, repetition)[0] for each in draft.replaced]
        key, (run, judgment) = (
            draft.key._replace(repetition=repetition),
            cells.add(draft, repetition),
        )
        reading.counts["added"] += len(cells.new) - before
        reading.clashes += [clash(key, run, e) for e in others if e != run and e in cells.new]
        started_at = (
            draft.run.started_at if draft.kind == "session" and draft.run else reading.started_at
        )
        self.made[log][draft] = Claim(key, draft.group, run, judgment, draft.kind, started_at)

    def _after(
        self, log: str, claim: Claim, draft: Draft | None, taken: set[int], placement: Placement
    ) -> Claim | None:
        """What becomes of an earlier claim. `draft` is its log's new run for the same slot."""
        number, revision = claim.key.repetition, self._rewritten.get(log)
        if revision and draft:
            new = self.made[log][draft]
            if not self._logs[log].listed and self._cells.outgrows(claim.eval_run, new):
                del self.made[log][draft]
                return claim
            revision.only_grew &= claim.eval_run is None or new[:4] == claim[:4]
            return None
        if revision and not (revision.reading and claim.key[:2] in revision.reading.withheld):
            revision.only_grew &= claim.state != "present"
            if (fate := revision.fate(claim)) == "dropped":
                return None
            if claim.state == "present":
                claim = claim._replace(state=fate)
        if claim.state == "lost":
            return None if number in taken else claim
        if claim.kind == "counted" and number in placement.fixed:
            return self._moved(claim, placement.free(self._cells.runs.get(claim.eval_run or "")))
        return claim

    def _moved(self, claim: Claim, repetition: int) -> Claim:
        claim = claim._replace(key=claim.key._replace(repetition=repetition))
        if claim.eval_run is None:
            return claim
        run, judgment = self._cells.move(claim.eval_run, claim.judgment, repetition)
        return claim._replace(eval_run=run, judgment=judgment)
