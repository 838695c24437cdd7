"""Compares what the files ask for with what the ledger holds, a few evals at a time."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial

from openeval.core.benchmark.evals import Eval
from openeval.core.chunking import chunked
from openeval.core.codec import Address
from openeval.core.errors import InputError
from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.planning.candidates import plan_candidates
from openeval.core.planning.draft import Draft
from openeval.core.planning.history import History, Rejudged
from openeval.core.planning.judgments import plan_judgments, plan_unselected
from openeval.core.planning.matching import Matcher
from openeval.core.planning.renames import Renames
from openeval.core.planning.scope import Scope
from openeval.core.planning.steps import Part

MAX_SLOTS = 5_000_000
PART_SLOTS = 500

Slots = dict[SlotKey, Slot]


class Planner:
    """Works out each slot's selection under a definition, and the work that it then lacks.

    `held` names the parts of the definition that come from the store, and so never run.
    """

    def __init__(
        self,
        matcher: Matcher,
        history: History,
        scope: Scope,
        held: Collection[Address] = (),
        rejudged: Rejudged = lambda eval_runs: (),
    ) -> None:
        self._matcher, self._history, self._held = matcher, history, held
        self._rejudged = rejudged
        self._catalog, self._definition = matcher.catalog, matcher.catalog.definition
        self._evals = {each.id for each in self._catalog.runnable()}
        definition = self._definition
        count = len(self._evals) * len(definition.models) * definition.repetitions
        if count > MAX_SLOTS:
            raise InputError(
                f"Evals × models × repetitions make {count:,} slots, and a benchmark run holds at "
                f"most {MAX_SLOTS:,}."
            )
        scope.check(self._active)
        self.scope = scope.draw(self._active(only_recorded=not scope.candidates))
        """The scope, with its sample drawn."""

    def parts(self) -> Iterator[Part]:
        """Yield the plan part by part. None depends on another, so none need be kept."""
        definition = self._definition
        renames = Renames(self._matcher, self._history, self._is_wanted)
        new_draft = partial(
            Draft, self._matcher, self._history, self.scope, self._held, renames, self._rejudged
        )
        named = set(self.scope.eval_runs)
        for stored, slots, are_wanted in self._slots():
            draft = new_draft(slots)
            waiting = plan_candidates(draft, stored) if are_wanted else ()
            keys = [key for key, slot in slots.items() if slot.active and key not in waiting]
            if definition.categories:
                keys = [key for key in keys if definition.keeps(key.eval)]
            plan_judgments(draft, keys)
            named -= {slot.eval_run for slot in slots.values() if named}
            changes = [(key, slot) for key, slot in slots.items() if slot != stored.get(key)]
            overridden = _overridden(draft, stored)
            yield Part(draft.steps, changes, draft.current, draft.copies, overridden)
        draft = new_draft({})
        plan_unselected(draft, sorted(named))
        yield Part(draft.steps)

    def _active(self, only_recorded: bool = False) -> Iterator[tuple[SlotKey, Eval]]:
        for _, slots, _ in self._slots():
            keys = (k for k, s in slots.items() if s.active and (s.eval_run or not only_recorded))
            yield from ((key, self._catalog.eval(key.eval)) for key in keys)

    def _slots(self) -> Iterator[tuple[Slots, Slots, bool]]:
        """Some slots as stored and as the files leave them, and whether the files ask for them."""
        for wanted in self._wanted():
            stored = self._history.slots(wanted)
            yield stored, {key: _activate(stored.get(key), of) for key, of in wanted.items()}, True
        # Files without any prompt only judge, as beside a bundle. They retire nothing.
        retires = any(folder.prompt for folder in self._definition.folders.values())
        others = (each for each in self._history.all_slots() if not self._is_wanted(each[0]))
        for batch in chunked(others, PART_SLOTS):
            retired = {k: replace(s, active=False) for k, s in batch if s.planned and retires}
            yield dict(batch), dict(batch) | retired, False

    def _wanted(self) -> Iterator[dict[SlotKey, Eval]]:
        """First repetitions come first, so that a budget buys many evals once, not a few often."""
        models, repetitions = self._definition.models, self._definition.repetitions
        together = max(1, PART_SLOTS // (len(models) * repetitions or 1))
        for evals in chunked(self._catalog.runnable() if models else (), together):
            slots = (
                (SlotKey(of.id, model, repetition), of)
                for repetition in range(1, repetitions + 1)
                for of in evals
                for model in models
            )
            yield from map(dict, chunked(slots, PART_SLOTS))

    def _is_wanted(self, key: SlotKey) -> bool:
        return (
            key.model in self._definition.models
            and key.repetition <= self._definition.repetitions
            and key.eval in self._evals
        )


def _overridden(draft: Draft, stored: Slots) -> list[str]:
    """List the eval runs with overrides that a slot gives up, now or once it is recorded again."""
    again = {step.item.slot for step in draft.steps if step.item.action == "candidate"}
    leaving = {
        old.eval_run
        for key, old in stored.items()
        if old.active and old.eval_run
        if key in again or draft.slots[key].eval_run != old.eval_run
    }
    leaving -= {each.copy_of for each in draft.copies if isinstance(each, EvalRun)}
    return sorted(draft.history.overrides(leaving)) if leaving else []


def _activate(slot: Slot | None, of: Eval) -> Slot:
    if slot is None or slot.eval_run is None:
        return Slot(group=of.group, planned=True)
    if slot.active and slot.group == of.group:
        return slot
    return replace(slot, active=True, group=of.group)
