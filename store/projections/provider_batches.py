"""The batches that were sent to providers, each as it last stood."""

from dataclasses import dataclass, replace
from typing import Literal

from openeval.core.codec import compact, dumps, loads, restore
from openeval.core.errors import StoreError
from openeval.core.events.payloads import (
    BatchClosed,
    BatchEnding,
    BatchPlanned,
    BatchRepliesUsed,
    BatchSubmitted,
)
from openeval.store.db.backend import Backend
from openeval.store.projections.entry import ProjectedEvent
from openeval.store.projections.reader import ProjectionReader
from openeval.store.projections.states import STORE_WIDE

BATCH_EVENTS = (BatchPlanned, BatchSubmitted, BatchClosed, BatchRepliesUsed)
BatchState = Literal["in_doubt", "running", BatchEnding]
"""`in_doubt` is a batch that the provider may or may not have created."""


@dataclass(frozen=True)
class Batch:
    """Requests that went to a provider together. `handle` is the provider's id for them."""

    id: str
    run: str
    model: str
    requests: int
    estimate_usd: float | None
    position: int
    sent_at: int
    state: BatchState = "in_doubt"
    handle: str | None = None
    replies: int = 0
    unused: int = 0
    """How many of its replies no result has been made of yet."""
    cost_usd: float | None = None
    closed_position: int | None = None
    payer: str = ""
    """The name that its cost is listed under."""

    @property
    def is_open(self) -> bool:
        """Whether it has yet to be collected."""
        return self.closed_position is None


def project_batch(reader: ProjectionReader, backend: Backend, event: ProjectedEvent) -> None:
    """Apply an event of a batch."""
    said, timeline = event.payload, reader.timeline(STORE_WIDE, "batch")
    assert isinstance(said, BATCH_EVENTS)
    old = timeline.now([said.id])
    if isinstance(said, BatchPlanned):
        sizes = said.requests, said.estimate_usd
        batch = Batch(said.id, event.run, said.model, *sizes, event.position, event.time)
        batch = replace(batch, payer=said.payer)
    elif not old:
        raise StoreError(f"Event {event.position} names the unknown batch {said.id}.")
    else:
        batch = restore(Batch, loads(old[said.id].value))
    match said:
        case BatchSubmitted(handle=handle):
            batch = replace(batch, state="running", handle=handle)
        case BatchClosed(state=state, replies=replies, cost_usd=usd):
            batch = replace(batch, state=state, replies=replies, unused=replies, cost_usd=usd)
            batch = replace(batch, closed_position=event.position)
        case BatchRepliesUsed(requests=requests):
            batch = replace(batch, unused=batch.unused - len(requests))
    timeline.set(backend, event.position, {said.id: dumps(compact(batch))}, old)


def stored_batches(reader: ProjectionReader, at: int | None = None) -> list[Batch]:
    """List the batches of the whole store, oldest first."""
    stored = reader.timeline(STORE_WIDE, "batch").items(at)
    return sorted((restore(Batch, loads(each)) for _, each in stored), key=lambda b: b.position)


def batches_of(reader: ProjectionReader, run: str, at: int | None = None) -> list[Batch]:
    """List the batches of a benchmark run and of those merged into it, oldest first."""
    if not (found := stored_batches(reader, at)):
        return []
    merged = {each.id: each.merged_into for each in reader.runs(at)}

    def heir(name: str) -> str:
        return heir(into) if (into := merged.get(name)) else name

    return [batch for batch in found if heir(batch.run) == run]


def waiting_notice(batches: list[Batch]) -> str | None:
    """Say what waits in the open ones of some batches, and how to collect or cancel it."""
    if not (sizes := [batch.requests for batch in batches if batch.is_open]):
        return None
    requests = f"{sum(sizes):,} requests are" if sum(sizes) > 1 else "1 request is"
    place = f"{len(sizes):,} batches" if sizes[1:] else "a batch"
    return (
        f"{requests} waiting in {place}. Any `run` or `rejudge` collects the results; with "
        "--batch, the work that follows is batched too. `openeval batches --cancel` cancels."
    )
