"""Which score counts: an override, else our judge's, else an imported one.

`rule_of` chooses an eval's criteria, and whose scores each takes. The scorecard applies that rule
to tallies. Everything that shows a single slot applies it with `effective_scores`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import NamedTuple

from openeval.core.benchmark.criteria import CriterionDefinition, category_key
from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.own_criteria import OwnCriterion
from openeval.core.events.scores import Score
from openeval.core.events.slots import IMPORTED, Slot
from openeval.core.scoring.tally import Tally, Values

_TALLIES_KEPT, _SETS_KEPT = 4096, 256


@dataclass(frozen=True, eq=False)
class CountingRule:
    """The criteria that count in one eval. Evals that are alike share one object."""

    criteria: Mapping[str, CriterionDefinition]
    imported: frozenset[str]
    """The criteria that take imported scores. Our judges own the others, even when they fail."""
    undeclared: frozenset[str]
    """The judges that declare no criteria. Until one has answered, it may own any."""
    void: frozenset[str] = frozenset()
    """The branches of a case's tree that weigh nothing inside. They score 0 with no judge."""


RuleFor = Callable[[str, frozenset[bytes]], CountingRule]
"""Gives an eval's rule from its id and every model's tally."""


class EffectiveScore(NamedTuple):
    """The score that counts, and the judge run that gave it, or that an override has overruled."""

    value: Score
    judge_run: str | None


_UNRESOLVED = EffectiveScore(None, None)


def effective_scores(
    rule: CountingRule, slot: Slot, values: Mapping[str, Values], overrides: Values
) -> dict[str, EffectiveScore]:
    """Return the scores that count in a slot, by criterion. `values` are by judge run.

    A criterion that nobody has scored is left out. It is unresolved, as None is.
    """
    found: dict[str, EffectiveScore] = {}
    for judge, run in slot.judgments.items():
        for criterion, value in values[run].items():
            if criterion in rule.imported:
                counts = judge == IMPORTED and rule.undeclared.issubset(slot.judgments)
            else:
                counts = judge != IMPORTED
            if criterion in rule.criteria and (counts or criterion not in found):
                found[criterion] = EffectiveScore(value, run) if counts else _UNRESOLVED
    for criterion, value in overrides.items():
        if criterion in rule.criteria:
            found[criterion] = EffectiveScore(value, found.get(criterion, _UNRESOLVED).judge_run)
    for criterion in rule.void:
        if found.get(criterion, _UNRESOLVED).value is None:
            found[criterion] = EffectiveScore(0, None)
    return found


def shared_criteria(slot: Slot, values: Mapping[str, Values]) -> set[str]:
    """Return the criteria that several of our judgments in a slot score. The last one counts."""
    seen: set[str] = set()
    shared: set[str] = set()
    for judge, run in slot.judgments.items():
        if judge != IMPORTED:
            shared |= seen.intersection(values[run])
            seen.update(values[run])
    return shared


def rule_of(definition: Definition) -> RuleFor:
    """Return the function that gives an eval's rule from its id and every model's tally."""
    rule_for = _rule_by_files(definition)
    if not definition.evaluated:
        return rule_for

    @cache
    def as_evaluated(rule: CountingRule, name: str) -> CountingRule:
        given = definition.evaluated_criteria(name)
        weighted = {c: each for c, each in given.items() if c in rule.imported}
        return replace(rule, criteria={**rule.criteria, **weighted})

    @lru_cache(_SETS_KEPT)
    def group(tallies: frozenset[bytes]) -> str:
        return max((each.group for each in map(Tally.decode, tallies) if each.slots), default="")

    return lambda eval_id, tallies: as_evaluated(rule_for(eval_id, tallies), group(tallies))


def _rule_by_files(definition: Definition) -> RuleFor:
    choose = cache(lambda *eval_facts: _choose(definition, *eval_facts))

    @lru_cache(_TALLIES_KEPT)
    def named(tally: bytes) -> frozenset[tuple[bool, str]]:
        decoded = Tally.decode(tally)
        layers = ((False, decoded.own), (True, decoded.imported))
        return frozenset((kind, c) for kind, counts in layers for c in counts if counts[c][0])

    @lru_cache(_SETS_KEPT)
    def all_named(tallies: frozenset[bytes]) -> frozenset[tuple[bool, str]]:
        return frozenset[tuple[bool, str]]().union(*map(named, tallies))

    if not any(folder.case_criteria for folder in definition.folders.values()):
        return lambda eval_id, tallies: choose(definition.lineage(eval_id), all_named(tallies))

    @cache
    def with_own(eval_id: str, named: frozenset[tuple[bool, str]]) -> CountingRule:
        lineage, own = definition.lineage(eval_id), definition.own_criteria(eval_id)
        return _choose(definition, lineage, named, own) if own else choose(lineage, named)

    return lambda eval_id, tallies: with_own(eval_id, all_named(tallies))


def _choose(
    definition: Definition,
    lineage: tuple[str, ...],
    named: frozenset[tuple[bool, str]],
    own: Sequence[OwnCriterion] = (),
) -> CountingRule:
    """Make the rule of the evals that have a lineage.

    `named` has the criteria of the selected judgments, each after whether it is imported.
    """
    criteria = {each.id: each for each in definition.criteria(lineage)}
    of_case = {each.id: each for each in own}
    undeclared = {name for name, j in definition.judges(lineage).items() if j.criteria is None}
    wanted, imported = definition.imported_scores, set()
    for is_imported, criterion in sorted(named):
        if is_imported:
            counts = wanted if isinstance(wanted, bool) else criterion in wanted
        else:
            counts = bool(undeclared) or not definition.declared_only
        if counts and criterion not in criteria and criterion not in of_case:
            criteria[criterion] = CriterionDefinition.undeclared(criterion)
            if is_imported:
                imported.add(criterion)
    criteria |= of_case  # Last, as in a breakdown's rows.
    if keys := frozenset(map(category_key, definition.categories)):
        criteria = {name: each for name, each in criteria.items() if each.in_any(keys)}
    void = frozenset(each.id for each in own if not each.part and each.id in criteria)
    return CountingRule(criteria, frozenset(imported), frozenset(undeclared), void)
