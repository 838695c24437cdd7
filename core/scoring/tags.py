"""Which tags count in a slot: those of its selected judgments, and those that a judge owes it."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeAlias

from openeval.core.codec import Address
from openeval.core.events.slots import IMPORTED
from openeval.core.text import one_line

Tags: TypeAlias = dict[str, str | None]
"""Each tag's value, by its name. None is unresolved. A tag that does not apply is absent."""
GivenTags: TypeAlias = Mapping[str, Mapping[str, Address | None]]
"""The tags of a slot's selected judgments: judge → tag → the address of its value."""


class EffectiveTag(NamedTuple):
    """The address of the value that counts, and the judge that gave it. None is unresolved."""

    value: Address | None
    judge: str | None


_UNRESOLVED = EffectiveTag(None, None)


def tag_text(value: str | None) -> str:
    """Write a tag's value for people. One that reads "unresolved" is quoted, to tell it apart."""
    if value is None:
        return "unresolved"
    return f'"{value}"' if value.lower() == "unresolved" else one_line(value)


def effective_tags(given: GivenTags, owed: Collection[str]) -> dict[str, EffectiveTag]:
    """Return the tags that count in a slot, by name.

    `owed` are the tags that its judges have yet to give. Those are unresolved, as is one that two
    judges give. Our judges' tags go before those of an `evaluate`, as their scores do.
    """
    found = {
        name: EffectiveTag(value, judge)
        for judge in sorted(given, key=lambda judge: judge != IMPORTED)
        for name, value in given[judge].items()
    }
    found |= dict.fromkeys([*owed, *shared_tags(given)], _UNRESOLVED)
    return dict(sorted(found.items()))


def shared_tags(given: GivenTags) -> list[str]:
    """List the tags that several of our judgments in a slot give."""
    givers = Counter(name for judge in given if judge != IMPORTED for name in given[judge])
    return [name for name, count in givers.items() if count > 1]
