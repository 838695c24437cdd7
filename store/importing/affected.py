"""Gathers all that is known of the evals and models which a change of logs affects."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from openeval.core.chunking import chunked
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.slots import Slot, SlotKey
from openeval.store.db.scratch import Scratch, Spool
from openeval.store.importing.cells import Cells
from openeval.store.importing.drafts import Draft
from openeval.store.importing.logs import Claim, Log, by_log, cell_key, logged_cell, read_claims
from openeval.store.importing.revisions import Revision
from openeval.store.ledger.writer import Writer

Claims: TypeAlias = dict[str, list[Claim]]
"""By the ids of their logs."""

_EVENTS_A_QUERY, _MOST_QUERIES = 50, 5000
"""A pass over the slots of a store this long costs as much as a query for one eval and model."""


class Batch(NamedTuple):
    """All that is known of some evals and models."""

    cells: Cells
    old: Claims
    """As the benchmark run holds them."""
    claims: Claims
    """The same, after any were taken out or kept."""
    drafts: dict[str, list[Draft]]


class Affected:
    """The evals and models that changed logs had or have, with every log's claims to them."""

    def __init__(
        self,
        writer: Writer,
        scratch: Scratch,
        run: BenchmarkRun,
        old: Mapping[str, Log],
        new: Mapping[str, Log],
        revisions: Mapping[str, Revision],
    ) -> None:
        self._writer, self._scratch, self._run = writer, scratch, run
        self._logs, self._revisions = new, revisions
        self._drafts = {id: r.reading.drafts for id, r in revisions.items() if r.reading}
        self._amended = {
            id for id, log in old.items() if id not in new or new[id].parts != log.parts
        }
        changed = self._amended | {id for id, each in revisions.items() if not each.is_appended}
        changed |= {id for id in old.keys() - changed if new[id].deleted != old[id].deleted}
        theirs = read_claims(writer, (log for id, log in old.items() if id in changed))
        self._old = scratch.spool(logged_cell, theirs)
        left = read_claims(writer, (log for id, log in new.items() if id in self._amended))
        self._left = scratch.spool(logged_cell, left)
        naming: list[Spool[Any]] = [self._old, *self._drafts.values()]
        others = read_claims(writer, (log for id, log in old.items() if id not in changed))
        self._rivals = scratch.spool(logged_cell)
        self._slots: Spool[tuple[SlotKey, Slot]] = scratch.spool(lambda each: cell_key(each[0]))
        if size := sum(map(len, naming)):
            self._gather(self._rivals, others, naming)
        if size > min(writer.start // _EVENTS_A_QUERY, _MOST_QUERIES):
            self._gather(self._slots, writer.all_slots(run.id), naming)
        else:
            for cell in dict.fromkeys(spool.key(item) for spool in naming for item in spool):
                self._slots.extend(writer.all_slots(run.id, of=cell.split("\t")))

    def _gather(self, into: Spool[Any], items: Iterator[Any], naming: Sequence[Spool[Any]]) -> None:
        for some in chunked(items):
            wanted = self._scratch.counts(naming, map(into.key, some))
            into.extend(each for each in some if into.key(each) in wanted)

    def batches(self) -> Iterator[Batch]:
        """Yield them a few at a time."""
        spools: list[Spool[Any]] = [self._slots, self._old, self._rivals, self._left]
        spools += self._drafts.values()
        for slots, theirs, rivals, left, *drafted in self._scratch.batches(*spools):
            old = by_log([*theirs, *rivals])
            now = {id: own for id, own in old.items() if id not in self._amended} | by_log(left)
            drafts = dict(zip(self._drafts, drafted, strict=True))
            yield Batch(
                Cells(self._writer, self._run, slots),
                old,
                {id: now[id] for id in self._logs if id in now},
                {id: own for id, own in drafts.items() if own and id in self._revisions},
            )
