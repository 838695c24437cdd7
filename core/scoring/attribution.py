"""Splits a change of score by cause.

One side is turned into the other a cause at a time, and rescored after each. A cause's part is the
step that it makes, so the parts always add up to the whole.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from heapq import merge
from operator import itemgetter

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.benchmark.definition import Definition, JudgeRef
from openeval.core.benchmark.own_criteria import OwnRow
from openeval.core.scoring.aggregate import (
    Bounds,
    EvalScores,
    ModelScore,
    by_eval,
    cell_counts,
    counts_in,
    scored,
)
from openeval.core.scoring.diff import CAUSES, Cause, ModelChange
from openeval.core.scoring.effective import RuleFor, rule_of
from openeval.core.scoring.reweighting import borrowing, weight_changes
from openeval.core.scoring.scorecard import ranking
from openeval.core.scoring.slot_changes import Move
from openeval.core.scoring.tally import Tally


class Attribution:
    """Works out why each model's score changed between two points."""

    def __init__(
        self,
        before: Definition,
        after: Definition,
        tallies: Sequence[tuple[str, bytes]],
        moves: Sequence[Move],
        reverted: bool = False,
    ) -> None:
        """`tallies` are all those of `before`. Like `moves`, they are in the order of their cells.

        Both are only streamed. `reverted` says whether a revert last set the definition.
        """
        self._before, self._after, self._reverted = before, after, reverted
        self._tallies, self._moves = tallies, moves

    def explain(
        self, categories: Sequence[str] = (), cells: Container[tuple[str, str]] | None = None
    ) -> list[ModelChange]:
        """Return each model's change by cause. With `cells`, only those evals of models count."""

        def totals(
            causes: Container[Cause], definition: Definition, rules: RuleFor | None = None
        ) -> dict[str, ModelScore]:
            evals = scored(definition, by_eval(self._moved(causes)), rules)
            counts = cell_counts(evals if cells is None else _within(evals, cells))
            if categories:
                counts = {m: kept for m, kept in counts_in(categories, counts).items() if kept}
            return {each.model: each for each in ranking(counts)}

        first = last = totals((), self._before)
        parts: dict[str, dict[Cause, Bounds]] = defaultdict(dict)
        applied: set[Cause] = set()
        for cause, definition, rules in self._steps():
            applied.add(cause)
            was, last = last, totals(applied, definition, rules)
            for model in was | last:
                if (part := _change(model, was, last, clipped=False)) != Bounds(0, 0, 0):
                    parts[model][cause] = part
        for model in first | last:
            if (part := _clipping(first.get(model), last.get(model))) != Bounds(0, 0, 0):
                parts[model]["clipping"] = part
        return [
            ModelChange(m, first.get(m), last.get(m), _change(m, first, last), parts[m])
            for m in last | first
        ]

    def _steps(self) -> Iterator[tuple[Cause, Definition, RuleFor]]:
        """Yield each cause that changes anything, with what scores the tallies after it."""
        definition, after = self._before, self._after
        moving = {move.cause for move in self._moves}
        adopted = {"composition": _recomposed(definition, after), "judge_edited": after}
        if self._reverted:
            adopted = {"reselection": after}
        is_reweighted, with_optional = bool(weight_changes(definition, after)), False
        for cause in CAUSES:
            # No score depends on the files themselves.
            redefined = (
                replace(adopted.get(cause, definition), files=definition.files) != definition
            )
            definition = adopted.get(cause, definition)
            if cause in moving or redefined or (cause == "weights" and is_reweighted):
                with_optional |= cause == "applicability"
                rules = rule_of(definition)
                if is_reweighted or with_optional:
                    rules = borrowing(rules, after, with_optional)
                yield cause, definition, rules

    def _moved(self, causes: Container[Cause]) -> Iterable[tuple[str, bytes]]:
        """Stream the tallies as they are once some causes have moved them."""
        moves = (move[:2] for move in self._moves if move.cause in causes) if causes else ()
        changed, last, tally = lru_cache(4096)(_changed), "", b""
        for cell, each in merge(self._tallies, moves, key=itemgetter(0)):
            if cell == last:
                tally = changed(tally, each)
                continue
            if last:
                yield last, tally
            last, tally = cell, each
        if last:
            yield last, tally


def _changed(tally: bytes, change: bytes) -> bytes:
    total = Tally.decode(tally)
    total.apply(Tally.decode(change))
    return total.encode()


def _within(evals: Iterable[EvalScores], cells: Container[tuple[str, str]]) -> Iterator[EvalScores]:
    for each in evals:
        if kept := {m: cell for m, cell in each.cells.items() if (each.eval, m) in cells}:
            yield replace(each, cells=kept)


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
