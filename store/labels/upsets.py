"""Tells whether results have changed, since a draw was known, in a way that could follow it.

A draw is a random sample of today's recordings only if nothing has set drawn evals apart.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from itertools import filterfalse, groupby, islice, pairwise

from openeval.core.calibration.draws import Draw
from openeval.core.chunking import chunked
from openeval.core.codec import loads
from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import RECORDING, Slot, SlotKey
from openeval.store.labels.book import LabelBook

_Slots = Mapping[SlotKey, Slot]


class Upsets:
    """Finds the draws that no longer stand for a model's results."""

    def __init__(self, book: LabelBook) -> None:
        self._book, self._reader = book, book.reader
        self._uneven_since = cache(self._uneven_models)

    def is_upset(self, draw: Draw, model: str) -> bool:
        """Tell whether some of a model's evals have been changed since this seed was drawn."""
        if len(draw.drawn(model)) == len(draw.populations[model]):
            return False  # Where all are drawn, none can be set apart.
        known = (at for at, each in self._book.first_draws.items() if each.seed == draw.seed)
        return any(model in self._uneven_since(at) for at in known)

    def _uneven_models(self, since: int) -> set[str]:
        chosen, moved, changed = set[str](), set[str](), set[str]()
        for key, then, now in self._reader.changed_slots(self._book.run.id, since, self._book.at):
            may_be_chosen = now and _has_new_choice(then or Slot(), now)
            if may_be_chosen and self._had_new_choice(key, then or Slot(), since):
                chosen.add(key.model)
            if now and _selected(then) != _selected(now):
                moved.add(key.model)
                changed.add(key.eval)
        if not (moved := moved - chosen):
            return chosen
        later = self._book.recorded_since(since)
        made = [each for each in later if each.has_evidence and not each.copy_of]
        evals = self._with_stand_ins(changed.union(each.eval for each in made))
        before, after = (self._by_model(moved, evals, at) for at in (since, self._book.at))
        return chosen | {m for m in moved if not self._is_even(before[m], after[m], made, since)}

    def _with_stand_ins(self, changed: set[str]) -> set[str]:
        """Add to some evals those that copies tie together, and one of each kind of the rest.

        All that `_is_even` learns from an untouched eval is its size, and whether it is recorded.
        """
        found, rest = set(changed), defaultdict[tuple[str, int, bool], list[str]](list)
        slots = self._reader.all_slots(self._book.run.id, self._book.at)
        cells = groupby((each for each in slots if each[1].active), lambda each: each[0][:2])
        for some in chunked((cell, [slot.eval_run for _, slot in own]) for cell, own in cells):
            runs = self._reader.eval_runs(name for _, names in some for name in names if name)
            for (eval_id, model), names in some:
                held = [runs[name] for name in names if name]
                for copy in (each for each in held if each.copy_of):
                    found.update(each.eval for each in self._book.with_originals(copy))
                rest[model, len(names), any(each.has_evidence for each in held)].append(eval_id)
        untouched = (filterfalse(found.__contains__, alike) for alike in rest.values())
        return found | {name for alike in untouched for name in islice(alike, 1)}

    def _by_model(
        self, models: set[str], evals: set[str], at: int | None
    ) -> dict[str, dict[SlotKey, Slot]]:
        found: dict[str, dict[SlotKey, Slot]] = {model: {} for model in models}
        for key, slot in self._reader.all_slots(self._book.run.id, at):
            if slot.active and key.model in models and key.eval in evals:
                found[key.model][key] = slot
        return found

    def _is_even(self, then: _Slots, now: _Slots, made: list[EvalRun], since: int) -> bool:
        """Tell whether the evals of then have all fared alike. `made` is the recordings since."""
        slots = [*then.values(), *now.values()]
        runs = self._reader.eval_runs({each.eval_run for each in slots if each.eval_run})
        copies = {name: [*self._book.with_originals(run)] for name, run in runs.items()}
        had = Counter(key.eval for key in then)
        names = {key.eval: key.eval for key in now if key.eval in had}
        for key, slot in now.items():
            for old in copies.get(slot.eval_run or "", ()):
                if old.eval in had:
                    names.setdefault(key.eval, old.eval)
        now = {k._replace(eval=names[k.eval]): slot for k, slot in now.items() if k.eval in names}
        has = Counter(key.eval for key in now)
        gains = {has[name] - had[name] for name in had}
        if len(has) < len(had) or (len(gains) > 1 and len({*has.values()}) > 1):
            return False

        distinct: dict[SlotKey, list[EvalRun]] = {}

        def first_alike(run: EvalRun) -> str:
            """Return the id of the first run that differs from this one only in its data."""
            known, are_alike = distinct.setdefault(run.slot, []), self._book.look_alikes.are_alike
            for each in known:
                if each.id == run.id or are_alike(each, run, since):
                    return each.id
            known.append(run)
            return run.id

        def recordings(of: _Slots) -> dict[SlotKey, str]:
            held = ((key, copies[slot.eval_run][-1]) for key, slot in of.items() if slot.eval_run)
            return {key: first_alike(run) for key, run in held if run.has_evidence}

        old_ones = recordings(then)
        later = [each for each in made if each.slot in now and first_alike(each) == each.id]
        new_ones = recordings(now)
        kept = (key for key, run in old_ones.items() if new_ones.get(key) == run)
        followed = (key for key in kept if then[key].eval_run != now[key].eval_run)
        if any(self._had_new_choice(key, then[key], since) for key in followed):
            return False
        # A slot's first recording replaces nothing, whenever it comes.
        first = {each.slot: each.id for each in reversed(later)} | old_ones
        if all(new_ones.get(key) == run for key, run in first.items() if key in now):
            return True
        # Otherwise all must come from one pass, with no second try of any.
        return {each.id for each in later[-len(new_ones) :]} == {*new_ones.values()}

    def _had_new_choice(self, key: SlotKey, then: Slot, since: int) -> bool:
        """Tell whether a person has chosen since. An earlier choice only follows its recording."""
        states, at = self._reader.timeline(self._book.run.id, "slot"), self._book.at
        later = [s for s in states.history(key.text) if since < s.since <= (at or s.since)]
        slots = [then, *(Slot(**loads(each.value)) for each in reversed(later))]
        for before, slot in pairwise(slots):
            if before.pins.keys() - before.judgments.keys() - {RECORDING}:
                then = slot  # The choice was waiting to be carried to a new eval run.
            elif _has_new_choice(then, slot):
                return True
        return False


def _selected(slot: Slot | None) -> tuple[str | None] | None:
    return (slot.eval_run,) if slot and slot.active else None


def _has_new_choice(then: Slot, now: Slot) -> bool:
    """Tell whether a person has put another judgment in place."""
    judges = now.pins.keys() & now.judgments.keys()
    return any(then.judgments.get(name) != now.judgments.get(name) for name in judges)
