"""Criteria, and the categories that group them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from openeval.core.errors import InputError, suggestion

CRITERION_ID = re.compile(r"[a-z][a-z0-9_]*")


@dataclass(frozen=True)
class CriterionDefinition:
    """A named requirement that earns credit."""

    id: str
    name: str
    categories: tuple[str, ...] = ()
    weight: float = 1
    """Its points. Negative ones make it a penalty, which is met when the bad thing happened."""
    optional: bool = False
    """Whether a judge may find that it does not apply."""

    @classmethod
    def undeclared(cls, criterion: str) -> "CriterionDefinition":
        """Return the definition of a criterion that only a judgment names."""
        return cls(criterion, criterion.replace("_", " "))

    def in_any(self, keys: frozenset[str]) -> bool:
        """Return whether one of its categories has one of these keys."""
        return any(category_key(name) in keys for name in self.categories)


def category_key(name: str) -> str:
    """Return the form in which category names are compared."""
    return name.strip().lower()


def category_names(names: Iterable[object]) -> tuple[str, ...]:
    """Trim the names, and keep the first spelling of each."""
    spellings: dict[str, str] = {}
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A category needs a name, but one is {name!r}. Remove or name it.")
        spellings.setdefault(category_key(name), name.strip())
    return tuple(spellings.values())


def as_criterion_id(name: str) -> str:
    """Return the nearest valid id to any name."""
    word = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")
    return word if CRITERION_ID.fullmatch(word) else f"score_{word}".rstrip("_")


def bad_id(criterion: object) -> str:
    """Return the message for an invalid criterion id."""
    return (
        f"{criterion!r} is not a criterion id: use lower-case letters, digits and underscores, "
        f"as in '{as_criterion_id(str(criterion))}'."
    )


def declared_criteria(table: object) -> tuple[CriterionDefinition, ...]:
    """Read `{id: {"name", "categories"}}`, as code judges and plugins declare it."""
    if not isinstance(table, Mapping) or not table:
        raise InputError('criteria must map ids to labels, as in {"correct": {"name": "Correct"}}.')
    criteria = []
    for criterion, labels in table.items():
        if not isinstance(criterion, str) or not CRITERION_ID.fullmatch(criterion):
            raise InputError(bad_id(criterion))
        if not isinstance(labels, Mapping):
            raise InputError(f'Criterion \'{criterion}\' must be {{"name", "categories"}}.')
        if unknown := [str(key) for key in labels if key not in ("name", "categories")]:
            hint = suggestion(unknown[0], ["name", "categories"])
            raise InputError(f"Criterion '{criterion}' has the unknown key '{unknown[0]}'. {hint}")
        name = labels.get("name", criterion.replace("_", " "))
        categories = labels.get("categories", [])
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"The name of criterion '{criterion}' must be text.")
        if not isinstance(categories, list | tuple):
            raise InputError(f"The categories of '{criterion}' must be a list of names.")
        criteria.append(CriterionDefinition(criterion, name.strip(), category_names(categories)))
    return tuple(criteria)
