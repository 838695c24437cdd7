"""Reads the slots that differ between two points, a batch at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from heapq import merge
from itertools import groupby
from operator import itemgetter
from typing import TypeAlias

from openeval.core.chunking import chunked
from openeval.core.codec import loads, restore
from openeval.core.events.payloads import JudgeRun
from openeval.core.events.slots import RECORDING, Slot, SlotKey
from openeval.core.scoring.slot_changes import Choices, DiffState, changed_judges
from openeval.store.queries._diff_details import BY_HAND, DiffPoint, Span
from openeval.store.queries._lookup import by_slot
from openeval.store.queries.scores import tallies_among

_BATCH, _FOLLOWED_AT_ONCE = 1000, 250
_Stored: TypeAlias = tuple[str, bytes | None, bytes | None]
"""A slot's key, and its stored state on each side."""
_Slots: TypeAlias = Mapping[SlotKey, Slot]


def differing_slots(
    before: DiffPoint, after: DiffPoint, span: Span
) -> Iterator[tuple[DiffState, DiffState, Choices]]:
    """Stream both sides of the slots whose selections or overrides differ, in order."""
    for batch in chunked(by_slot(_stored(before, after)), _BATCH):
        old = {key: _slot(stored) for key, stored, _ in batch if stored}
        new = {key: _slot(stored) for key, _, stored in batch if stored}
        keys = [key for key, _, _ in batch]
        replaced = [key for key in keys if _recording(old.get(key)) != _recording(new.get(key))]
        evals = {key.eval for key in keys}
        first = _state(before, old, replaced, evals, {})
        second = _state(
            after, new, replaced, evals, first.judge_runs if before.shares_log(after) else {}
        )
        earlier = old if before.at <= after.at else new
        chosen = _chosen(before, span, earlier, keys, replaced)
        yield first, second, Choices(chosen, span.reverted)


def _slot(stored: bytes) -> Slot:
    return restore(Slot, loads(stored))


def _recording(slot: Slot | None) -> tuple[str | None, bool]:
    return (slot.eval_run, slot.active) if slot else (None, False)


def _stored(before: DiffPoint, after: DiffPoint) -> Iterator[_Stored]:
    if before.shares_log(after):
        pairs = before.slots.compared(before.at, after.at)
    else:
        pairs = _side_by_side(before.slots.items(before.at), after.slots.items(after.at))
    differing = (pair for pair in pairs if pair[1] != pair[2])
    keys: set[str] = set()
    for own, other in ((before, after), (after, before)):
        changed = (
            run for run, values in own.overrides.items() if values != other.overrides.get(run)
        )
        keys.update(run.slot.text for run in own.reader.eval_runs(changed).values())
    old, new = (each.slots.get(keys, each.at) for each in (before, after))
    overridden = [(key, old[key], new[key]) for key in sorted(old) if old[key] == new.get(key)]
    return merge(differing, overridden, key=itemgetter(0))


def _side_by_side(
    first: Iterable[tuple[str, bytes]], second: Iterable[tuple[str, bytes]]
) -> Iterator[_Stored]:
    both = merge(((key, 0, each) for key, each in first), ((key, 1, each) for key, each in second))
    for key, found in groupby(both, itemgetter(0)):
        sides = {side: stored for _, side, stored in found}
        yield key, sides.get(0), sides.get(1)


def _state(
    place: DiffPoint,
    slots: _Slots,
    replaced: Sequence[SlotKey],
    evals: set[str],
    known: Mapping[str, JudgeRun],
) -> DiffState:
    reader = place.reader
    selected = [run for slot in slots.values() for run in slot.judgments.values()]
    judge_runs = {run: known[run] for run in selected if run in known}
    judge_runs |= reader.judge_runs(run for run in selected if run not in known)
    eval_runs = reader.eval_runs(filter(None, (slots[k].eval_run for k in replaced if k in slots)))
    tallies = dict(tallies_among(reader, place.run, place.at, evals))
    return DiffState(place.definition, slots, eval_runs, judge_runs, place.overrides, tallies)


def _chosen(
    place: DiffPoint,
    span: Span,
    earlier: _Slots,
    keys: Sequence[SlotKey],
    replaced: Sequence[SlotKey],
) -> set[tuple[SlotKey, str]]:
    """Follow some slots through a span, and return the parts whose last change was a choice."""
    chosen: set[tuple[SlotKey, str]] = set()
    if not span.choosing:
        return chosen
    if not any(cause in BY_HAND for cause in span.choosing.values()):
        # Then only a recording can have been chosen, which matters only where it differs.
        keys = replaced
    for some in chunked(keys, _FOLLOWED_AT_ONCE):
        states = place.slots.changes([key.text for key in some], span.first, span.last)
        for key in some:
            old = earlier.get(key) or Slot(active=False)
            for since, stored in states.get(key.text, ()):
                new = _slot(stored)
                for part, is_chosen in _choices(old, new, span.choosing.get(since)).items():
                    (chosen.add if is_chosen else chosen.discard)((key, part))
                old = new
    return chosen


def _choices(old: Slot, new: Slot, cause: str | None) -> dict[str, bool]:
    """Tell, for each part of a slot that one selection changed, whether that was a choice."""
    by_hand = cause in BY_HAND
    changed = dict.fromkeys(changed_judges(old, new), by_hand)
    if _recording(old) != _recording(new):
        # Undoing a prompt's edit brings an earlier recording back. That is no new one.
        returned = cause == "adopted" and old.active and new.active and bool(new.eval_run)
        changed[RECORDING] = by_hand or returned
    return changed
