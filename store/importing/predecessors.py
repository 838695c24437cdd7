"""Finds the log that a new source continues: one renamed and grown, or imported by name."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from openeval.core.chunking import chunked
from openeval.store.importing.import_sources import place_of
from openeval.store.importing.intake import Reading
from openeval.store.importing.logs import Log, cell_key, cell_of, claims_of, read_claims
from openeval.store.ledger.reader import Reader


class Predecessors:
    """The logs that are deleted or not listed, each until it is revised."""

    def __init__(self, reader: Reader, root: Path, logs: Mapping[str, Log]) -> None:
        self._reader, self._root, self._logs = reader, root, logs
        self._earlier = [log for log in logs.values() if log.deleted or not log.listed]

    def continued_by(self, log: Log, reading: Reading) -> Log | None:
        """Return the first that was imported from the same place, or whose runs are all there."""
        return self._earlier[min(found)] if (found := [*self._matches(log, reading)]) else None

    def _matches(self, log: Log, reading: Reading) -> Iterator[int]:
        for n in filter(self._is_free, self._by_place.get(place_of(log, self._root), ())):
            if not (old := self._earlier[n]).parts or reading.meets(claims_of(self._reader, old)):
                yield n
        cells = map(cell_of, reading.drafts) if self._by_first_cell else ()
        for n in filter(self._is_free, {n for c in cells for n in self._by_first_cell.get(c, ())}):
            if self._is_within(self._earlier[n], reading):
                yield n

    def _is_free(self, number: int) -> bool:
        return self._logs[self._earlier[number].id] is self._earlier[number]

    def _is_within(self, log: Log, reading: Reading) -> bool:
        for some in chunked(claim.eval_run or "" for claim in claims_of(self._reader, log)):
            runs = self._reader.eval_runs(some).values()
            drafts = reading.drafts.under([cell_key(run.slot) for run in runs])
            content = {(draft.key[:2], draft.run.recording) for draft in drafts if draft.run}
            if not {(run.slot[:2], run.recording) for run in runs} <= content:
                return False
        return True

    @cached_property
    def _by_place(self) -> Mapping[str, list[int]]:
        found = defaultdict(list)
        for n, log in enumerate(self._earlier):
            if not log.listed:
                found[place_of(log, self._root)].append(n)
        return found

    @cached_property
    def _by_first_cell(self) -> Mapping[str, list[int]]:
        """The deleted logs that have a run, by the eval and model of their first."""
        unseen = {log.id: n for n, log in enumerate(self._earlier) if log.deleted}
        found = defaultdict(list)
        for id, claim in read_claims(self._reader, [self._earlier[n] for n in unseen.values()]):
            if claim.eval_run and id in unseen:
                found[cell_of(claim)].append(unseen.pop(id))
        return found
