"""Decides whether the values of a run meet a condition."""

import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal

from openeval.core.errors import InputError, suggestion
from openeval.core.events.scores import NOT_APPLICABLE
from openeval.core.planning.scope import matches_eval
from openeval.core.scoring.scorecard import MISSING, UNRESOLVED
from openeval.core.slicing.filters import Condition
from openeval.core.slicing.values import Names, name_of, number_in

Answer = Literal["yes", "no", "unresolved", "incomparable"]
"""`unresolved` may yet become any of the others. `incomparable` has no value of the right kind."""

_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def answers(condition: Condition, found: Collection[Names]) -> Mapping[Names, Answer]:
    """Answer a condition for each of the distinct values that the runs have under its key."""
    names = {name for each in found for name in each}
    if condition.operator in _ORDERS:
        meeting, comparable = _ordered(condition, names)
    else:
        meeting, comparable = _equal(condition, names), names
        # A case without the column differs from any value. A run without a score has not failed.
        if condition.key.is_outcome and condition.value != MISSING:
            comparable = names - {MISSING}
        if condition.key.family == "score" and number_in(condition.value) is not None:
            comparable -= {NOT_APPLICABLE}
    is_negated = condition.operator == "!="

    def answer(each: Names) -> Answer:
        if each == (UNRESOLVED,) and condition.value != UNRESOLVED:
            return "unresolved"
        if condition.operator != "=" and comparable.isdisjoint(each):
            return "incomparable"
        return "yes" if meeting.isdisjoint(each) == is_negated else "no"

    return {each: answer(each) for each in found}


def absent_value(condition: Condition, names: Collection[str]) -> str | None:
    """Say so if a condition names a value that nothing has, which is most likely a slip."""
    is_free = condition.key.family in ("data", "tag", "model", "eval")
    if not is_free or condition.operator in _ORDERS or condition.value in (MISSING, UNRESOLVED):
        return None
    if _equal(condition, names):
        return None
    known = {name[:80] for name in names} - {MISSING, UNRESOLVED}
    cased = [name for name in known if name.casefold() == condition.value.casefold()]
    hint = f"Did you mean '{min(cased)}'?" if cased else suggestion(condition.value, known)
    return f"Nothing has {condition.key}={condition.value}. {hint}"


def other_spellings(condition: Condition, names: Collection[str]) -> list[str]:
    """Return the names that a condition's value equals only as a number, as 3.1 does "3.10"."""
    if condition.operator in _ORDERS or condition.key.family == "eval":
        return []
    return sorted(_equal(condition, names) - {condition.value, _name(condition.value), MISSING})


def _equal(condition: Condition, names: Collection[str]) -> set[str]:
    """Return the names that the value stands for: its own spelling if any, else its number."""
    value = condition.value
    if condition.key.family == "eval":
        return {name for name in names if matches_eval(name, value)}
    if value in names or value in (MISSING, UNRESOLVED):
        return {value}
    if (name := _name(value)) in names:
        return {name}
    if value == "null":
        return {MISSING}.intersection(names)
    number = number_in(name)
    return set() if number is None else {each for each in names if number_in(each) == number}


def _ordered(condition: Condition, names: Collection[str]) -> tuple[set[str], set[str]]:
    """Return the names that meet the condition, and those that can be compared at all.

    A number is compared with numbers, and a text, such as a date, with texts.
    """
    value, holds = _name(condition.value), _ORDERS[condition.operator]
    numbers = {name: number_in(name) for name in names if name not in (MISSING, UNRESOLVED)}
    if (bound := number_in(value)) is not None:
        ranks = {name: number for name, number in numbers.items() if number is not None}
        return {name for name in ranks if holds(ranks[name], bound)}, set(ranks)
    texts = {name for name, number in numbers.items() if number is None}
    if len(texts) < len(numbers) / 2:
        raise InputError(f"{condition.key} holds numbers, and '{condition.value}' is not one.")
    return {name for name in texts if holds(name, value)}, texts


def _name(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
    return name_of(value[1:-1] if is_quoted else value)
