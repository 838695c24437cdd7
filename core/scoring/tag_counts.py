"""How many runs have each value of a tag, and how those counts moved."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from openeval.core.scoring.tags import Tags


class TagKey(NamedTuple):
    """What is counted. A `value` of None counts the runs where the tag is unresolved."""

    model: str
    tag: str
    value: str | None


@dataclass(frozen=True)
class TagChange:
    """How many of a model's runs had one value of a tag, at two points. None is unresolved."""

    model: str
    tag: str
    value: str | None
    before: int
    after: int


def count_tags(runs: Iterable[tuple[str, Tags]]) -> Counter[TagKey]:
    """Count the values in some runs, each given as its model and its tags."""
    return Counter(TagKey(model, *tag) for model, tags in runs for tag in tags.items())


def tag_changes(before: Counter[TagKey], after: Counter[TagKey]) -> list[TagChange]:
    """List the counts that moved, by model and tag. The largest moves lead, and unresolved ends."""

    def order(key: TagKey) -> tuple[str, str, bool, int, str]:
        size = abs(after[key] - before[key])
        return key.model, key.tag, key.value is None, -size, key.value or ""

    moved = (key for key in before.keys() | after.keys() if before[key] != after[key])
    return [TagChange(*key, before[key], after[key]) for key in sorted(moved, key=order)]
