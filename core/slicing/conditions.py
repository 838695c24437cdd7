"""Decides whether the values of a run meet a condition."""

import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal

from openeval.core.errors import InputError, suggestion
from openeval.core.events.scores import NOT_APPLICABLE
from openeval.core.planning.scope import matches_eval
from openeval.core.scoring.scorecard import MISSING, UNRESOLVED
from openeval.core.slicing.filters import Condition
from openeval.core.slicing.ordering import (
    are_shares,
    are_versions,
    is_only_version,
    suggest_versions,
    version_in,
)
from openeval.core.slicing.values import Names, name_of, number_in

Answer = Literal["yes", "no", "unresolved", "incomparable"]
"""`unresolved` may yet become any of the others. `incomparable` has no value of the right kind."""

VERSION_OR_NUMBER = "Write the bound like v3.9 to compare versions, or like +3.9 for numbers."

_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def answers(
    condition: Condition, found: Collection[Names], has_texts: Callable[[], bool] = lambda: True
) -> Mapping[Names, Answer]:
    """Answer a condition for each of the distinct values that the runs have under its key.

    `has_texts` tells whether any of them is a text, since only a text may be a version.
    """
    names = {name for each in found for name in each}
    if condition.operator in _ORDERS:
        meeting, comparable = _ordered(condition, names - {MISSING, UNRESOLVED})
        is_suspect = _looks_like_versions(condition, names) and differs_as_version(condition, names)
        if is_suspect and has_texts():
            raise InputError(
                f"'{condition.value}' is ambiguous: {condition.key} may hold versions or numbers, "
                f"and other runs would match. {VERSION_OR_NUMBER}"
            )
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


def differs_as_version(condition: Condition, names: Collection[str]) -> bool:
    """Tell whether a bound that is taken as a number would keep other names as a version."""
    value, names = _name(condition.value), set(names) - {MISSING, UNRESOLVED}
    if condition.operator not in _ORDERS or condition.key.family not in ("data", "tag"):
        return False
    if version_in(value) is None or _compares_versions(value, names):
        return False
    if are_shares(names) and not _is_called_version(condition):
        return False
    as_numbers, as_versions = (_meeting(condition, names, by)[0] for by in (number_in, version_in))
    return any(version_in(each) is not None for each in as_numbers ^ as_versions)


def _looks_like_versions(condition: Condition, names: Collection[str]) -> bool:
    return _is_called_version(condition) or suggest_versions([_name(condition.value), *names])


def _is_called_version(condition: Condition) -> bool:
    return "version" in condition.key.name.lower()


def _compares_versions(value: str, names: Collection[str]) -> bool:
    return is_only_version(value) or (version_in(value) is not None and are_versions(names))


def _ordered(condition: Condition, names: Collection[str]) -> tuple[set[str], set[str]]:
    """Return the names that meet the condition, and those that can be compared at all.

    A version is compared with versions, a number with numbers, and a text, such as a date, with
    texts.
    """
    value = _name(condition.value)
    if condition.key.family in ("data", "tag") and _compares_versions(value, names):
        return _meeting(condition, names, version_in)
    if number_in(value) is not None:
        return _meeting(condition, names, number_in)
    meeting, texts = _meeting(condition, names, lambda n: n if number_in(n) is None else None)
    if len(texts) < len(names) / 2:
        raise InputError(f"{condition.key} holds numbers, and '{condition.value}' is not one.")
    return meeting, texts


def _meeting(
    condition: Condition, names: Collection[str], rank: Callable[[str], object]
) -> tuple[set[str], set[str]]:
    """Return the names whose ranks meet the condition, and all that have a rank."""
    bound, holds = rank(_name(condition.value)), _ORDERS[condition.operator]
    ranks = {name: found for name in names if (found := rank(name)) is not None}
    return {name for name in ranks if holds(ranks[name], bound)}, set(ranks)


def _name(value: str) -> str:
    is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
    return name_of(value[1:-1] if is_quoted else value)
