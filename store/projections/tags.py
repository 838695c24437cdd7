"""For each slot that has or had any, the tags of its selected judgments."""

from collections.abc import Mapping

from openeval.core.codec import Address, sorted_dumps
from openeval.core.events.slots import Slot
from openeval.core.scoring.tags import GivenTags
from openeval.store.db.backend import Backend
from openeval.store.projections.states import Timeline

TagsByRun = Mapping[str, Mapping[str, Address | None]]
"""The tags of the judge runs that have any, by id."""


def given_tags(slot: Slot, tags: TagsByRun) -> GivenTags:
    """Return the tags of a slot's judgments, by judge."""
    return {judge: tags[run] for judge, run in slot.judgments.items() if run in tags}


def project_tags(
    timeline: Timeline, backend: Backend, position: int, slots: Mapping[str, Slot], tags: TagsByRun
) -> None:
    """Set the tags of some slots, which are given by key. One that never had any gets no state."""
    old = timeline.now(slots)
    encoded = {
        key: sorted_dumps(given)
        for key, slot in slots.items()
        if (given := given_tags(slot, tags) if slot.active else {}) or key in old
    }
    timeline.set(backend, position, encoded, old)
