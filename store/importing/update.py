"""Makes a benchmark run's slots follow its logs, after some of those have changed."""

from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cached_property

from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRun, InputFaultsNoted
from openeval.core.events.slots import SlotKey
from openeval.core.extensions.registry import Registry
from openeval.core.planning.new_data import data_if_alike
from openeval.store.importing.cells import Cells
from openeval.store.importing.deleted import may_be_renamed
from openeval.store.importing.edits import carry_overrides, follow_edits, mirror_overrides
from openeval.store.importing.intake import Reading
from openeval.store.importing.logs import (
    Cell,
    Claim,
    Log,
    has_logs,
    note_logs,
    put_claims,
    read_claims,
    read_logs,
)
from openeval.store.importing.revisions import Fate, Reviser, Revision
from openeval.store.importing.selection import Selector
from openeval.store.importing.slot_conflicts import (
    Bid,
    Bids,
    bids_of,
    superseded,
    why_tied,
    winners,
)
from openeval.store.importing.unnoted import (
    unnoted_claims,
    unnoted_logs,
    was_misread,
    would_buy_judgments,
)
from openeval.store.importing.unscaled import select_unscaled
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer


def logs_of(reader: Reader, run: BenchmarkRun) -> dict[str, Log]:
    """Return the logs that a benchmark run holds, by id."""
    return read_logs(reader, run.id) if has_logs(reader, run.id) else unnoted_logs(reader, run)


