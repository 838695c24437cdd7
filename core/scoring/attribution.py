"""Splits a change of score by cause.

One side is turned into the other a cause at a time, and rescored after each. A cause's part is the
step that it makes, so the parts always add up to the whole.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from openeval.core.benchmark.criteria import CriterionDefinition, category_key
from openeval.core.benchmark.definition import Definition, JudgeRef
from openeval.core.benchmark.own_criteria import OwnRow
from openeval.core.events.payloads import EvalRun, JudgeRun, Version
from openeval.core.events.scores import NOT_APPLICABLE, Score
from openeval.core.events.slots import IMPORTED, RECORDING, Slot, SlotKey
from openeval.core.scoring.aggregate import (
    Bounds,
    EvalScores,
    ModelScore,
    Scorer,
    in_categories,
    scorer_of,
)
from openeval.core.scoring.diff import CAUSES, Cause, Flip, FlipSide, ModelChange
from openeval.core.scoring.effective import (
    CountingRule,
    EffectiveScore,
    effective_scores,
    rule_of,
    shared_criteria,
)
from openeval.core.scoring.reweighting import borrowing, weight_changes
from openeval.core.scoring.scorecard import ranked
from openeval.core.scoring.tally import Tally, Values

Tallies = dict[str, dict[str, bytes]]
"""Eval → model → encoded tally."""
_INACTIVE = Slot(active=False)


@dataclass(frozen=True)
class DiffState:
    """One side of a diff. Slots and records need only cover the slots that differ."""

    definition: Definition
    slots: Mapping[SlotKey, Slot]
    eval_runs: Mapping[str, EvalRun]
    judge_runs: Mapping[str, JudgeRun]
    overrides: Mapping[str, Values]

    def slot(self, key: SlotKey) -> Slot:
        """Return a slot, or an empty one if it does not count."""
        slot = self.slots.get(key)
        return slot if slot and slot.active else _INACTIVE


@dataclass(frozen=True)
class Choices:
    """What the log between the sides says that their states cannot."""

    parts: set[tuple[SlotKey, str]] = field(default_factory=set)
    """The recordings and judgments that were last changed by choosing an existing one."""
    reverted: bool = False


def changed_judges(old: Slot, new: Slot) -> set[str]:
    """Return the judges whose selected judgment differs between two states of a slot."""
    return {judge for judge, _ in old.judgments.items() ^ new.judgments.items()}


class Attribution:
    """Works out why each score changed between two states."""

    def __init__(
        self,
        before: DiffState,
        after: DiffState,
        tallies: Mapping[str, Mapping[str, bytes]],
        choices: Choices,
        judge_changed: Callable[[Version, Version], object],
    ) -> None:
        """`tallies` are those of `before`, for every eval."""
        self._before, self._after, self._tallies = before, after, tallies
        self._choices, self._judge_changed = choices, judge_changed
        runs = {**before.judge_runs, **after.judge_runs}
        self._values: dict[str, Values] = {name: run.scores for name, run in runs.items()}
        self._causes = {key: self._causes_in(key) for key in {**before.slots, **after.slots}}
        """For each slot, the cause of each part that changed: its recording, or a judge."""
        self._applicability = self._applicability_changes()
        """For some slots, the new scores of the criteria that a judge moved to or from n/a."""

    def _applicability_changes(self) -> dict[SlotKey, Values]:
        if not any(NOT_APPLICABLE in each.values() for each in self._values.values()):
            return {}
        found: dict[SlotKey, dict[str, Score]] = {}
        for flip in self._flips(self._tallies, frozenset()):
            if flip.cause == "applicability":
                key = SlotKey(flip.eval, flip.model, flip.repetition)
                found.setdefault(key, {})[flip.criterion] = flip.after.value
        return dict(found)

    def _causes_in(self, key: SlotKey) -> dict[str, Cause]:
        old, new = self._before.slot(key), self._after.slot(key)
        chosen = self._choices.parts
        if old.active != new.active or not self._same_recording(old, new):
            known = self._tallies.get(key.eval, {}).get(key.model)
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
            judge: "reselection" if (key, judge) in chosen else self._judging_cause(key, judge)
            for judge in changed
        }

    def _same_recording(self, old: Slot, new: Slot) -> bool:
        if old.eval_run == new.eval_run or not old.eval_run or not new.eval_run:
            return old.eval_run == new.eval_run
        # Two stores give one imported sample two ids.
        first, second = self._before.eval_runs[old.eval_run], self._after.eval_runs[new.eval_run]
        same = (first.recording, first.started_at) == (second.recording, second.started_at)
        return bool(first.source) and same

    def _judging_cause(self, key: SlotKey, judge: str) -> Cause:
        sides = (self._before, self._after)
        runs = [side.judge_runs.get(side.slot(key).judgments.get(judge, "")) for side in sides]
        data = next(run.data for run in runs if run)
        versions: list[Version] = []
        for side, run in zip(sides, runs, strict=True):
            ref = side.definition.judges(side.definition.lineage(key.eval)).get(judge)
            versions.append(run.version if run else [ref.spec if ref else None, data])
        deselected = runs[1] is None
        edited = judge != IMPORTED and (deselected or self._judge_changed(*versions))
        return "judge_edited" if edited else "rejudged"

    def explain(
        self, categories: Sequence[str] = (), cells: Container[tuple[str, str]] | None = None
    ) -> tuple[list[ModelChange], list[Flip]]:
        """Return each model's change by cause, and the flipped scores, without their reasons.

        With `cells`, only those evals of those models count.
        """
        tallies = {eval_id: dict(by_model) for eval_id, by_model in self._tallies.items()}

        def totals(score: Scorer) -> dict[str, ModelScore]:
            evals = in_categories(score(tallies.items()), categories)
            return {m.model: m for m in ranked(evals if cells is None else _within(evals, cells))}

        score = scorer_of(self._before.definition)
        first = last = totals(score)
        parts: dict[str, dict[Cause, Bounds]] = defaultdict(dict)
        for cause, scorer in self._steps(tallies, score):
            was, last = last, totals(scorer)
            for model in was | last:
                if (part := _change(model, was, last, clipped=False)) != Bounds(0, 0, 0):
                    parts[model][cause] = part
        for model in first | last:
            if (part := _clipping(first.get(model), last.get(model))) != Bounds(0, 0, 0):
                parts[model]["clipping"] = part
        changes = [
            ModelChange(m, first.get(m), last.get(m), _change(m, first, last), parts[m])
            for m in last | first
        ]
        flips = self._flips(tallies, frozenset(map(category_key, categories)))
        return changes, [f for f in flips if cells is None or (f.eval, f.model) in cells]

    def _flips(
        self, tallies: Mapping[str, Mapping[str, bytes]], categories: frozenset[str]
    ) -> Iterator[Flip]:
        """`tallies` are those of `after`. Only a score that was given on both sides can flip."""
        sides = (self._before, self._after)
        old_rule, new_rule = (rule_of(side.definition) for side in sides)
        for key, causes in sorted(self._causes.items()):
            (old, old_set), (new, new_set) = (self._held(side.slot(key), side) for side in sides)
            if not old.eval_run or not new.eval_run:
                continue
            rule = old_rule(key.eval, frozenset(self._tallies[key.eval].values()))
            before = self._counted(rule, old, old_set)
            rule = new_rule(key.eval, frozenset(tallies[key.eval].values()))
            for name, now in self._counted(rule, new, new_set).items():
                was, wanted = before.get(name, now), rule.criteria[name].in_any
                given = (was.judge_run or name in old_set) and (now.judge_run or name in new_set)
                if was.value != now.value and given and (not categories or wanted(categories)):
                    first = _flip_side(was, old.eval_run, name in old_set)
                    second = _flip_side(now, new.eval_run, name in new_set)
                    judges = {run: j for slot in (old, new) for j, run in slot.judgments.items()}
                    parts = [RECORDING]
                    if first.judge_run and second.judge_run:
                        parts += [judges[second.judge_run], judges[first.judge_run]]
                    cause: Cause = next((causes[p] for p in parts if p in causes), "override")
                    is_judged = name not in old_set and name not in new_set
                    if is_judged and NOT_APPLICABLE in (first.value, second.value):
                        cause = "applicability"
                    yield Flip(*key, name, cause, first, second, rule.criteria[name].weight)

    def _counted(
        self, rule: CountingRule, slot: Slot, overrides: Values
    ) -> dict[str, EffectiveScore]:
        scores = effective_scores(rule, slot, self._values, overrides)
        for name, score in scores.items():
            if rule.criteria[name].counted(score.value) is None:
                scores[name] = EffectiveScore(None, score.judge_run)
        return scores

    def _steps(self, tallies: Tallies, score: Scorer) -> Iterator[tuple[Cause, Scorer]]:
        """Turn `tallies` into those of `after`, pausing after each cause that changes anything."""
        before, after, definition = self._before, self._after, self._before.definition
        held = {key: self._held(before.slot(key), before) for key in self._causes}
        adopted = {
            "composition": _recomposed(definition, after.definition),
            "judge_edited": after.definition,
        }
        if self._choices.reverted:
            adopted = {"reselection": after.definition}
        is_reweighted, with_optional = bool(weight_changes(definition, after.definition)), False
        for cause in CAUSES:
            opened: dict[tuple[str, str], Tally] = {}
            for key, (slot, overrides) in held.items():
                moved = self._move(key, slot, overrides, cause)
                if moved != (slot, overrides) or (
                    moved[0] is not slot and list(moved[0].judgments) != list(slot.judgments)
                ):
                    if (tally := opened.get(key[:2])) is None:
                        stored = tallies.setdefault(key.eval, {}).get(key.model)
                        tally = opened[key[:2]] = Tally.decode(stored) if stored else Tally()
                    tally.add(slot, self._values, overrides, -1)
                    tally.add(moved[0], self._values, moved[1], 1)
                    held[key] = moved
            for (eval_id, model), tally in opened.items():
                tallies[eval_id][model] = tally.encode()
            redefined = adopted.get(cause, definition) != definition
            definition = adopted.get(cause, definition)
            if cause == "applicability" and opened:
                redefined = with_optional = True
            if redefined := redefined or (cause == "weights" and is_reweighted):
                rules = rule_of(definition)
                if is_reweighted or with_optional:
                    rules = borrowing(rules, after.definition, with_optional)
                score = scorer_of(definition, rules)
            if opened or redefined:
                yield cause, score

    def _held(self, slot: Slot, side: DiffState) -> tuple[Slot, Values]:
        return slot, side.overrides.get(slot.eval_run or "", {})

    def _move(
        self, key: SlotKey, slot: Slot, overrides: Values, cause: Cause
    ) -> tuple[Slot, Values]:
        causes, target = self._causes[key], self._after.slot(key)
        if cause == "override":
            return self._held(target, self._after)
        if cause == "applicability" and key in self._applicability:
            # They stand in as overrides until the slot's own judgments say the same.
            return slot, {**overrides, **self._applicability[key]}
        if causes.get(RECORDING) == cause:
            return self._held(target, self._before)
        if judges := [judge for judge in causes if causes[judge] == cause]:
            for judge in judges:
                slot = slot.judged(judge, target.judgments.get(judge))
            if len(slot.judgments) > 1:
                # Where judgments share a criterion the last counts, so their order is a change too.
                for judge in (each for each in target.judgments if each in slot.judgments):
                    slot = slot.judged(judge, slot.judgments[judge])
        # A revert brings its judges back in one step with the recordings, so no edit comes first.
        edited = cause == "judge_edited" and not self._choices.reverted
        if edited and RECORDING in causes and slot.eval_run != target.eval_run:
            slot = self._without_dropped_criteria(key, slot)
        return slot, overrides

    def _without_dropped_criteria(self, key: SlotKey, slot: Slot) -> Slot:
        """A recording that is about to be replaced must not keep a dropped criterion alive."""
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


def _within(evals: Sequence[EvalScores], cells: Container[tuple[str, str]]) -> list[EvalScores]:
    return [
        replace(each, cells=kept)
        for each in evals
        if (kept := {m: cell for m, cell in each.cells.items() if (each.eval, m) in cells})
    ]


def _recomposed(old: Definition, new: Definition) -> Definition:
    """The new evals, settings and categories, still with the old judges."""

    def relabelled(judge: JudgeRef, labels: Mapping[str, CriterionDefinition]) -> JudgeRef:
        criteria = judge.criteria and tuple(
            replace(labels.get(each.id, each), optional=each.optional) for each in judge.criteria
        )
        return replace(judge, criteria=criteria)

    folders = {name: folder for name, folder in new.folders.items() if folder.prompt}
    for name, folder in old.folders.items():
        labels = {criterion.id: criterion for criterion in new.criteria(new.lineage(name))}
        folders[name] = replace(folder, judges=tuple(relabelled(j, labels) for j in folder.judges))
        if folder.case_criteria and name in new.folders:
            retagged = _retagged(folder.case_criteria, new.folders[name].case_criteria)
            folders[name] = replace(folders[name], case_criteria=retagged)
    return replace(new, folders=folders, declared_only=old.declared_only)


def _retagged(
    old: Mapping[str, list[OwnRow]], new: Mapping[str, list[OwnRow]]
) -> dict[str, list[OwnRow]]:
    """The own criteria of the new cases, and those of the old ones with their new categories."""
    merged = {**new, **old}
    for case in (case for case in old.keys() & new.keys() if old[case] != new[case]):
        tags = {(c.id, c.name): c.categories for c in new[case]}
        merged[case] = [
            c._replace(categories=tags.get((c.id, c.name), c.categories)) for c in old[case]
        ]
    return merged


def _flip_side(score: EffectiveScore, eval_run: str, overridden: bool) -> FlipSide:
    return FlipSide(score.value, "", eval_run, None if overridden else score.judge_run)


def _change(model: str, *sides: Mapping[str, ModelScore], clipped: bool = True) -> Bounds:
    scores = (side.get(model) or ModelScore(model, None, Bounds()) for side in sides)
    was, now = (each.bounds if clipped else each.unclipped or each.bounds for each in scores)
    return Bounds(now.lower - was.lower, now.upper - was.upper, now.coverage - was.coverage)


def _clipping(*sides: ModelScore | None) -> Bounds:
    """Return how much more clipping adds to the second side than to the first."""
    was, now = (
        (max(-each.unclipped.lower, 0), max(-each.unclipped.upper, 0))
        if each and each.unclipped
        else (0, 0)
        for each in sides
    )
    return Bounds(now[0] - was[0], now[1] - was[1], 0)
