"""Criteria, and the categories that group them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from openeval.core.codec import Json
from openeval.core.errors import InputError, suggestion
from openeval.core.events.scores import NOT_APPLICABLE, Score

CRITERION_ID = re.compile(r"[a-z][a-z0-9_]*")
COMMENT = re.compile(r"<!--.*?-->")
DASH = "[—–―‒−‐‑－﹣-]"
_NUMBER = re.compile(
    rf"(\+|{DASH})?\s?((?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:e[-+]?[0-9]+)?)(?:\s*(?:points?|pts))?",
    re.IGNORECASE,
)
_KEYS = ("name", "categories", "weight", "optional")
_LIGHTEST, _HEAVIEST = 1e-12, 1e12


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

    def encode(self) -> list[Json]:
        """Return the stored form. It names a weight only if that, or `optional`, is set."""
        weighting = [] if self.is_plain else [self.weight, self.optional]
        return [self.id, self.name, list(self.categories), *weighting]

    @classmethod
    def decode(cls, stored: list[Json]) -> "CriterionDefinition":
        """Read what `encode` wrote."""
        criterion, name, categories, *weighting = stored
        return cls(criterion, name, tuple(categories), *weighting)

    @property
    def is_plain(self) -> bool:
        """Whether it has the weight 1 and always applies."""
        return self.weight == 1 and not self.optional

    def counted(self, score: Score) -> Score:
        """Return a stored score as it counts. An n/a from when it was optional is unresolved."""
        return None if score == NOT_APPLICABLE and not self.optional else score

    def falls_short(self, score: Score) -> bool:
        """Tell whether a resolved score loses points: credit not earned, or a penalty met."""
        if score is None or score == NOT_APPLICABLE or not self.weight:
            return False
        return score != (1 if self.weight > 0 else 0)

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


def either_way(penalty: str, word: object) -> str:
    """Return the message for "pass" or "fail" as a penalty's score."""
    return (
        f"'{penalty}' is a penalty, so '{word}' could mean either. Give 1 if the bad thing "
        "happened, and 0 if not."
    )


def weight_in(text: str) -> float | None:
    """Read a weight as people type it, such as `+5`, `−8` or `3 points`. Give None for the rest."""
    number = _NUMBER.fullmatch(text.strip())
    return number and float(number[2]) * (1 if number[1] in (None, "+") else -1)


def checked_weight(weight: object, owner: str) -> float:
    """Return a weight in its one stored spelling, or raise an error that names its `owner`."""
    if isinstance(weight, bool) or not isinstance(weight, int | float):
        raise InputError(f"The weight of {owner} is {weight!r}. Give a number, such as 2 or -8.")
    if weight and not _LIGHTEST <= abs(weight) <= _HEAVIEST:
        raise InputError(
            f"The weight of {owner} is {weight!r}. Give 0, or a size from {_LIGHTEST:g} to "
            f"{_HEAVIEST:g}."
        )
    return int(weight) if weight == int(weight) else float(weight)


def scaled(
    criteria: tuple[CriterionDefinition, ...] | None, weight: float
) -> tuple[CriterionDefinition, ...] | None:
    """Multiply the weights of a plugin's criteria by the `weight` of the table that enables it."""
    if criteria is None and weight != 1:
        raise InputError("This judge declares no criteria, so there is none to give a weight.")
    return criteria and tuple(replace(each, weight=each.weight * weight) for each in criteria)


def optional_ids(criteria: Iterable[CriterionDefinition]) -> list[str]:
    """Return the ids of the criteria that a judge may find not to apply."""
    return [each.id for each in criteria if each.optional]


def declared_criteria(table: object) -> tuple[CriterionDefinition, ...]:
    """Read `{id: {"name", "categories", "weight", "optional"}}`, as code declares it."""
    if not isinstance(table, Mapping):
        raise InputError('criteria must map ids to labels, as in {"correct": {"name": "Correct"}}.')
    criteria = []
    for criterion, labels in table.items():
        if not isinstance(criterion, str) or not CRITERION_ID.fullmatch(criterion):
            raise InputError(bad_id(criterion))
        if not isinstance(labels, Mapping):
            weight = labels if type(labels) in (int, float) else 2
            raise InputError(
                f"Criterion '{criterion}' is {labels!r}, and must be a table such as "
                f'{{"weight": {weight}}}. Its keys are {", ".join(_KEYS)}.'
            )
        if unknown := [str(key) for key in labels if key not in _KEYS]:
            hint = suggestion(unknown[0], _KEYS)
            raise InputError(f"Criterion '{criterion}' has the unknown key '{unknown[0]}'. {hint}")
        name = labels.get("name", criterion.replace("_", " "))
        categories = labels.get("categories", [])
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"The name of criterion '{criterion}' must be text.")
        if not isinstance(categories, list | tuple):
            raise InputError(f"The categories of '{criterion}' must be a list of names.")
        if not isinstance(optional := labels.get("optional", False), bool):
            raise InputError(f"'optional' of '{criterion}' is {optional!r}. Give true or false.")
        weight = checked_weight(labels.get("weight", 1), f"'{criterion}'")
        names = category_names(categories)
        criteria.append(CriterionDefinition(criterion, name.strip(), names, weight, optional))
    return tuple(criteria)
