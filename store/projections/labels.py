"""People's labels by eval run, and the samples that were drawn for them."""

from dataclasses import astuple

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
    timeline, key = reader.timeline(event.run, "label"), (said.criterion, said.actor)
    old = timeline.now([said.eval_run])
    labels = decode_labels(old[said.eval_run].value) if old else {}
    first = labels[key].position if key in labels else event.position
    labels[key] = Label(*key, said.value, said.reason, said.given_at or event.time, first)
    encoded = dumps([list(astuple(each)) for each in labels.values()])
    timeline.set(backend, event.position, {said.eval_run: encoded}, old)


def decode_labels(stored: bytes) -> dict[tuple[str, str], Label]:
    """Read an eval run's labels, by criterion and actor."""
    labels = (Label(*each) for each in loads(stored))
    return {(each.criterion, each.actor): each for each in labels}
