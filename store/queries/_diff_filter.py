"""Chooses what a filtered diff covers: the same evals of each model on both sides."""

from collections.abc import Sequence
from typing import NamedTuple

from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.slots import SlotKey
from openeval.core.scoring.scorecard import filter_notes
from openeval.core.slicing.filters import Condition
from openeval.store.queries._diff_details import DiffPoint
from openeval.store.queries.facts import RunFacts, UnknownKey
from openeval.store.queries.matching import NO_MATCH, Match, match

_WHOLE_EVALS = (
    "A model's eval counts on both sides, with all its repetitions, if any of its runs matches on "
    "either side."
)


class DiffFilter(NamedTuple):
    """The evals and models that a filter keeps in a diff, and what to say of it."""

    cells: set[tuple[str, str]]
    slots: set[SlotKey]
    """Those that match on either side. Tags are counted in these alone, as `scores` does."""
    notes: list[str]
    """They name the filter, and end with the faults."""
    faults: list[str]


def diff_filter(points: Sequence[DiffPoint], conditions: Sequence[Condition]) -> DiffFilter:
    """Match a filter at two points. A key need only exist at one, as a new tag does."""
    sides: dict[str, tuple[RunFacts, Match]] = {}
    unknown = None
    for name, point in zip(("Before", "After"), points, strict=True):
        run = point.reader.run(point.run, point.at) or BenchmarkRun(point.run)
        if (facts := RunFacts(point.reader, run, point.at)).keys:
            try:
                sides[name] = facts, match(facts, conditions)
            except UnknownKey as error:
                unknown = error
            facts.forget_scores()
    if unknown and not sides:
        raise unknown
    slots = {facts.keys[p] for facts, found in sides.values() for p in found.places}
    cells = {key[:2] for key in slots}
    notes, faults, is_widened = filter_notes(conditions), list[str](), bool(unknown)
    for name, (facts, found) in sides.items():
        rest = [place for place, key in enumerate(facts.keys) if key[:2] not in cells]
        is_widened |= len(rest) + len(found.places) < len(facts.keys)
        left = match(facts, conditions, rest)
        notes += (f"{name}: {note}" for note in left.notes)
        faults += (f"{name}: {doubt}" for doubt in left.doubts)
    absent = [found.absent for _, found in sides.values()]
    faults += (absent[-1][c] for c in conditions if absent and all(c in each for each in absent))
    faults = faults or [NO_MATCH] * (not cells)
    return DiffFilter(cells, slots, [*notes, *[_WHOLE_EVALS] * is_widened, *faults], faults)
