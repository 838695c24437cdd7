"""Why some slots differ between two points, and what each cause does to their tallies."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from openeval.core.benchmark.criteria import category_key
from openeval.core.benchmark.definition import Definition
from openeval.core.events.payloads import EvalRun, JudgeRun, Version
from openeval.core.events.scores import NOT_APPLICABLE, Score
from openeval.core.events.slots import IMPORTED, RECORDING, Slot, SlotKey
from openeval.core.scoring.diff import CAUSES, Cause, Flip, FlipSide
from openeval.core.scoring.effective import CountingRule, effective_scores, rule_of, shared_criteria
from openeval.core.scoring.tally import Tally, Values

_INACTIVE = Slot(active=False)


@dataclass(frozen=True)
class DiffState:
    """Some of the slots that differ, on one side of a diff."""

    definition: Definition
    slots: Mapping[SlotKey, Slot]
    eval_runs: Mapping[str, EvalRun]
    """At least those that the other side has another in place of."""
    judge_runs: Mapping[str, JudgeRun]
    overrides: Mapping[str, Values]
    tallies: Mapping[str, Mapping[str, bytes]]
    """For the eval of each of these slots, every model's."""

    def slot(self, key: SlotKey) -> Slot:
        """Return a slot, or an empty one if it does not count."""
        slot = self.slots.get(key)
        return slot if slot and slot.active else _INACTIVE

    def overridden(self, slot: Slot) -> Values:
        """Return the overrides of the eval run that a slot selects."""
        return self.overrides.get(slot.eval_run or "", {})


@dataclass(frozen=True)
class Choices:
    """What the log between the sides says that their states cannot."""

    parts: Container[tuple[SlotKey, str]] = frozenset()
    """The recordings and judgments that were last changed by choosing an existing one."""
    reverted: bool = False


class Move(NamedTuple):
    """What one cause adds to the tally of an eval and a model."""

    cell: str
    """The eval, a tab and the model."""
    change: bytes
    """An encoded `Tally.change`."""
    cause: Cause


def changed_judges(old: Slot, new: Slot) -> set[str]:
    """Return the judges whose selected judgment differs between two states of a slot."""
    return {judge for judge, _ in old.judgments.items() ^ new.judgments.items()}


