"""Checks the chain, the blobs, the citations, and the projections against a replay."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import Table, select

from openeval.core.chunking import chunked
from openeval.core.codec import Address
from openeval.core.errors import InputError, StoreError
from openeval.core.events.blob_references import UNCITED, Reference, named_by
from openeval.core.events.payloads import Event, JudgeRun, Payload, StoreRepaired, TextRedacted
from openeval.store.db.schema import PROJECTIONS
from openeval.store.db.scratch import Scratch
from openeval.store.ledger.bundles import COPYING, replayed, scratch_ledger
from openeval.store.ledger.losses import BrokenChain, require_no_loss, require_whole_length
from openeval.store.ledger.reachable_blobs import ReachableBlobs
from openeval.store.ledger.reader import Reader, as_event
from openeval.store.queries._judgment_checks import JudgmentChecks
from openeval.store.queries._signatures import Signature, check_signatures
from openeval.store.session import Session
from openeval.store.signing.ssh import read_signers

_MOST_PROBLEMS = 100
_SHORTEST_HEAD = 16
_EVENTS_AT_ONCE = 200
Check = Literal["chain", "head", "blob", "citation", "projection", "signature"]


@dataclass(frozen=True)
class Problem:
    """One fault that `verify` found."""

    position: int | None
    check: Check
    message: str


@dataclass
class VerifyReport:
    """How much `verify` checked, and what it found."""

    position: int
    head: str
    ok: bool = False
    first_bad_position: int | None = None
    events: int = 0
    blobs: int = 0
    citations: int = 0
    redactions: int = 0
    head_position: int | None = None
    """Where the head that was asked about is in the chain."""
    problems: list[Problem] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    """What repairs have logged as lost."""
    signatures: list[Signature] = field(default_factory=list)
    """With `signers`, the good ones, oldest first. A store that fails another check has none."""


def verify(
    session: Session, *, head: str | None = None, signers: str | os.PathLike[str] | None = None
) -> VerifyReport:
    """Check the whole store, and change nothing. `head` is a hash that was published earlier.

    With `signers`, an `allowed_signers` file, the store must be signed, and only by those keys.
    """
    allowed = None if signers is None else read_signers(Path(signers).expanduser())
    head = head and head.strip().lower()
    if head is not None and (len(head) < _SHORTEST_HEAD or head.strip("0123456789abcdef")):
        raise InputError(f"A head is a hash in hex, or its first {_SHORTEST_HEAD} digits or more.")
    if not session.ledger.exists():
        raise InputError(f"There is no store at {session.ledger.backend.name}.")
    with session.ledger.read() as reader:
        report, _ = check_store(reader, head)
        if allowed and not report.problems:
            run = session.find_run(reader)
            report.signatures, faults = check_signatures(reader, allowed, run.id if run else None)
            report.problems += (Problem(at, "signature", message) for at, message in faults)
    report.problems.sort(key=lambda each: (each.position is None, each.position))
    del report.problems[_MOST_PROBLEMS:]
    report.ok = not report.problems
    report.first_bad_position = report.problems[0].position if report.problems else None
    return report


def check_store(reader: Reader, head: str | None = None) -> tuple[VerifyReport, list[Address]]:
    """Return every problem of a store, and the lost blobs that no repair has logged."""
    with Scratch() as scratch:
        checks = _Checks(reader, head, scratch)
        return checks.run(), sorted(checks.bad_blobs.keys() - checks.accepted)


class _Checks:
    def __init__(self, reader: Reader, head: str | None, scratch: Scratch) -> None:
        self._reader, self._head = reader, head
        self._report = VerifyReport(*reader.head()[:2])
        self._reachable = ReachableBlobs(reader)
        self._judgments = JudgmentChecks(reader, self._reachable, scratch)
        self._damaged: set[Address] = set()
        self.bad_blobs: dict[Address, Problem] = {}
        self.accepted: set[Address] = set()

    def _fault(self, position: int | None, check: Check, message: str) -> None:
        self._report.problems.append(Problem(position, check, message))

    def run(self) -> VerifyReport:
        report = self._report
        self._check_stored_blobs()
        with scratch_ledger() as ledger, ledger.write(COPYING) as copy:
            try:
                for batch in replayed(self._reader, copy):
                    for some in chunked(batch, _EVENTS_AT_ONCE):
                        self._check_events(some)
                require_whole_length(self._reader.db)
                for table in PROJECTIONS:
                    self._compare(table, copy)
                require_no_loss(self._reader.db)
            except BrokenChain as broken:
                self._fault(broken.position, "chain", broken.problem)
            copy.db.rollback()
        self._check_citations()
        for address in sorted(self._damaged):
            self.bad_blobs[address] = Problem(None, "blob", f"The blob {address} is damaged.")
        report.problems += (each for at, each in self.bad_blobs.items() if at not in self.accepted)
        if self._head and report.head_position is None:
            self._fault(None, "head", f"The head {self._head} is not in this chain.")
        return report

    def _check_stored_blobs(self) -> None:
        for address, content in self._reader.blobs.scan():
            self._report.blobs += 1
            if content is None:
                self._damaged.add(address)

    def _check_reached(self, references: Iterable[tuple[Reference, int]]) -> None:
        for address, position, present in self._reachable.walk(references):
            if address in self._damaged or not present:
                state = "damaged" if address in self._damaged else "missing"
                problem = Problem(position, "blob", f"The blob {address} is {state}.")
                self.bad_blobs.setdefault(address, problem)
                self._damaged.discard(address)

    def _check_citations(self) -> None:
        for cited in self._judgments.cited():
            self._check_reached((("recording", at), own[0][1]) for at, own in cited.items())
            for position, message in self._judgments.citation_faults(cited):
                self._fault(position, "citation", message)
        self._report.citations = self._judgments.citations

    def _check_events(self, events: Sequence[tuple[Any, Payload]]) -> None:
        self._report.events += len(events)
        self._check_reached(
            ((UNCITED if kind == "detail" else kind, address), row[0])
            for row, payload in events
            for kind, address in named_by(payload)
        )
        judged = []
        for row, payload in events:
            if self._head and row.hash.hex().startswith(self._head):
                self._report.head_position = row.position
            if isinstance(payload, JudgeRun):
                judged.append((row[0], payload))
            elif isinstance(payload, TextRedacted):
                self._report.redactions += 1
            elif isinstance(payload, StoreRepaired):
                self._note_repair(as_event(row), payload)
        for position, message in self._judgments.faults(judged):
            self._fault(position, "citation", message)

    def _note_repair(self, event: Event, repair: StoreRepaired) -> None:
        self.accepted.update(repair.lost_blobs)
        said = f"{event.actor} logged a loss at position {event.position}"
        try:
            lost = " ".join(self._reader.json(repair.report))
            self._report.losses.append(f"{said} ({self._reader.text(repair.reason)}): {lost}")
        except StoreError:  # Reported with the blobs.
            self._report.losses.append(f"{said}.")

    def _compare(self, table: Table, copy: Reader) -> None:
        def pages(reader: Reader) -> Iterator[Sequence[Any]]:
            query = select(table).order_by(*table.primary_key)
            return reader.db.execute(query, execution_options={"yield_per": 2000}).partitions()

        # Each side's rows wait here until the other side has them too.
        unmatched: dict[tuple[Any, ...], Any] = {}
        for ours, theirs in zip_longest(pages(self._reader), pages(copy), fillvalue=()):
            for row in (*ours, *theirs) if ours != theirs else ():
                if unmatched.pop(tuple(row), None) is None:
                    unmatched[tuple(row)] = row._asdict()
        # Of two rows for one key, the later is the one that an event should have, or has not, set.
        latest: dict[tuple[Any, ...], int] = {}
        for row in unmatched.values():
            key = tuple(row[column.name] for column in table.primary_key)
            at = row.get("until", row.get("since", row.get("position")))
            latest[key] = max(latest.get(key, 0), at if isinstance(at, int) else 0)
        if latest:
            first = min(latest.values()) or None
            message = f"The table {table.name} differs from a replay. `openeval rebuild` mends it."
            self._fault(first, "projection", message)
