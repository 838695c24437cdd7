"""Makes slots follow their logs, a few evals and models at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.extensions.registry import Registry
from openeval.core.planning.new_data import data_if_alike
from openeval.store.db.scratch import Scratch, Spool
from openeval.store.importing.affected import Batch, Claims
from openeval.store.importing.cells import Cells
from openeval.store.importing.drafts import Draft
from openeval.store.importing.edits import follow_edits, mirror_overrides
from openeval.store.importing.heirs import Heirs
from openeval.store.importing.logs import Claim, Log, cell_of
from openeval.store.importing.revisions import Reviser, Revision
from openeval.store.importing.selection import Selector
from openeval.store.importing.slot_conflicts import Bid, Bids, bids_of, superseded
from openeval.store.importing.ties import Ties
from openeval.store.ledger.writer import Writer


class _Contest(NamedTuple):
    key: SlotKey
    slot: Slot
    old: list[Bid]
    new: list[Bid]


class CellUpdate:
    """Appends the records and selections that a change of logs gives: `apply`, then `finish`."""

    def __init__(
        self,
        writer: Writer,
        scratch: Scratch,
        run: BenchmarkRun,
        registry: Registry,
        logs: tuple[Mapping[str, Log], Mapping[str, Log]],
        revisions: Mapping[str, Revision],
        narrowed: Sequence[str],
        reason: str | None,
    ) -> None:
        """`logs` are those before the change and after. Present ones replace the `narrowed`."""
        self._writer, self._scratch, self._run, self._registry = writer, scratch, run, registry
        (self._old_logs, self._logs), self._revisions, self._reason = logs, revisions, reason
        self._selector = Selector(writer, run, self._logs, revisions)
        self._has_overrides = writer.timeline(run.id, "override").any()
        stems = {id: self._old_logs[id].stem for id in narrowed}
        self._heirs = Heirs(scratch, [*revisions, *narrowed], stems)
        self._pinned: Spool[_Contest] = scratch.spool(cell_of)
        self.ties = Ties(writer)

    def apply(self, batch: Batch) -> Claims:
        """Update some evals and models, and return the claims to them."""
        cells, old = batch.cells, batch.old
        claims = self._reassigned(batch)
        freed = {claim.key for own in old.values() for claim in own}
        freed -= {claim.key for own in claims.values() for claim in own}
        freed |= {claim.key for id, own in old.items() if id not in self._logs for claim in own}
        beaten = superseded(self._old_logs, old)
        reviser = Reviser(self._writer, self._run, cells, self._logs, self._revisions)
        claims = reviser.revised(claims, batch.drafts, freed, beaten)
        cells.append()
        self._follow_edits(claims, reviser.made)
        if self._has_overrides:
            self._note_heirs(cells.runs, old, claims)
            self._follow_new_data(cells.runs, old, claims)
        before, after = bids_of(self._old_logs, old), bids_of(self._logs, claims)
        self.ties.add(after)
        # A revert may have brought back superseded runs, and it ends when their rivals change.
        revised = {draft.key[:2] for each in batch.drafts.values() for draft in each}
        for id, claim in beaten:
            if claim.key[:2] in revised and claim.key not in after:
                before.setdefault(claim.key, [Bid(self._old_logs[id], claim)])
        # Whether a person's choice ends depends on the whole of a log.
        for key in {**after, **before}:
            if (slot := cells.slots[key[:2]].get(key.repetition)) and slot.pins:
                self._pinned.append(_Contest(key, slot, before.pop(key, []), after.pop(key, [])))
        self._select(cells, before, after)
        return claims

    def finish(self) -> None:
        """Do what had to wait for every batch."""
        self._heirs.carry(self._writer, self._run.id)
        for (some,) in self._scratch.batches(self._pinned) if self._pinned else ():
            cells = Cells(self._writer, self._run, ((each.key, each.slot) for each in some))
            self._select(cells, {c.key: c.old for c in some}, {c.key: c.new for c in some})

    def _select(self, cells: Cells, before: Bids, after: Bids) -> None:
        changed = self._selector.changes(cells, before, after)
        filled = ((key, slot) for key, slot in changed.items() if slot.eval_run)
        changed |= cells.with_judgments(filled, lambda: self._registry)
        self._writer.select(self._run.id, "imported", changed.items(), self._reason)

    def _reassigned(self, batch: Batch) -> Claims:
        """An unnoted run was put down to the first path that had it, which may be an old name."""
        owners = {
            twin.id: id
            for id, drafts in batch.drafts.items()
            if self._revisions[id].is_same_file
            for draft in drafts
            for twin in batch.cells.twins(draft.run)
        }
        claims = dict(batch.claims)
        others = [id for id in claims if self._logs[id].versions and id not in self._revisions]
        for id in others if owners else ():
            moving = defaultdict[str, list[Claim]](list, {id: []})
            for claim in claims[id]:
                moving[owners.get(claim.eval_run or "", id)].append(claim)
            claims[id] = moving.pop(id)
            claims |= {owner: claims.get(owner, []) + each for owner, each in moving.items()}
        return claims

    def _follow_edits(self, claims: Claims, made: Mapping[str, Mapping[Draft, Claim]]) -> None:
        writer, run = self._writer, self._run.id
        owners = defaultdict[str, set[str]](set)
        if self._has_overrides:
            overridden = writer.overrides(run, (id for _, id in _eval_runs(claims, claims)))
            for log, eval_run in _eval_runs(claims, claims):
                if eval_run in overridden:
                    owners[eval_run].add(log)
        for id, own in made.items():
            reading = self._revisions[id].reading
            for draft, claim in own.items():
                eval_run = claim.eval_run or ""
                if reading and eval_run and (draft.edits or eval_run in owners):
                    lifts = owners.get(eval_run) == {id}
                    done = follow_edits(writer, run, eval_run, draft.edits, lifts)
                    reading.counts["overrides"] += done

    def _note_heirs(self, runs: Mapping[str, EvalRun], old: Claims, claims: Claims) -> None:
        before = {eval_run for _, eval_run in _eval_runs(old, old)}
        for log, eval_run in _eval_runs(claims, self._revisions):
            if eval_run not in before and eval_run in runs:
                self._heirs.arrives(log, runs[eval_run])
        after = {(id, claim.key[:2]) for id, own in claims.items() for claim in own}
        for log, eval_run in _eval_runs(old, self._heirs.logs):
            if eval_run in runs and (log, runs[eval_run].slot[:2]) not in after:
                self._heirs.leaves(log, runs[eval_run])

    def _follow_new_data(self, runs: Mapping[str, EvalRun], old: Claims, claims: Claims) -> None:
        """Hand on the overrides of runs that have come back with nothing changed but their data."""
        writer, pairs = self._writer, []
        for id in (id for id in claims if id in self._revisions):
            before = {claim.key: claim.eval_run for claim in old.get(id, ())}
            for claim in claims[id]:
                was, now = runs.get(before.get(claim.key) or ""), runs.get(claim.eval_run or "")
                if was and now and was.recording != now.recording:
                    pairs.append((was, now))
        overridden = writer.overrides(self._run.id, (run.id for pair in pairs for run in pair))
        for was, now in pairs:
            is_overridden = was.id in overridden or now.id in overridden
            if is_overridden and data_if_alike(writer.blob, was, now):
                mirror_overrides(writer, self._run.id, was.id, now.id)


def _eval_runs(claims: Claims, logs: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Yield the eval runs that some logs claim, each after its log's id."""
    return ((id, c.eval_run) for id in logs for c in claims.get(id, ()) if c.eval_run)
