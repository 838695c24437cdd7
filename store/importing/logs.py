"""What a benchmark run holds from each of other tools' logs, and which slots each claims."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol, TypeAlias

from openeval.core.chunking import chunked
from openeval.core.codec import Address, Json, compact, loads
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

_PARTS_AT_ONCE = 20
_CLAIMS_A_PART, _CLAIMS_A_PIECE = 2000, 100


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
    progress: list[Json] = field(default_factory=list)
    """What lets only its new end be read once it has grown."""
    read_at: int = 0
    """With `progress`, the position at which its slots had followed its last reading."""
    parts: list[Address] = field(default_factory=list)
    """The blobs of its claims."""


class _HasSlot(Protocol):
    @property
    def key(self) -> SlotKey: ...


def cell_key(cell: Cell | SlotKey) -> str:
    """Return an eval and a model as the key of a spool."""
    return f"{cell[0]}\t{cell[1]}"


def cell_of(item: _HasSlot) -> str:
    """Return the `cell_key` of a claim or a draft."""
    return cell_key(item.key)


def logged_cell(item: tuple[str, Claim]) -> str:
    """Return the `cell_key` of a claim that comes with its log's id."""
    return cell_key(item[1].key)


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


def read_claims(reader: Reader, logs: Iterable[Log]) -> Iterator[tuple[str, Claim]]:
    """Stream the claims of some logs, each with its log's id."""
    for parts in chunked(((log.id, part) for log in logs for part in log.parts), _PARTS_AT_ONCE):
        blobs = reader.blobs.many(part for _, part in parts)
        for id, part in parts:
            yield from ((id, Claim(SlotKey(*row[:3]), *row[3:])) for row in loads(blobs[part]))


def claims_of(reader: Reader, log: Log) -> Iterator[Claim]:
    """Stream one log's claims."""
    return (claim for _, claim in read_claims(reader, [log]))


def with_claims(writer: Writer, log: Log, claims: Iterable[Claim]) -> Log:
    """Store claims, and return a log with them in place of its own. Flush before reading them."""
    parts, lost = [], 0
    for part in _parts(claims):
        parts.append(writer.put_json([[*claim.key, *claim[1:]] for claim in part]))
        lost += sum(claim.state == "lost" for claim in part)
    return replace(log, parts=parts, lost=lost)


def _parts(claims: Iterable[Claim]) -> Iterator[list[Claim]]:
    """The last part is in pieces, so that a log which grows stores only its last piece anew."""
    for part in chunked(claims, _CLAIMS_A_PART):
        yield from [part] if len(part) == _CLAIMS_A_PART else chunked(part, _CLAIMS_A_PIECE)


def by_log(claims: Iterable[tuple[str, Claim]]) -> dict[str, list[Claim]]:
    """Gather claims under the ids of their logs."""
    found: dict[str, list[Claim]] = {}
    for id, claim in claims:
        found.setdefault(id, []).append(claim)
    return found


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
