"""Makes a benchmark run's slots follow its logs, after some of those have changed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

from openeval.core.chunking import chunked
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import InputFaultsNoted
from openeval.core.extensions.registry import Registry
from openeval.store.db.scratch import Scratch, Spool
from openeval.store.importing.affected import Affected, Batch
from openeval.store.importing.cell_update import CellUpdate
from openeval.store.importing.drafts import Draft
from openeval.store.importing.first_readings import Rereading, was_misread
from openeval.store.importing.intake import Reading
from openeval.store.importing.logs import (
    Claim,
    Log,
    by_log,
    cell_of,
    claims_of,
    has_logs,
    logged_cell,
    note_logs,
    read_claims,
    read_logs,
    with_claims,
)
from openeval.store.importing.revisions import Fate, Revision
from openeval.store.importing.slot_conflicts import bids_of, superseded
from openeval.store.importing.ties import Ties
from openeval.store.importing.unnoted import unnoted_logs, with_unnoted_claims
from openeval.store.importing.unscaled import select_unscaled
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer


def logs_of(reader: Reader, run: BenchmarkRun) -> dict[str, Log]:
    """Return the logs that a benchmark run holds, by id."""
    return read_logs(reader, run.id) if has_logs(reader, run.id) else unnoted_logs(reader, run)


class LogUpdate:
    """One change to a run's logs: edit `logs`, `amend`, `revise` or `remove`, then `commit`."""

    def __init__(
        self, writer: Writer, scratch: Scratch, run: BenchmarkRun, registry: Registry
    ) -> None:
        self._writer, self._scratch, self._registry = writer, scratch, registry
        self._run = writer.run(run.id) or run
        self._is_noted = has_logs(writer, run.id)
        self.logs = logs_of(writer, self._run)
        if self.logs and not self._is_noted:
            self.logs = with_unnoted_claims(writer, scratch, self._run, self.logs)
        self._old_logs = dict(self.logs)
        self._revisions: dict[str, Revision] = {}
        self._narrowed: list[str] = []
        self.undecided: list[str] = []
        """After `commit`, a message for each set of logs that clash and have no order."""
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
        old = self.logs.get(log.id, log)
        self.logs[log.id] = replace(log, parts=old.parts, lost=old.lost)
        self._revisions[log.id] = Revision(reading, fate, is_same_file)

    def append(self, log: Log, reading: Reading) -> None:
        """Give a log a new version, which only adds the runs of a `reading`."""
        self.revise(log, reading, lambda _: "kept")
        self._revisions[log.id].is_appended = True

    def remove(self, log: str) -> None:
        """Take a log's recordings out of the scores."""
        del self.logs[log]
        self._revisions.pop(log, None)

    def amend(self, log: str, claims: Iterable[Claim]) -> None:
        """Give a log other claims."""
        self.logs[log] = with_claims(self._writer, replace(self.logs[log], progress=[]), claims)
        self._writer.flush()

    def narrow(self, log: str, claims: Iterable[Claim]) -> None:
        """Leave a deleted log only these claims, since present logs have taken over the rest."""
        self._narrowed.append(log)
        self.amend(log, claims)
        if not self.logs[log].parts:
            self.remove(log)

    def commit(self, reason: str | None) -> None:
        """Append the new records, selections, logs and faults."""
        writer, run = self._writer, self._run
        affected = Affected(writer, self._scratch, run, self._old_logs, self.logs, self._revisions)
        self._keep_what_was_paid_for(affected)
        logs = self._old_logs, self.logs
        update = CellUpdate(
            writer,
            self._scratch,
            run,
            self._registry,
            logs,
            self._revisions,
            self._narrowed,
            reason,
        )
        replaced, made = (
            defaultdict[str, Spool[Claim]](lambda: self._scratch.spool(cell_of)) for _ in range(2)
        )
        for batch in affected.batches():
            for id, claims in update.apply(batch).items():
                if claims != batch.claims.get(id, []):
                    replaced[id].extend(batch.claims.get(id, ()))
                    made[id].extend(claims)
        update.finish()
        for id, claims_made in made.items():
            stay = _outside(replaced[id], claims_of(writer, self.logs[id]))
            self.logs[id] = with_claims(writer, self.logs[id], chain(stay, claims_made))
        self.undecided = (self._all_ties() if self._may_tie_elsewhere() else update.ties).messages()
        self.logs = select_unscaled(writer, run.id, self.logs, self.imported_scores)
        for id in self._revisions:
            self.logs[id] = self._with_progress(self.logs[id])
        noted = self._old_logs if self._is_noted else {}
        changed = [log for id, log in self.logs.items() if log != noted.get(id)]
        removed = [id for id in self._old_logs if id not in self.logs]
        note_logs(writer, run.id, changed, removed, reason)
        self._note_faults()

    def _with_progress(self, log: Log) -> Log:
        """Only a whole reading can settle the claims that a log no longer makes."""
        writer, revision = self._writer, self._revisions[log.id]
        if log.progress and revision.reading:
            writer.flush()
            if revision.is_appended or all(c.state == "present" for c in claims_of(writer, log)):
                return replace(log, read_at=writer.head().position)
        return replace(log, progress=[], read_at=0)

    def _keep_what_was_paid_for(self, affected: Affected) -> None:
        """An upgrade costs no call, so such a log stays as it was read until its file changes."""
        writer, revisions = self._writer, self._revisions
        readings = {id: r.reading for id, r in revisions.items() if r.is_same_file and r.reading}
        if not readings:
            return

        def each_log() -> Iterator[tuple[str, Batch, list[Draft]]]:
            """Yield each log's drafts in each batch, less those that another supersedes."""
            for batch in affected.batches():
                claims = {
                    id: [
                        Claim(draft.key, draft.group, None, None, draft.kind, reading.started_at)
                        for draft in batch.drafts.get(id, ())
                    ]
                    for id, reading in readings.items()
                }
                beaten = {(id, claim.key) for id, claim in superseded(self.logs, claims)}
                for id in readings.keys() & {*batch.drafts, *batch.claims}:
                    drafts = batch.drafts.get(id, ())
                    yield id, batch, [draft for draft in drafts if (id, draft.key) not in beaten]

        again = {id: Rereading(writer, self._run.id, r.source) for id, r in readings.items()}
        for id, batch, drafts in each_log():
            old = batch.claims.get(id, ())
            again[id].note_judgments(batch.cells, drafts, old)
            again[id].note_overrides(batch.cells, batch.drafts.get(id, ()), old)
        misread = {id: False for id, each in again.items() if each.would_cost}
        for id, batch, drafts in each_log() if misread else ():
            if misread.get(id) is False:
                misread[id] = was_misread(writer, drafts, batch.claims.get(id, ()))
        for id in misread:
            del revisions[id]
            log = self.logs[id]
            self.logs[id] = replace(log, faults=log.problems, misread=misread[id], progress=[])
            readings[id].notes.append(
                "It keeps the recordings that were first read from it: today's would need "
                "new model judgments, or lose an override."
            )

    def _may_tie_elsewhere(self) -> bool:
        """Tell whether there may be a tie in the evals and models that were not affected."""
        kept = (id for id in self._old_logs if id in self.logs and id not in self._revisions)
        is_relisted = any(self._old_logs[id].listed != self.logs[id].listed for id in kept)
        return bool(self._run.faults or (self._old_logs and not self._is_noted) or is_relisted)

    def _all_ties(self) -> Ties:
        self._writer.flush()
        ties = Ties(self._writer)
        claims = self._scratch.spool(logged_cell, read_claims(self._writer, self.logs.values()))
        for (some,) in self._scratch.batches(claims):
            ties.add(bids_of(self.logs, by_log(some)))
        return ties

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


def _outside(replaced: Spool[Claim], claims: Iterable[Claim]) -> Iterator[Claim]:
    """Yield the claims to other evals and models than the `replaced` ones."""
    for some in chunked(claims):
        cells = replaced.counts(map(cell_of, some))
        yield from (claim for claim in some if cell_of(claim) not in cells)
