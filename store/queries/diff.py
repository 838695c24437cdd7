"""The change between two points, of this store or of a bundle."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

from openeval.core.benchmark.model_names import shown_names
from openeval.core.codec import Address
from openeval.core.errors import InputError
from openeval.core.events.slots import SlotKey
from openeval.core.packed import Packer, packed
from openeval.core.planning.fingerprints import fingerprints
from openeval.core.scoring.aggregate import scored
from openeval.core.scoring.attribution import Attribution
from openeval.core.scoring.diff import Diff, Flip
from openeval.core.scoring.reweighting import weight_changes
from openeval.core.scoring.slot_changes import Move, SlotChanges
from openeval.core.slicing.filters import Condition, Where, parse_filter
from openeval.store.ledger.ledger import Ledger
from openeval.store.ledger.reader import Reader
from openeval.store.queries._diff_details import (
    DiffPoint,
    Span,
    file_changes,
    moved_tags,
    read_span,
    with_reasons,
)
from openeval.store.queries._diff_filter import diff_filter
from openeval.store.queries._diff_slots import differing_slots
from openeval.store.queries._lookup import Point, position_of, results_position
from openeval.store.queries.scores import require_categories, tallies_of
from openeval.store.session import Session, as_list


def diff(
    session: Session,
    before: Point | Path,
    after: Point | Path | None = None,
    *,
    where: Where = (),
    category: str | Sequence[str] = (),
    max_reasons: int | None = None,
) -> Diff:
    """Explain what moved, by cause. A side may be a bundle's path; `after` defaults to now.

    `where` keeps a model's eval, on both sides, if any of its runs meets the filter on either.
    With `max_reasons`, only the first so many flips have their reasons read, which is quicker.
    """
    conditions = parse_filter(where)
    with ExitStack() as opened:
        reader = opened.enter_context(session.ledger.read())
        first = _place(session, reader, before, opened, since=True)
        second = _place(session, reader, after, opened, since=False)
        return _diff(first, second, as_list(category), conditions, max_reasons=max_reasons)


def diff_between(
    reader: Reader,
    run: str,
    before: int,
    after: int,
    categories: Sequence[str] = (),
    tags_among: Collection[SlotKey] | None = None,
    max_reasons: int | None = None,
) -> Diff:
    """Explain what moved between two positions of one run. `tags_among` narrows the tags alone."""
    points = DiffPoint(reader, run, before), DiffPoint(reader, run, after)
    return _diff(*points, categories, tags_among=tags_among, max_reasons=max_reasons)


def _place(
    session: Session, reader: Reader, point: Point | Path | None, opened: ExitStack, since: bool
) -> DiffPoint:
    is_url = "://" in str(point)
    if not isinstance(point, Path) and not is_url:
        try:
            run = session.require_run(reader).id
            # A position may say "from nothing". A time before any result is a mistake.
            if not str(point).isdigit():
                results_position(reader, run, point)
            return DiffPoint(reader, run, position_of(reader, run, point, since))
        except InputError as error:
            if not isinstance(point, str) or not (Path(point).suffix or Path(point).is_file()):
                raise
            if not Path(point).is_file():
                raise InputError(f"{error.message} Nor is there such a bundle.") from None
    if not is_url and not Path(str(point)).is_file():
        raise InputError("There is no such bundle.", str(point))
    ledger = opened.enter_context(closing(Ledger(str(point), secrets=session.secrets)))
    other, name = opened.enter_context(ledger.read()), ledger.backend.name
    ours, head = session.find_run(reader), other.head()
    theirs = other.run(ours.id) if ours else None
    theirs = theirs or session.own_run(other)
    if theirs is None:
        raise InputError("This bundle holds no results.", name)
    # A bundle of our own past is a position in our log, which also tells who did what since.
    is_ours = reader.head(head.position) == head
    return DiffPoint(reader if is_ours else other, theirs.id, head.position, name)


def _diff(
    before: DiffPoint,
    after: DiffPoint,
    categories: Sequence[str],
    conditions: Sequence[Condition] = (),
    tags_among: Collection[SlotKey] | None = None,
    max_reasons: int | None = None,
) -> Diff:
    places = (before, after)
    sides = (scored(p.definition, tallies_of(p.reader, p.run, p.at)) for p in places)
    require_categories(chain.from_iterable(sides), categories)
    span = Span()
    if before.shares_log(after):
        span = read_span(before.reader, before.run, *sorted([before.at, after.at]))
    kept = diff_filter(places, conditions) if conditions else None
    cells = kept.cells if kept else None

    def blob(address: Address) -> bytes:
        return before.reader.blobs.find({address}).get(address) or after.reader.blob(address)

    run = after.reader.run(after.run)
    prints = fingerprints(blob, adopted=after.reader.adopted(run) if run else ())
    moves, flips, differs = Packer[Move](5000), Packer[Flip](), False
    for old, new, choices in differing_slots(before, after, span):
        moved, flipped = SlotChanges(old, new, choices, prints.judge_change).explain(categories)
        flipped = [each for each in flipped if cells is None or (each.eval, each.model) in cells]
        moves.extend(moved)
        told = len(flipped) if max_reasons is None else max(max_reasons - len(flips), 0)
        flips.extend([*with_reasons(flipped[:told], places, (old, new)), *flipped[told:]])
        differs = True
    definitions = before.definition, after.definition
    tallies = packed(((cell, tally) for cell, tally in before.tallies.items(before.at)), 5000)
    attribution = Attribution(*definitions, tallies, moves.done(), span.reverted)
    models = attribution.explain(categories, cells)
    found = Diff(
        before.side,
        after.side,
        models,
        flips.done(),
        file_changes(*definitions, blob),
        span.actions,
        shown_names(after.definition, (each.model for each in models)),
        weight_changes(*definitions),
    )
    if differs or before.definition != after.definition:  # Else no tag has moved.
        among = kept.slots if kept else tags_among
        if tags := moved_tags(places, among):
            found = replace(found, tags=tags, tags_among=None if among is None else len(among))
    if kept is None:
        return found
    return replace(found, where=list(map(str, conditions)), notes=kept.notes, faults=kept.faults)
