"""People's labels by eval run, and the samples that were drawn for them."""

from dataclasses import astuple, replace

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
    timeline, time = reader.timeline(event.run, "label"), said.given_at or event.time
    old = timeline.now([said.eval_run])
    labels = decode_labels(old[said.eval_run].value) if old else {}
    given = said.criterion, said.actor, said.value, said.reason
    new = Label(*given, time, event.position, said.criterion_text)
    labels[new.key] = replace(new, position=labels.get(new.key, new).position)
    encoded = dumps([list(astuple(each)) for each in labels.values()])
    timeline.set(backend, event.position, {said.eval_run: encoded}, old)


def decode_labels(stored: bytes) -> dict[tuple[str, str], Label]:
    """Read an eval run's labels, by their keys."""
    labels = (Label(*each) for each in loads(stored))
    return {each.key: each for each in labels}
