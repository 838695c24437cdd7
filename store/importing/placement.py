"""Gives the runs of changed logs their repetitions, in one eval and model."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import count

from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import Slot
from openeval.store.importing.cells import Cells
from openeval.store.importing.drafts import Draft
from openeval.store.importing.logs import Claim
from openeval.store.importing.slot_conflicts import same_conversation
from openeval.store.ledger.reader import Reader


class Placement:
    """The repetitions of one eval and model, while logs' runs are being placed in them.

    Repetitions weigh the same, so a run without a number may have any. It keeps the one it had.
    """

    def __init__(
        self,
        reader: Reader,
        cells: Cells,
        slots: Mapping[int, Slot],
        claims: Mapping[str, Sequence[Claim]],
    ) -> None:
        """`claims` are those that each log has made here so far."""
        self._reader, self._cells, self._claims = reader, cells, claims
        claimed = {claim.key.repetition for each in claims.values() for claim in each}
        self._held = {
            n: cells.runs[s.eval_run] for n, s in slots.items() if s.active and s.eval_run
        }
        self._others = {n: run for n, run in self._held.items() if n not in claimed}
        """What no log put here: runs that were recorded, merged or migrated."""
        self.fixed: set[int] = set()
        """The repetitions that some source names."""
        self._taken: set[int] = set()
        self._free = 1
        self.places: dict[Draft, int] = {}

    def place(
        self, drafts: Mapping[str, Sequence[Draft]], listed: Collection[str], keeps: Collection[str]
    ) -> None:
        """Place the `drafts` of each changed log. One in `keeps` gives up no repetition."""
        for log, claims in self._claims.items():
            for claim in claims:
                if log not in drafts and claim.state != "lost":
                    self._take(claim.key.repetition, claim.kind != "counted")
        for draft in (draft for each in drafts.values() for draft in each):
            if draft.kind == "numbered" or draft.numbered:
                self._put(draft, draft.key.repetition)
        for draft in self._waiting(drafts.values()):
            if number := self._continued(draft):
                self._put(draft, number)
        for log, own in drafts.items():
            self._place_as_before(own, self._claims.get(log, ()), log in listed)
        for log in drafts:
            for claim in self._claims.get(log, ()):
                if log in keeps or claim.state == "kept":
                    self._taken.add(claim.key.repetition)
        for log, own in drafts.items():
            for draft in self._waiting([own]):
                self._put(draft, self._continued(draft) or self.free(draft.run, log in listed))

    def free(self, run: EvalRun | None, replaces_live: bool = False) -> int:
        """Take a free repetition, and if it can be one that has had this run before."""
        had = (
            twin.repetition
            for twin in self._cells.twins(run)
            if self._others.get(twin.repetition, twin) is twin
        )
        while self._free in self._taken:
            self._free += 1
        # A listed log stands in for a candidate, which a fresh store would not have run.
        unused = (
            number
            for number in count(self._free)
            if number not in self._others or (replaces_live and self._others[number].setup)
        )
        number = next(n for each in (had, unused) for n in each if n not in self._taken)
        self._taken.add(number)
        return number

    def _place_as_before(self, drafts: Sequence[Draft], old: Sequence[Claim], listed: bool) -> None:
        by_state = sorted(old, key=lambda claim: claim.state != "present")
        mine = dict.fromkeys(
            c.key.repetition for c in by_state if c.key.repetition not in self._taken
        )
        for draft in self._waiting([drafts]):
            twins = (twin.repetition for twin in self._cells.twins(draft.run))
            if number := next((n for n in twins if n in mine), None):
                self._put(draft, number)
                del mine[number]
        # Another session at a path that was imported by name is one more, and replaces none.
        rest = [draft for draft in self._waiting([drafts]) if listed or draft.kind != "session"]
        for draft, number in zip(rest, mine, strict=False):
            self._put(draft, number)

    def _continued(self, draft: Draft) -> int | None:
        """The repetition that has another state of a draft's session, if any."""
        if draft.kind != "session" or (run := draft.run) is None:
            return None
        placed = [(n, each.run) for each, n in self.places.items() if each.run]
        for number, held in [*self._held.items(), *placed]:
            if same_conversation(self._reader, run, held):
                return number
        return None

    def _waiting(self, drafts: Iterable[Sequence[Draft]]) -> list[Draft]:
        return [draft for each in drafts for draft in each if draft not in self.places]

    def _put(self, draft: Draft, number: int) -> None:
        self.places[draft] = number
        self._take(number, draft.kind != "counted")

    def _take(self, number: int, is_fixed: bool) -> None:
        self._taken.add(number)
        if is_fixed:
            self.fixed.add(number)
