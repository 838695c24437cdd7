"""Copies another store's eval runs and judge runs, with every blob that they depend on."""

from collections.abc import Iterable
from functools import cached_property

from sqlalchemy import select

from openeval.core.chunking import chunked
from openeval.core.codec import Address, address_of
from openeval.core.errors import InputError, StoreError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.blob_references import Reference, named_by
from openeval.core.events.payloads import EvalRun, JudgeRun, TextRedacted
from openeval.store.db.schema import eval_runs
from openeval.store.ledger.blob_streams import each_blob
from openeval.store.ledger.chain import checked_rows
from openeval.store.ledger.reachable_blobs import ReachableBlobs
from openeval.store.ledger.reader import Reader, as_event
from openeval.store.ledger.writer import Writer
from openeval.store.projections.reader import RunHistory


class Transfer:
    """Copies records from another store into a benchmark run of this one."""

    def __init__(
        self, source: Reader, writer: Writer, target: BenchmarkRun, reason: str | None
    ) -> None:
        self._source, self._writer, self._target, self._reason = source, writer, target, reason
        self._reachable = ReachableBlobs(source)

    def records(self, other: BenchmarkRun) -> None:
        """Copy a run's eval runs and judge runs. They keep their ids, so none comes twice."""
        writer = self._writer
        erased_there = set(RunHistory(self._source, other).redacted())
        for rows in checked_rows(self._source):
            payloads = (as_event(row).payload for row in rows if row.run in other.family)
            runs = [each for each in payloads if isinstance(each, EvalRun | JudgeRun)]
            ids = [run.id for run in runs]
            self._refuse_strangers(ids)
            known = writer.eval_runs(ids).keys() | writer.judge_runs(ids).keys()
            new = [
                run for run in runs if run.id not in known and not self._may_quote_erased_text(run)
            ]
            self.blobs(each for run in new for each in named_by(run))
            writer.append(self._target.id, *new)
            if erased := [run.id for run in new if run.id in erased_there]:
                writer.append(
                    self._target.id, TextRedacted({}, erased, writer.put_text(self._reason))
                )

    def blobs(self, references: Iterable[Reference]) -> None:
        """Copy the blobs that references lead to, and log those that arrive masked."""
        writer = self._writer
        masked: dict[Address, Address] = {}
        for batch in chunked(self._reachable.walk((each, 0) for each in references), 50):
            if absent := [each.address for each in batch if not each.present]:
                raise StoreError(f"The other store lacks the blob {absent[0]}. Verify it.")
            wanted = {each.address for each in batch}
            for address, blob in each_blob(self._source, wanted - writer.blobs.stored(wanted)):
                if writer.put(blob) != address:
                    masked[address] = address_of(blob)
            writer.flush()
        if masked:
            writer.append(self._target.id, TextRedacted(masked, [], writer.put_text(self._reason)))

    def _refuse_strangers(self, ids: list[str]) -> None:
        query = select(eval_runs.c.run).where(eval_runs.c.id.in_(ids))
        if run := self._writer.db.scalar(query.where(eval_runs.c.run.not_in(self._target.family))):
            raise InputError(f"This store has those results in the run {run}. Add --run {run}.")

    def _may_quote_erased_text(self, run: EvalRun | JudgeRun) -> bool:
        """The other store still has the text, so its later judgments stay there."""
        return isinstance(run, JudgeRun) and run.eval_run in self._erased_only_here

    @cached_property
    def _erased_only_here(self) -> set[str]:
        sides = (RunHistory(side, self._target).redacted() for side in (self._writer, self._source))
        return set(next(sides)) - set(next(sides))
