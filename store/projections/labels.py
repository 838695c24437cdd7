"""People's labels, and the samples that were drawn for them."""

from dataclasses import replace

from openeval.core.calibration.labels import Label
from openeval.core.codec import dumps, loads
from openeval.core.events.payloads import LabelGiven, SampleDrawn
from openeval.store.db.backend import Backend
from openeval.store.projections.entry import ProjectedEvent
from openeval.store.projections.reader import ProjectionReader

LABEL_EVENTS = (LabelGiven, SampleDrawn)


def project_labelling(reader: ProjectionReader, backend: Backend, event: ProjectedEvent) -> None:
    """Note a draw's position, or put a label in place of its actor's earlier one."""
    said = event.payload
    if isinstance(said, SampleDrawn):
        draws = reader.timeline(event.run, "draw")
        draws.set(backend, event.position, {said.id: dumps(event.position)}, draws.now([said.id]))
        return
    assert isinstance(said, LabelGiven)
    given = said.criterion, said.actor, said.value, said.reason
    seen = said.seen_at or event.position
    label = Label(*given, said.given_at or event.time, seen, said.criterion_text, said.sense)
    timeline, key = reader.timeline(event.run, "label"), "\t".join([said.eval_run, *label.key])
    if old := timeline.now([key]):
        label = replace(label, position=min(seen, decode_label(key, old[key].value)[1].position))
    timeline.set(backend, event.position, {key: dumps([*vars(label).values()])}, old)


def decode_label(key: str, stored: bytes) -> tuple[str, Label]:
    """Read a state as an eval run's id and a label of it."""
    return key.partition("\t")[0], Label(*loads(stored))
