"""What a deleted log still adds to the scores, beside the listed logs that are present."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from operator import itemgetter

from openeval.core.chunking import chunked
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.store.db.scratch import Scratch, Spool
from openeval.store.importing.drafts import Draft
from openeval.store.importing.logs import (
    Cell,
    Claim,
    Log,
    by_log,
    cell_key,
    cell_of,
    claims_of,
    logged_cell,
    read_claims,
)
from openeval.store.ledger.reader import Reader


class PresentLogs:
    """The recordings that the listed files hold now."""

    def __init__(
        self, reader: Reader, scratch: Scratch, claims: Iterable[Claim], drafts: Iterable[Draft]
    ) -> None:
        """`drafts` are those of the logs that were just read, and `claims` those of the others."""
        self._reader = reader
        self._cells: Spool[Cell] = scratch.spool(cell_key)
        self._homes: Spool[tuple[str, Cell]] = scratch.spool(itemgetter(0))
        for held in chunked(claim for claim in claims if claim.state == "present"):
            self._cells.extend(claim.key[:2] for claim in held)
            runs = reader.eval_runs(claim.eval_run or "" for claim in held).values()
            self._homes.extend((run.recording or "", run.slot[:2]) for run in runs)
        for draft in drafts:
            self._cells.append(draft.key[:2])
            if draft.run:
                self._homes.append((draft.run.recording or "", draft.key[:2]))

    def unreplaced(self, log: Log, is_covered: bool) -> Iterator[Claim]:
        """Yield the claims of a deleted log that still count.

        A recording that is present counts once. A log that the listing no longer covers also
        gives up every eval and model that is present.
        """
        unnamed = f"unknown/{log.stem}"
        for claims in chunked(claims_of(self._reader, log)):
            movable = (c for c in claims if c.kind == "counted" or c.key.model == unnamed)
            runs = self._reader.eval_runs(claim.eval_run or "" for claim in movable)
            homes = defaultdict[str | None, set[Cell]](set)
            for recording, cell in self._homes.under([r.recording or "" for r in runs.values()]):
                homes[recording].add(cell)
            given_up = () if is_covered else self._cells.counts(map(cell_of, claims))
            for claim in claims:
                run = runs.get(claim.eval_run or "")
                places = homes[run.recording] if run else ()
                is_held = any(may_be_renamed(claim.key[:2], home, log.stem) for home in places)
                if not is_held and cell_of(claim) not in given_up:
                    yield claim


def archived_slots(
    reader: Reader, run: BenchmarkRun, logs: Mapping[str, Log], gone: Collection[str]
) -> dict[str, int]:
    """Count, for each deleted log that has any, the slots whose recordings only it gives."""
    found, deleted = Counter[str](), set(gone)
    with Scratch() as scratch:
        for (some,) in scratch.batches(
            scratch.spool(logged_cell, read_claims(reader, logs.values()))
        ):
            claims = by_log(some)
            counted = {c.eval_run for id, own in claims.items() if id not in deleted for c in own}
            for id in (id for id in gone if id in claims):
                own = {claim.eval_run for claim in claims[id] if claim.eval_run} - counted
                slots = reader.slots(run.id, (c.key for c in claims[id] if c.eval_run in own))
                found[id] += sum(slot.active and slot.eval_run in own for slot in slots.values())
                counted |= own
    return +found


def may_be_renamed(old: Cell, new: Cell, stem: str) -> bool:
    """Tell whether two cells differ only in names that came from the old one's file."""
    return all(was == now or stem in was.split("/") for was, now in zip(old, new, strict=True))
