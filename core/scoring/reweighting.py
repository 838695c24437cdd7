"""The weights that differ between two definitions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.own_criteria import (
    OwnCriterion,
    are_same_questions,
    counterparts,
    row_name,
)
from openeval.core.scoring.effective import CountingRule, RuleFor, rule_of
from openeval.core.text import first_few

_MOST_NAMED = 6


@dataclass(frozen=True)
class WeightChange:
    """A criterion that two definitions both have, with different weights."""

    criterion: str
    before: float
    after: float

    def __str__(self) -> str:
        return f"{self.criterion} {self.before:g} → {self.after:g}"


def weight_changes(old: Definition, new: Definition) -> list[WeightChange]:
    """List the weights that differ. A change that many evals share is listed once."""
    found = (
        WeightChange(name, was[name].weight, criterion.weight)
        for was, now in _counterparts(old, new)
        for name, criterion in now.items()
        if name in was and was[name].weight != criterion.weight
    )
    return list(dict.fromkeys(found))


def _counterparts(
    old: Definition, new: Definition
) -> Iterator[list[Mapping[str, CriterionDefinition]]]:
    for name, folder in new.folders.items():
        yield [{c.id: c for c in side.criteria(side.lineage(name))} for side in (old, new)]
        known = old.folders[name].case_criteria if name in old.folders else {}
        edited = (case for case, own in folder.case_criteria.items() if own != known.get(case))
        for case in (f"{name}/{case}" for case in edited):
            sides = [side.own_criteria(case) for side in (old, new)]
            alike = counterparts(*sides)
            yield [{row_name(case, c): c for c in side if c.id in alike} for side in sides]
    for group in old.evaluated | new.evaluated:
        was, now = old.evaluated_criteria(group), new.evaluated_criteria(group)
        plain = {name: CriterionDefinition.undeclared(name) for name in was | now}
        yield [plain | was, plain | now]


def weights_notice(old: Definition, new: Definition, is_free: bool) -> str | None:
    """Say which weights adopting `new` changes, if any. It `is_free` if it outdates no result."""
    if not (changes := weight_changes(old, new)):
        return None
    named = first_few(list(map(str, changes)), _MOST_NAMED)
    cost = ", with no judging" if is_free else ". If a prompt or a judge reads them, it runs again"
    return f"Weights have changed: {named}. That rescores what is stored{cost}."


def borrowing(rule_for: RuleFor, lender: Definition, with_optional: bool) -> RuleFor:
    """Give rules the weights of another definition, for the criteria that count in both.

    `with_optional` also makes a criterion optional where the lender does.
    """
    lent_for = rule_of(lender)

    def borrowed(own: CriterionDefinition, lent: CriterionDefinition) -> CriterionDefinition:
        optional = own.optional or (with_optional and lent.optional)
        return replace(own, weight=lent.weight, optional=optional)

    @cache
    def merged(rule: CountingRule, declared: CountingRule, whole: CountingRule) -> CountingRule:
        # A criterion that the lender has dropped is still in old judgments. It keeps its weight.
        lent = {c: whole.criteria[c] for c in rule.imported & whole.imported}
        lent |= declared.criteria
        kept, void = dict(rule.criteria), rule.void
        if are_same_questions(kept.values(), lent.values()):
            # Which branches of a tree are void follows from its weights.
            kept = {c: each for c, each in kept.items() if c not in void}
            kept, void = kept | {c: lent[c] for c in declared.void}, declared.void
        else:
            alike = counterparts(kept.values(), lent.values())
            lent = {c: x for c, x in lent.items() if c in alike or not isinstance(x, OwnCriterion)}
        criteria = {c: borrowed(own, lent.get(c, own)) for c, own in kept.items()}
        return replace(rule, criteria=criteria, void=void)

    return lambda name, tallies: merged(
        rule_for(name, tallies), lent_for(name, frozenset()), lent_for(name, tallies)
    )