class LogUpdate:
    """One change to a run's logs: edit `logs` and `claims`, `revise` or `remove`, then `commit`."""

    def __init__(self, writer: Writer, run: BenchmarkRun, registry: Registry) -> None:
        self._writer, self._run, self._registry = writer, writer.run(run.id) or run, registry
        self._is_noted = has_logs(writer, run.id)
        self.logs = logs_of(writer, self._run)
        if self._is_noted or not self.logs:
            self.claims = read_claims(writer, self.logs.values())
        else:
            self.claims = unnoted_claims(writer, self._run, self.logs.values())
        self._old_logs, self._old_claims = dict(self.logs), dict(self.claims)
        self._revisions: dict[str, Revision] = {}
        self._narrowed: list[str] = []
        self.imported_scores: bool | list[str] = True
        if self._run.definition:
            self.imported_scores = writer.definition(run.id).imported_scores

    def revise(
        self,
        log: Log,
        reading: Reading | None,
        fate: Callable[[Claim], Fate],
        is_same_file: bool = False,
    ) -> None:
        """Give a log a new version. `fate` says what becomes of the claims that it has not."""
        self.logs[log.id] = log
        self.claims.setdefault(log.id, [])
        self._revisions[log.id] = Revision(reading, fate, is_same_file)

    def remove(self, log: str) -> None:
        """Take a log's recordings out of the scores."""
        del self.logs[log], self.claims[log]
        self._revisions.pop(log, None)

    def narrow(self, log: str, claims: list[Claim]) -> None:
        """Leave a deleted log only these claims, since present logs have taken over the rest."""
        self._narrowed.append(log)
        self.claims[log] = claims
        if not claims:
            self.remove(log)

    def commit(self, reason: str | None) -> None:
        """Append the new records, selections, logs and faults."""
        names = self._affected()
        cells = self._cells = Cells(self._writer, self._run, names)
        self._keep_what_was_paid_for()
        self._reassign_unnoted()
        freed = {c.key for id, own in self._old_claims.items() if id not in self.logs for c in own}
        claimed = {claim.key for own in self.claims.values() for claim in own}
        freed |= {claim.key for own in self._old_claims.values() for claim in own} - claimed
        reviser = Reviser(self._writer, self._run, cells, self.logs, self._revisions)
        beaten = superseded(self._old_logs, self._old_claims, names.__contains__)
        self.claims = reviser.revised(self.claims, names, freed, beaten)
        cells.append()
        self._follow_edits()
        self._carry_overrides()
        self._follow_new_data()
        old, new = self._bids(names)
        changed = Selector(self._writer, self._run, cells, self.logs, self._revisions).changes(
            old, new
        )
        filled = ((key, slot) for key, slot in changed.items() if slot.eval_run)
        changed |= cells.with_judgments(filled, lambda: self._registry)
        self._writer.select(self._run.id, "imported", changed.items(), reason)
        self.logs = select_unscaled(
            self._writer, self._run.id, self.logs, self.claims, self.imported_scores
        )
        self._note_logs(reason)
        self._note_faults()

    def _bids(self, names: Collection[Cell]) -> tuple[Bids, Bids]:
        """Return the bids that stood for some evals and models, and those that stand now."""
        old = bids_of(self._old_logs, self._old_claims, names.__contains__)
        new = bids_of(self.logs, self.claims, names.__contains__)
        # A revert may have brought back superseded runs, and it ends when their rivals change.
        revised = {draft.key[:2] for each in self._revisions.values() for draft in each.drafts}
        for id, claim in superseded(self._old_logs, self._old_claims, revised.__contains__):
            if claim.key not in new:
                old.setdefault(claim.key, [Bid(self._old_logs[id], claim)])
        return old, new

    def _affected(self) -> dict[Cell, None]:
        names: dict[Cell, None] = {}
        for id, old in self._old_logs.items():
            new = self.logs.get(id)
            is_same = new and new.deleted == old.deleted and self.claims[id] == self._old_claims[id]
            if id in self._revisions or not is_same:
                names |= dict.fromkeys(claim.key[:2] for claim in self._old_claims[id])
        for revision in self._revisions.values():
            names |= dict.fromkeys(draft.key[:2] for draft in revision.drafts)
        return names

    def _keep_what_was_paid_for(self) -> None:
        """An upgrade costs no call, so such a log stays as it was read until its file changes."""
        writer = self._writer
        readings = {
            id: r.reading for id, r in self._revisions.items() if r.is_same_file and r.reading
        }
        claims = {
            id: [Claim(d.key, d.group, None, None, d.kind, each.started_at) for d in each.drafts]
            for id, each in readings.items()
        }
        beaten = {(id, claim.key) for id, claim in superseded(self.logs, claims)}
        for id, reading in readings.items():
            drafts = [draft for draft in reading.drafts if (id, draft.key) not in beaten]
            would_buy = would_buy_judgments(writer, self._cells, drafts, self.claims[id])
            if would_buy or self._would_lose_overrides(id, reading):
                del self._revisions[id]
                log, misread = self.logs[id], was_misread(writer, drafts, self.claims[id])
                self.logs[id] = replace(log, faults=log.problems, misread=misread)
                reading.notes.append(
                    "It keeps the recordings that were first read from it: today's would need "
                    "new model judgments, or lose an override."
                )

    def _would_lose_overrides(self, log: str, reading: Reading) -> bool:
        """Tell whether a person has overridden a run that the same file no longer gives."""
        if any(draft.edits for draft in reading.drafts):  # The source's own come back with it.
            return False
        again = {twin.id for draft in reading.drafts for twin in self._cells.twins(draft.run)}
        old = (self._cells.runs.get(claim.eval_run or "") for claim in self.claims[log])
        gone = [run.id for run in old if run and run.source == reading.source]
        return bool(self._writer.overrides(self._run.id, {*gone} - again))

    def _reassign_unnoted(self) -> None:
        """Such a run was put down to the first path that had it, which may be a file's old name."""
        owners = {
            twin.id: id
            for id, revision in self._revisions.items()
            if revision.is_same_file
            for draft in revision.drafts
            for twin in self._cells.twins(draft.run)
        }
        others = [id for id, log in self.logs.items() if log.versions and id not in self._revisions]
        for id in others if owners else ():
            moving = defaultdict[str, list[Claim]](list, {id: []})
            for claim in self.claims[id]:
                moving[owners.get(claim.eval_run or "", id)].append(claim)
            self.claims[id] = moving.pop(id)
            self.claims |= {owner: self.claims[owner] + each for owner, each in moving.items()}

    def _follow_edits(self) -> None:
        writer, run = self._writer, self._run.id
        overridden = writer.overrides(run)
        owners = defaultdict[str | None, set[str]](set)
        for id, claims in self.claims.items():
            for claim in (claim for claim in claims if claim.eval_run in overridden):
                owners[claim.eval_run].add(id)
        for id, revision in self._revisions.items():
            for draft, claim in revision.claims.items():
                eval_run = claim.eval_run
                if revision.reading and eval_run and (draft.edits or eval_run in overridden):
                    lifts = owners[eval_run] == {id}
                    done = follow_edits(writer, run, eval_run, draft.edits, lifts)
                    revision.reading.counts["overrides"] += done

    def _carry_overrides(self) -> None:
        """Hand on the overrides of runs that have come back under other names."""
        writer, runs = self._writer, self._cells.runs
        if not (overridden := writer.overrides(self._run.id)):
            return
        before = {claim.eval_run for own in self._old_claims.values() for claim in own}
        after = {(id, claim.key[:2]) for id, own in self.claims.items() for claim in own}
        arrived = defaultdict[str | None, list[tuple[str, EvalRun]]](list)
        for id in self._revisions:
            for claim in self.claims[id]:
                if claim.eval_run not in before and (run := runs.get(claim.eval_run or "")):
                    arrived[run.recording].append((id, run))

        def inherits(log: str, old: EvalRun, heir: tuple[str, EvalRun]) -> bool:
            if log in self._narrowed:
                return may_be_renamed(old.slot[:2], heir[1].slot[:2], self._old_logs[log].stem)
            return heir[0] == log

        for id in (*self._revisions, *self._narrowed):
            left = (c for c in self._old_claims.get(id, ()) if (id, c.key[:2]) not in after)
            for old in (runs[claim.eval_run] for claim in left if claim.eval_run in runs):
                # Equal recordings are paired in their order, so each override has one heir.
                heirs = arrived[old.recording]
                if heir := next((each for each in heirs if inherits(id, old, each)), None):
                    heirs.remove(heir)
                    if old.id in overridden:
                        carry_overrides(writer, self._run.id, old.id, heir[1].id)

    def _follow_new_data(self) -> None:
        """Hand on the overrides of runs that have come back with nothing changed but their data."""
        writer, runs = self._writer, self._cells.runs
        if not (overridden := writer.overrides(self._run.id)):
            return
        for id in self._revisions:
            before = {claim.key: claim.eval_run for claim in self._old_claims.get(id, ())}
            for claim in self.claims[id]:
                old, new = runs.get(before.get(claim.key) or ""), runs.get(claim.eval_run or "")
                if not (old and new) or old.recording == new.recording:
                    continue
                is_overridden = old.id in overridden or new.id in overridden
                if is_overridden and data_if_alike(writer.blob, old, new):
                    mirror_overrides(writer, self._run.id, old.id, new.id)

    def _note_logs(self, reason: str | None) -> None:
        changed = []
        for id, log in self.logs.items():
            claims = self.claims[id]
            if not self._is_noted or id in self._revisions or claims != self._old_claims.get(id):
                lost = sum(claim.state == "lost" for claim in claims)
                log = self.logs[id] = replace(
                    log, lost=lost, parts=put_claims(self._writer, claims)
                )
            if not self._is_noted or log != self._old_logs.get(id):
                changed.append(log)
        removed = [id for id in self._old_logs if id not in self.logs]
        note_logs(self._writer, self._run.id, changed, removed, reason)

    def _note_faults(self) -> None:
        found = {
            fault if log.listed else f"{fault} Import it whole, or run `openeval drop {log.path}`."
            for log in self.logs.values()
            for fault in log.faults
        }
        found |= {
            f"{log.path} holds other runs or scores than an earlier version of OpenEval took from "
            f"it. Run `openeval drop {log.path}` to discard that reading. The next run reads it "
            "again, and pays only for the judgments that are missing."
            for log in self.logs.values()
            if log.misread
        }
        faults = [*sorted(found), *self.undecided]
        address = self._writer.put_json(faults) if faults else None
        if address != self._run.faults:
            self._writer.append(self._run.id, InputFaultsNoted(address))

    @cached_property
    def undecided(self) -> list[str]:
        """After `commit`, a message for each set of logs that clash and have no order."""
        clashes = defaultdict[tuple[tuple[str, ...], str], list[SlotKey]](list)
        for key, bids in bids_of(self.logs, self.claims, lambda _: True).items():
            if len(bids) > 1 and len(tied := winners(self._writer, bids)) > 1:
                clashes[tuple(sorted(bid.log.path for bid in tied)), why_tied(tied)].append(key)
        return [
            f"{' and '.join(paths)} give different runs or scores for {min(keys)}"
            f"{f' and {len(keys) - 1:,} more' if len(keys) > 1 else ''}, and {why}"
            for (paths, why), keys in sorted(clashes.items())
        ]
