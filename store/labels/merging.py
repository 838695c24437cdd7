"""Finds the draws and labels that a merge brings from another store."""

from collections.abc import Iterator

from openeval.core.events.payloads import LabelGiven, SampleDrawn
from openeval.store.labels.book import LabelBook


def unmerged(ours: LabelBook, theirs: LabelBook) -> Iterator[SampleDrawn | LabelGiven]:
    """Yield the draws that we lack, and each person's labels that are newer than ours."""
    known = {each.id for each in ours.draw_events.values()}
    yield from (each for each in theirs.draw_events.values() if each.id not in known)
    # A table's label was seen from its draw, which has another position in each store.
    here = {each.id: at for at, each in ours.first_draws.items()}
    drawn_at = {at: here.get(each.id) for at, each in theirs.first_draws.items()}
    for eval_run, labels in theirs.labels.items():
        for key, label in labels.items():
            own = ours.labels.get(eval_run, {}).get(key)
            if own is None or own.time < label.time:
                said = label.criterion, label.actor, label.value, label.note
                seen = drawn_at.get(label.position)
                yield LabelGiven(eval_run, *said, label.time, label.wording, seen, label.sense)
