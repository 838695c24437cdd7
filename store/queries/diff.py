"""The change between two points, of this store or of a bundle."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from openeval.core.benchmark.model_names import shown_names
from openeval.core.codec import Address
from openeval.core.errors import InputError
from openeval.core.events.slots import SlotKey
from openeval.core.planning.fingerprints import fingerprints
from openeval.core.scoring.attribution import Attribution, Choices, DiffState
from openeval.core.scoring.diff import Diff
from openeval.core.scoring.reweighting import weight_changes
from openeval.core.scoring.tally import Values
from openeval.core.slicing.filters import Condition, Where, parse_filter
from openeval.store.ledger.ledger import Ledger
from openeval.store.ledger.reader import Reader
from openeval.store.queries._diff_details import (
    DiffPoint,
    file_changes,
    moved_tags,
    read_actions,
    with_reasons,
)
from openeval.store.queries._diff_filter import diff_filter
from openeval.store.queries._lookup import Point, position_of, results_position
from openeval.store.queries.scores import eval_scores, narrowed, override_values, tallies_of
from openeval.store.session import Session, as_list


def diff(
    session: Session,
    before: Point | Path,
    after: Point | Path | None = None,
    *,
    where: Where = (),
    category: str | Sequence[str] = (),
) -> Diff:
    """Explain what moved, by cause. A side may be a bundle's path; `after` defaults to now.

    `where` keeps a model's eval, on both sides, if any of its runs meets the filter on either.
    """
    conditions = parse_filter(where)
    with ExitStack() as opened:
        reader = opened.enter_context(session.ledger.read())
        first = _place(session, reader, before, opened, since=True)
        second = _place(session, reader, after, opened, since=False)
        return _diff(first, second, as_list(category), conditions)


def diff_between(
    reader: Reader,
    run: str,
    before: int,
    after: int,
    categories: Sequence[str] = (),
    tags_among: Collection[SlotKey] | None = None,
) -> Diff:
    """Explain what moved between two positions of one run. `tags_among` narrows the tags alone."""
    points = DiffPoint(reader, run, before), DiffPoint(reader, run, after)
    return _diff(*points, categories, tags_among=tags_among)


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
) -> Diff:
    same_log = before.reader is after.reader and before.run == after.run
    places = (before, after)
    if categories:  # One that neither side has is refused.
        sides = [eval_scores(p.reader, p.run, p.definition, p.at) for p in places]
        narrowed(sides[0] + sides[1], categories)
    overrides = [override_values(each.reader.overrides(each.run, at=each.at)) for each in places]
    keys = _differing_slots(before, after, same_log)
    for place, own, other in zip(places, overrides, overrides[::-1], strict=True):
        changed = (run for run in own if own[run] != other.get(run))
        keys.update(run.slot for run in place.reader.eval_runs(changed).values())
    old, new = (_state(p, keys, o) for p, o in zip(places, overrides, strict=True))
    first, last = sorted(places, key=lambda place: place.at)
    choices, actions = read_actions(first, last, keys) if same_log else (Choices(), [])

    def blob(address: Address) -> bytes:
        return before.reader.blobs.find({address}).get(address) or after.reader.blob(address)

    tallies = dict(tallies_of(before.reader, before.run, before.at))
    run = after.reader.run(after.run)
    prints = fingerprints(blob, adopted=after.reader.adopted(run) if run else ())
    attribution = Attribution(old, new, tallies, choices, prints.judge_change)
    kept = diff_filter(places, conditions) if conditions else None
    models, flips = attribution.explain(categories, kept.cells if kept else None)
    flips = with_reasons(flips, places, (old, new))
    weights = weight_changes(old.definition, new.definition)
    files = file_changes(old.definition, new.definition, blob)
    names = shown_names(new.definition, (each.model for each in models))
    found = Diff(before.side, after.side, models, flips, files, actions, names, weights)
    if keys or old.definition != new.definition:  # Else no tag has moved, and none is counted.
        among = kept.slots if kept else tags_among
        if tags := moved_tags(places, among):
            found = replace(found, tags=tags, tags_among=None if among is None else len(among))
    if kept is None:
        return found
    return replace(found, where=list(map(str, conditions)), notes=kept.notes, faults=kept.faults)


def _differing_slots(before: DiffPoint, after: DiffPoint, same_log: bool) -> set[SlotKey]:
    first, second = (each.reader.timeline(each.run, "slot") for each in (before, after))
    if same_log:
        touched = first.changed_after(min(before.at, after.at))
        old, new = first.get(touched, before.at), second.get(touched, after.at)
    else:
        old, new = dict(first.items(before.at)), dict(second.items(after.at))
    return {SlotKey.parse(key) for key in old.keys() | new.keys() if old.get(key) != new.get(key)}


def _state(place: DiffPoint, keys: set[SlotKey], overrides: dict[str, Values]) -> DiffState:
    reader = place.reader
    slots = reader.slots(place.run, keys, place.at)
    return DiffState(
        place.definition,
        slots,
        reader.eval_runs(slot.eval_run for slot in slots.values() if slot.eval_run),
        reader.judge_runs(run for slot in slots.values() for run in slot.judgments.values()),
        overrides,
    )
