"""Which weights differ between two definitions, and scoring one with the other's."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.benchmark.definition import Definition
from openeval.core.scoring.effective import CountingRule, rule_of

RuleFor = Callable[[str, frozenset[bytes]], CountingRule]
"""Gives an eval's rule from its id and every model's tally."""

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
    for name in new.folders:
        yield [{c.id: c for c in side.criteria(side.lineage(name))} for side in (old, new)]


def weights_notice(old: Definition, new: Definition) -> str | None:
    """Say which weights adopting `new` changes, if any."""
    if not (changes := weight_changes(old, new)):
        return None
    named = ", ".join(map(str, changes[:_MOST_NAMED]))
    more = f" and {len(changes) - _MOST_NAMED:,} more" if changes[_MOST_NAMED:] else ""
    return f"Weights have changed: {named}{more}. That rescores what is stored, with no judging."


def borrowing(rule_for: RuleFor, lender: Definition, with_optional: bool) -> RuleFor:
    """Give rules the weights of another definition, for the criteria that it declares too.

    `with_optional` also makes a criterion optional where the lender does.
    """
    lent_for = rule_of(lender)

    def borrowed(own: CriterionDefinition, lent: CriterionDefinition) -> CriterionDefinition:
        optional = own.optional or (with_optional and lent.optional)
        return replace(own, weight=lent.weight, optional=optional)

    @cache
    def merged(rule: CountingRule, lent: CountingRule) -> CountingRule:
        criteria = {c: borrowed(own, lent.criteria.get(c, own)) for c, own in rule.criteria.items()}
        return replace(rule, criteria=criteria)

    return lambda name, tallies: merged(rule_for(name, tallies), lent_for(name, frozenset()))
