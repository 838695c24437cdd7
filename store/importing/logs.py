"""What a benchmark run holds from each of other tools' logs, and which slots each claims."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from openeval.core.chunking import chunked
from openeval.core.codec import Address, compact, loads
from openeval.core.events.payloads import LogNoted
from openeval.core.events.slots import SlotKey
from openeval.store.db.schema import events
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer

Cell: TypeAlias = tuple[str, str]
"""An eval and a model."""
ClaimKind = Literal["numbered", "counted", "session"]
"""A `counted` run may be any repetition. A `session` gives way to a later state of itself."""
ClaimState = Literal["present", "lost", "kept"]
"""Whether the log still has the run. A `lost` one leaves its slot unresolved."""


class Claim(NamedTuple):
    """A log's run for a slot. It has no `eval_run` if the source never finished the slot."""

    key: SlotKey
    group: str
    eval_run: str | None
    judgment: str | None
    kind: ClaimKind
    started_at: int | None
    """When its source began, by the source's own word."""
    state: ClaimState = "present"


@dataclass(frozen=True)
class Log:
    """A file or folder that was imported, followed through its versions and names."""

    id: str
    path: str
    """From the benchmark's folder, where it can be."""
    listed: bool = False
    source: str | None = None
    """The id of the version that was last read, or None if that was unreadable."""
    content: str = ""
    options: str = ""
    format: str = ""
    recordings: int = 0
    problems: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """The problems that name no slot."""
    lost: int = 0
    deleted: bool = False
    misread: bool = False
    """It stays as the first release read it, though it holds other runs or scores."""
    stem: str = ""
    """Of its name when it was last read. An importer may have named evals or models after that."""
    versions: list[str] = field(default_factory=list)
    """The ids of its versions, as long as all were imported without noting their claims."""
    arguments: str = ""
    """A digest of what its task was run with, where the names of its evals leave that out."""
    criteria: list[str] = field(default_factory=list)
    metrics: list[str] = field(default_factory=list)
    """The ids that its other scorers would have as criteria."""
    unscaled: list[str] = field(default_factory=list)
    """Those of its metrics that count in the benchmark run, and so are unresolved in its slots."""
    parts: list[Address] = field(default_factory=list)
    """The blobs of its claims."""


def has_logs(reader: Reader, run: str) -> bool:
    """Tell whether a benchmark run has ever noted a log."""
    return reader.keyed(_first_key(run)) is not None


def read_logs(reader: Reader, run: str) -> dict[str, Log]:
    """Return a benchmark run's logs by id."""
    noted = reader.events(events.c.type == LogNoted.TYPE, events.c.run == run)
    latest = {e.payload.id: e.payload for e in noted if isinstance(e.payload, LogNoted)}
    reports = reader.blobs.many(each.report for each in latest.values() if each.report)
    return {
        each.id: Log(**loads(reports[each.report]) | {"parts": each.claims})
        for each in latest.values()
        if each.report
    }


def read_claims(reader: Reader, logs: Iterable[Log]) -> dict[str, list[Claim]]:
    """Return each log's claims, by its id."""
    parts = {log.id: log.parts for log in logs}
    blobs = reader.blobs.many(part for each in parts.values() for part in each)
    return {
        id: [Claim(SlotKey(*row[:3]), *row[3:]) for part in each for row in loads(blobs[part])]
        for id, each in parts.items()
    }


def put_claims(writer: Writer, claims: Sequence[Claim]) -> list[Address]:
    """Store a log's claims, and return the addresses of their parts."""
    return [writer.put_json([[*c.key, *c[1:]] for c in part]) for part in chunked(claims)]


def note_logs(
    writer: Writer, run: str, logs: Iterable[Log], removed: Iterable[str], reason: str | None
) -> None:
    """Append the new state of some logs, and the removal of others."""
    noted = [LogNoted(id, reason=writer.put_text(reason)) for id in removed]
    for log in logs:
        report = writer.put_json({k: v for k, v in compact(log).items() if k != "parts"})
        noted.append(LogNoted(log.id, report, log.parts, writer.put_text(reason)))
    if noted and not has_logs(writer, run):
        writer.append(run, noted.pop(0), key=_first_key(run))
    writer.append(run, *noted)


def _first_key(run: str) -> str:
    """The log has no index by type, so a key tells a run without logs at no cost."""
    return f"{run}:logs"
