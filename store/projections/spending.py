"""Money that was spent beside the costs of results, as each operation last noted it."""

from collections import defaultdict
from collections.abc import Collection

from openeval.core.codec import compact, dumps, loads, restore
from openeval.core.events.payloads import SpendingNoted
from openeval.core.models.cost import Cost
from openeval.store.db.backend import Backend
from openeval.store.projections.entry import ProjectedEvent
from openeval.store.projections.provider_batches import stored_batches
from openeval.store.projections.reader import ProjectionReader


def project_spending(reader: ProjectionReader, backend: Backend, event: ProjectedEvent) -> None:
    """Put a note in place of its operation's earlier one."""
    timeline = reader.timeline(event.run, "spending")
    values = {event.operation: dumps(compact(event.payload))}
    timeline.set(backend, event.position, values, timeline.now(values))


def unrecorded_costs(
    reader: ProjectionReader, runs: Collection[str], at: int | None, operation: str | None = None
) -> dict[str, Cost]:
    """Add up the notes of one operation or of all, by the model under test or under `JUDGES`.

    The sum of all is a lower bound while a batch is open, whose bill has yet to come.
    """
    parts = defaultdict(list)
    for batch in () if operation else stored_batches(reader, at):
        if batch.is_open and batch.run in runs:
            parts[batch.payer].append(Cost(None, 0, 0, at_least=True))
    for run in runs:
        for _, stored in reader.timeline(run, "spending").items(at, operation or ""):
            note = restore(SpendingNoted, loads(stored))
            for payer in {*note.usd, *note.at_least}:
                parts[payer].append(Cost(None, note.usd.get(payer, 0), 0, payer in note.at_least))
    return {payer: Cost.total(costs) for payer, costs in parts.items()}
