"""Names the tests, candidates and repetitions of promptfoo's rows, whatever their order."""

import json
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

from openeval import InputError, Json, as_text
from openeval.unstable import address_of, encode_text

_LONGEST_SLUG = 48
_SEPARATORS = re.compile(r"[\s_.,:;/=()\[\]-]+")
K = TypeVar("K")


def slug(text: str) -> str:
    """Return the first words of a text, in lower case, joined by dashes."""
    return "-".join(re.findall(r"[^\W_]+", text[:500].lower()))[:_LONGEST_SLUG].rstrip("-")


def variables(row: Json) -> dict[str, Json]:
    """Return a test's variables, without those that promptfoo adds as it runs."""
    given = row.get("vars") or (row.get("testCase") or {}).get("vars") or {}
    return {k: v for k, v in given.items() if not k.startswith(("__", "_conversation"))}


def _digest(value: Json) -> str:
    return address_of(encode_text(json.dumps(value, sort_keys=True)))[:8]


class Column(NamedTuple):
    """One provider with one prompt."""

    provider: str
    label: str
    prompt: str
    number: int | None

    def is_listed_as(self, index: int, entry: Json) -> bool:
        """Return whether an entry of the file's list of prompts is this column."""
        if self.number is not None:
            return self.number == index
        named = entry.get("label") or entry.get("display")
        return (named, entry.get("provider")) == (self.prompt, self.label or self.provider)


@dataclass(frozen=True, eq=False)
class Place:
    """Where a row belongs."""

    test: str
    name: str
    column: Column
    order: int
    repeat: int | None

    @classmethod
    def of(cls, row: Json) -> Self:
        """Read the place of a row."""
        case, given, prompt = row.get("testCase") or {}, variables(row), row["prompt"]
        provider = row.get("provider") or {}
        name = slug(as_text(case.get("description") or row.get("description") or ""))
        if not name:
            words = slug(" ".join(as_text(given[key]) for key in sorted(given))) or "test"
            name = f"{words}-{_digest(given)}"
        # `testIdx` changes with each repeat, so it can only order the rows.
        test = row.get("repeatGroupId") or _digest([given, name, case.get("assert")])
        index, repeat = row.get("promptIdx"), row.get("repeatIndex")
        column = Column(
            as_text(provider.get("id") or "unknown/promptfoo"),
            as_text(provider.get("label") or ""),
            as_text(prompt.get("label") or prompt.get("display") or ""),
            None if index is None else int(index),
        )
        order = int(row.get("testIdx") or 0)
        return cls(as_text(test), name, column, order, None if repeat is None else int(repeat))

    @classmethod
    def of_broken(cls, row: Json, columns: Collection[Column]) -> Self:
        """Place a row that has lost its prompt or its provider, in the one column that fits it."""
        if not variables(row) and not row.get("testCase"):
            raise InputError("This row names no test.")
        provider = row["provider"] if isinstance(row.get("provider"), dict) else {}
        place = cls.of(row | {"prompt": {}, "provider": provider})
        fitting = [
            each
            for each in columns
            if place.column.number in (None, each.number)
            and (not provider or each[:2] == place.column[:2])
        ]
        if len(fitting) != 1:
            raise InputError("This row names no column.")
        return replace(place, column=fitting[0])


class Grid:
    """The names of a file's tests and candidates, and the repetition of each row."""

    def __init__(self, places: list[Place]) -> None:
        ordered = sorted(places, key=lambda place: place.order)
        self.tests = _distinct({place.test: place.name for place in ordered}, "-")
        columns = sorted({each.column for each in places}, key=lambda c: (c.number or 0, c[:3]))
        self.candidates = _distinct({each: _candidate(each, columns) for each in columns}, "#")
        self.repetitions: dict[Place, int] = {}
        counted = Counter[tuple[str, Column]]()
        for place in ordered:
            counted[place.test, place.column] += 1
            stated = None if place.repeat is None else place.repeat + 1
            self.repetitions[place] = stated or counted[place.test, place.column]


def _candidate(column: Column, columns: list[Column]) -> str:
    """Name a column by its provider, its label, and its prompt if the file has several.

    A label that only repeats the end of the provider's id adds nothing.
    """
    variant = []
    if column.label and any(
        other.provider == column.provider and other.label != column.label for other in columns
    ):
        variant.append(slug(column.label))
    elif column.label and not _words(column.provider).endswith(_words(column.label)):
        # Another file may give this provider another label, which is then another candidate.
        words = slug(column.label)
        whole = _words(words) == _words(column.label)
        variant.append(words if whole else f"{words}-{_digest(column.label)[:4]}".lstrip("-"))
    if any(other.prompt != column.prompt for other in columns):
        words = slug(column.prompt)[:24].rstrip("-") or "prompt"
        variant.append(f"{words}-{_digest(column.prompt)[:4]}")
    return f"{column.provider}#{'-'.join(variant)}" if variant else column.provider


def _words(text: str) -> str:
    """Return a name's words, each after a dash, whatever their case and punctuation."""
    return "".join(f"-{word}" for word in _SEPARATORS.split(text.lower()) if word)


def _distinct(names: Mapping[K, str], separator: str) -> dict[K, str]:
    """Number the second and later holders of a name."""
    taken, copies, distinct = set(names.values()), Counter[str](), {}
    for key, name in names.items():
        copies[name] += 1
        while copies[name] > 1 and f"{name}{separator}{copies[name]}" in taken:
            copies[name] += 1
        distinct[key] = name if copies[name] == 1 else f"{name}{separator}{copies[name]}"
    return distinct
