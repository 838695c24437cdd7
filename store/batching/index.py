"""Knows which requests batches hold, and which of their replies are still unused."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from openeval.core.codec import Address, Json, compact, loads
from openeval.core.errors import Blocked, ContextOverflow, ModelError, Outage
from openeval.core.events.payloads import BatchClosed, BatchPlanned, BatchRepliesUsed
from openeval.core.models.types import Call, Reply
from openeval.core.planning.batching import Standing
from openeval.core.recording.metrics import Usage
from openeval.store.db.schema import events
from openeval.store.ledger.ledger import Ledger
from openeval.store.ledger.reader import Reader
from openeval.store.projections.provider_batches import Batch

_FAULTS = {kind.__name__: kind for kind in (Blocked, ContextOverflow, Outage, ModelError)}
_PARTS_KEPT = 8


class Entry(NamedTuple):
    """A request in a batch's manifest, with digests of the job that made it."""

    id: str
    place: str
    """Of its slot and judge."""
    version: str
    """Of those, and of all that the job was given."""
    replaces: str | None
    """The selected judgment that the job was forced to make anew."""


class Location(NamedTuple):
    """Where a request is. `part` is the blob of its reply, or None while the batch is open."""

    batch: str
    part: Address | None


class RequestIndex:
    """An index of the requests that must not be sent, since they have been. It holds no text."""

    def __init__(self, ledger: Ledger, reader: Reader, batches: Sequence[Batch]) -> None:
        self.requests: dict[str, Location] = {}
        self.places: set[str] = set()
        self.standings: dict[str, Standing] = {}
        """By the version of a job."""
        self.replacing: set[str] = set()
        self._part = lru_cache(_PARTS_KEPT)(lambda address: loads(ledger.blob(address)))
        wanted = [each for each in batches if each.is_open or each.unused]
        since = min((b.position for b in wanted if 0 < b.unused < b.replies), default=None)
        used = set() if since is None else set(_used_since(reader, since))
        # An open batch comes last, since a job waits if any of its requests does.
        for batch in sorted(wanted, key=lambda each: each.is_open):
            self.update(reader, batch, used)

    def update(
        self, reader: Reader, batch: Batch, used: set[tuple[str, str]] | None = None
    ) -> None:
        """Take in a batch as it now stands, less the replies that are `used`."""
        held, parts = Location(batch.id, None), dict[str, Location]()
        closed = reader.event(batch.closed_position).payload if batch.closed_position else None
        if isinstance(closed, BatchClosed) and closed.manifest:
            for part, ids in zip(closed.parts, reader.json(closed.manifest), strict=True):
                parts |= dict.fromkeys(ids, Location(batch.id, part))
        for entry in manifest_of(reader, batch):
            location = held if batch.is_open else parts.get(entry.id)
            if location is None or (used and (batch.id, entry.id) in used):
                if self.requests.get(entry.id) == held:
                    del self.requests[entry.id]
                continue
            self.requests[entry.id] = location
            self.places.add(entry.place)
            self.standings[entry.version] = "waiting" if batch.is_open else "collected"
            self.replacing.update(filter(None, [entry.replaces]))

    def reply(self, request: str) -> Reply | None:
        """Return a request's reply, if one has been collected and not used."""
        location = self.requests.get(request)
        return (
            read_reply(self._part(location.part)[request]) if location and location.part else None
        )


def planned_event(reader: Reader, batch: Batch) -> BatchPlanned:
    """Return the event that announced a batch."""
    planned = reader.event(batch.position).payload
    assert isinstance(planned, BatchPlanned)
    return planned


def manifest_of(reader: Reader, batch: Batch) -> list[Entry]:
    """List a batch's requests, in the order in which they were sent."""
    return [Entry(*each) for each in reader.json(planned_event(reader, batch).manifest)]


def written_reply(reply: Reply) -> Json:
    """Write a priced reply as it is stored."""
    usage = replace(reply.usage, units={}, price_context={}, consulted=())
    fields = compact(reply) | {"usage": compact(usage), "calls": list(map(compact, reply.calls))}
    if fault := reply.fault:
        kind = next(name for name, each in _FAULTS.items() if isinstance(fault, each))
        fields["fault"] = [kind, str(fault)]
    return fields | {"gaps": list(reply.gaps)}


def read_reply(stored: Json) -> Reply:
    """Undo `written_reply`."""
    kind, message = stored.get("fault", (None, None))
    records = {
        "usage": Usage(**stored["usage"]),
        "calls": tuple(Call(**each) for each in stored["calls"]),
        "gaps": tuple(stored["gaps"]),
        "fault": kind and _FAULTS[kind](message),
    }
    return Reply(**stored | records)


def _used_since(reader: Reader, position: int) -> Iterator[tuple[str, str]]:
    is_use = events.c.type == BatchRepliesUsed.TYPE
    for event in reader.events(events.c.position > position, is_use):
        if isinstance(used := event.payload, BatchRepliesUsed):
            yield from ((used.id, request) for request in used.requests)