class SlotChanges:
    """Explains some slots. Any others, even of the same eval, can be explained apart from them."""

    def __init__(
        self,
        before: DiffState,
        after: DiffState,
        choices: Choices,
        judge_changed: Callable[[Version, Version], object],
    ) -> None:
        self._before, self._after = before, after
        self._choices, self._judge_changed = choices, judge_changed
        runs = {**before.judge_runs, **after.judge_runs}
        self._values: dict[str, Values] = {name: run.scores for name, run in runs.items()}
        self._old_rule, self._new_rule = _rules(before), _rules(after)

    def explain(self, categories: Sequence[str] = ()) -> tuple[list[Move], list[Flip]]:
        """Return the moves, and the flips in some categories without their reasons, by slot."""
        wanted = frozenset(map(category_key, categories))
        changes = defaultdict[tuple[str, Cause], Tally](Tally.change)
        flips: list[Flip] = []
        for key in sorted({**self._before.slots, **self._after.slots}):
            old, new = self._before.slot(key), self._after.slot(key)
            causes, applicability = self._causes(key, old, new), dict[str, Score]()
            for flip in self._flips(key, old, new, causes):
                if flip.cause == "applicability":
                    applicability[flip.criterion] = flip.after.value
                if not wanted or self._new_rule(key.eval).criteria[flip.criterion].in_any(wanted):
                    flips.append(flip)
            slot, overrides = old, self._before.overridden(old)
            for cause, moved, given in self._steps(key, old, new, causes, applicability):
                if given != overrides or not _is_same(moved, slot):
                    change = changes[f"{key.eval}\t{key.model}", cause]
                    change.add(slot, self._values, overrides, -1)
                    change.add(moved, self._values, given, 1)
                    slot, overrides = moved, given
        return [Move(cell, each.encode(), cause) for (cell, cause), each in changes.items()], flips

    def _causes(self, key: SlotKey, old: Slot, new: Slot) -> dict[str, Cause]:
        """Return the cause of each part of a slot that changed: its recording, or a judge."""
        chosen = self._choices.parts
        if old.active != new.active or not self._same_recording(old, new):
            known = self._before.tallies.get(key.eval, {}).get(key.model)
            # One more imported run of an eval that the model already has changes no composition.
            another = new.active and not new.planned and known and Tally.decode(known).slots
            if (key, RECORDING) in chosen:
                return {RECORDING: "reselection"}
            replaced = old.active == new.active
            return {RECORDING: "new_recording" if replaced or another else "composition"}
        changed = changed_judges(old, new)
        if not changed and list(old.judgments) != list(new.judgments):
            reordered = new.judgments if shared_criteria(new, self._values) else ()
            return dict.fromkeys(reordered, "reselection")
        return {
            judge: "reselection"
            if (key, judge) in chosen
            else self._judging_cause(key, judge, old.judgments.get(judge), new.judgments.get(judge))
            for judge in changed
        }

    def _same_recording(self, old: Slot, new: Slot) -> bool:
        if old.eval_run == new.eval_run or not old.eval_run or not new.eval_run:
            return old.eval_run == new.eval_run
        # Two stores give one imported sample two ids.
        first, second = self._before.eval_runs[old.eval_run], self._after.eval_runs[new.eval_run]
        same = (first.recording, first.started_at) == (second.recording, second.started_at)
        return bool(first.source) and same

    def _judging_cause(self, key: SlotKey, judge: str, old: str | None, new: str | None) -> Cause:
        if judge == IMPORTED:
            return "rejudged"
        if new is None:
            return "judge_edited"
        now = self._after.judge_runs[new]
        if old is None:
            definition = self._before.definition
            ref = definition.judges(definition.lineage(key.eval)).get(judge)
            was = [ref.spec if ref else None, now.data]
        else:
            was = self._before.judge_runs[old].version
        return "judge_edited" if self._judge_changed(was, now.version) else "rejudged"

    def _flips(
        self, key: SlotKey, old: Slot, new: Slot, causes: Mapping[str, Cause]
    ) -> Iterator[Flip]:
        """Yield the scores of a slot that were given on both sides, and differ."""
        if not old.eval_run or not new.eval_run:
            return
        old_set, new_set = self._before.overridden(old), self._after.overridden(new)
        old_rule, rule = self._old_rule(key.eval), self._new_rule(key.eval)
        before = effective_scores(old_rule, old, self._values, old_set)
        for name, now in effective_scores(rule, new, self._values, new_set).items():
            if (was := before.get(name)) is None:
                continue
            values = (
                old_rule.criteria[name].counted(was.value),
                rule.criteria[name].counted(now.value),
            )
            given = (was.judge_run or name in old_set) and (now.judge_run or name in new_set)
            if values[0] != values[1] and given:
                first = FlipSide(
                    values[0], "", old.eval_run, None if name in old_set else was.judge_run
                )
                second = FlipSide(
                    values[1], "", new.eval_run, None if name in new_set else now.judge_run
                )
                parts, is_judged = [RECORDING], False
                if first.judge_run and second.judge_run:
                    judges = {run: j for slot in (old, new) for j, run in slot.judgments.items()}
                    parts += [judges[second.judge_run], judges[first.judge_run]]
                    is_judged = True
                cause: Cause = next((causes[p] for p in parts if p in causes), "override")
                if is_judged and NOT_APPLICABLE in values:
                    cause = "applicability"
                yield Flip(*key, name, cause, first, second, rule.criteria[name].weight)

    def _steps(
        self,
        key: SlotKey,
        slot: Slot,
        target: Slot,
        causes: Mapping[str, Cause],
        applicability: Values,
    ) -> Iterator[tuple[Cause, Slot, Values]]:
        """Turn a slot into its `target`, and yield it with its overrides after each cause."""
        overrides, present = self._before.overridden(slot), set(causes.values())
        # A revert brings its judges back in one step with the recordings, so no edit comes first.
        if RECORDING in causes and not self._choices.reverted:
            present.add("judge_edited")
        if applicability:
            present.add("applicability")
        for cause in filter(present.__contains__, CAUSES):
            if cause == "applicability":
                # They stand in as overrides until the slot's own judgments say the same.
                overrides = {**overrides, **applicability}
            elif causes.get(RECORDING) == cause:
                slot, overrides = target, self._before.overridden(target)
            elif RECORDING not in causes:
                slot = _judged(slot, target, [j for j in causes if causes[j] == cause])
            elif slot.eval_run != target.eval_run:
                slot = self._without_dropped_criteria(key, slot)
            yield cause, slot, overrides
        yield "override", target, self._after.overridden(target)

    def _without_dropped_criteria(self, key: SlotKey, slot: Slot) -> Slot:
        """Take dropped criteria out of a slot whose recording is about to be replaced."""
        old, new = (
            {criterion.id for criterion in side.criteria_of(key.eval)}
            for side in (self._before.definition, self._after.definition)
        )
        for judge, run in slot.judgments.items():
            if judge != IMPORTED and old - new:
                kept = {c: value for c, value in self._values[run].items() if c not in old - new}
                self._values[f"{run} trimmed"] = kept
                slot = slot.judged(judge, f"{run} trimmed")
        return slot


def _rules(side: DiffState) -> Callable[[str], CountingRule]:
    rule_for = rule_of(side.definition)
    return cache(lambda name: rule_for(name, frozenset(side.tallies[name].values())))


def _judged(slot: Slot, target: Slot, judges: Sequence[str]) -> Slot:
    """Return a slot with the target's judgments by some judges."""
    for judge in judges:
        slot = slot.judged(judge, target.judgments.get(judge))
    if len(slot.judgments) > 1:
        for judge in (each for each in target.judgments if each in slot.judgments):
            slot = slot.judged(judge, slot.judgments[judge])
    return slot


def _is_same(first: Slot, second: Slot) -> bool:
    """Tell whether two slots are equal, and list their judgments in the order that decides ties."""
    return first is second or (first == second and list(first.judgments) == list(second.judgments))
