"""Tags, with which a judge names what happened in a run. They earn no credit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from openeval.core.benchmark.criteria import CRITERION_ID
from openeval.core.codec import Json

MAX_VALUE = 200
"""In characters. A value names a kind, and the rest belongs in its reason."""


@dataclass(frozen=True)
class TagDefinition:
    """A tag that a judge declares."""

    id: str
    name: str
    values: tuple[str, ...] = ()
    """Those that it may have. Without any, the judge words its own."""
    optional: bool = False
    """Whether a judgment may leave it out, as one by code may."""

    def encode(self) -> list[Json]:
        """Return the stored form."""
        return [self.id, self.name, list(self.values), self.optional]

    @classmethod
    def decode(cls, stored: list[Json]) -> "TagDefinition":
        """Read what `encode` wrote."""
        tag, name, values, *optional = stored
        return cls(tag, name, tuple(values), *optional)


class ReturnedTags(NamedTuple):
    """The tags that a code judge's source shows it to return."""

    tags: tuple[TagDefinition, ...] = ()
    are_all: bool = False
    """Whether it also shows that no score is returned, so that imported ones need not wait."""


def tag_id(name: str) -> str | None:
    """Spell a name such as `Failure mode` as an id, or return None if it cannot be one."""
    spelt = re.sub(r"[ -]+", "_", name.strip().lower())
    return spelt if CRITERION_ID.fullmatch(spelt) else None


def tags_named(names: Iterable[str]) -> tuple[TagDefinition, ...]:
    """Define an optional tag for each of some names that can be a tag's."""
    ids = dict.fromkeys(filter(None, map(tag_id, names)))
    return tuple(TagDefinition(each, each.replace("_", " "), optional=True) for each in ids)
