"""Names values, so that one thing has one name whichever kind of file it came from."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from enum import Enum
from typing import TypeAlias

from openeval.core.benchmark.templates import unpacked
from openeval.core.codec import Json
from openeval.core.scoring.scorecard import MISSING, UNRESOLVED

Names: TypeAlias = tuple[str, ...]
"""What one run has under a key. A list has a name for each item, and any other value has one."""

_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?", re.ASCII)
_STEP = re.compile(r"[^.\[]+")
_WHOLE = re.compile(r"(-?\d+)\.0+", re.ASCII)


class Unknown(Enum):
    """Stands for a value that is not known yet, where None says that there is none."""

    VALUE = UNRESOLVED


def number_in(name: str) -> Decimal | None:
    """Return the number that a name spells, exactly, or None."""
    return Decimal(name) if _NUMBER.fullmatch(name) else None


def name_of(value: Json) -> str:
    """Name one value. 10, 10.0 and "10" are alike, and so are true and "True"."""
    if isinstance(value, Unknown):
        return UNRESOLVED
    if value is None or value != value:
        return MISSING
    if not isinstance(value, str):
        value = json.dumps(value + 0 if type(value) is float else value, ensure_ascii=False)
    text: str = value.strip()
    if text in (MISSING, UNRESOLVED):
        return f'"{text}"'
    if text.lower() in ("true", "false"):
        return text.lower()
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text or MISSING


def names_of(values: Iterable[Json]) -> list[Names]:
    """Name the values that some runs have under one key.

    A text keeps its spelling, since "3.10" and "3.1" may be two versions. A number takes the
    spelling of the one text that equals it, so that 0.5 from JSON joins "0.50" from a table.
    """
    known: dict[tuple[type, Json], Names] = {}
    texts: set[str] = set()

    def name(value: Json) -> Names:
        items = whole if isinstance(whole := unpacked(value), list) else [whole]
        names = [name_of(each) for each in items]
        texts.update(n for n, each in zip(names, items, strict=True) if isinstance(each, str))
        return tuple(dict.fromkeys(each for each in names if each != MISSING)) or (MISSING,)

    found = []
    for value in values:
        kind = type(value)  # True equals 1 as a key.
        seen = kind, repr(value) if kind is list or kind is dict else value
        found.append(known.get(seen) or known.setdefault(seen, name(value)))
    if respelt := _respellings({each for names in known.values() for each in names}, texts):
        return [tuple(dict.fromkeys(respelt.get(n, n) for n in names)) for names in found]
    return found


def _respellings(names: set[str], texts: set[str]) -> dict[str, str]:
    if not texts or names <= texts:
        return {}
    spellings: dict[Decimal | None, list[str]] = {}
    for text in texts:
        spellings.setdefault(number_in(text), []).append(text)
    numbers = ((name, number_in(name)) for name in names - texts)
    alike = ((name, spellings.get(number, ())) for name, number in numbers if number is not None)
    return {name: found[0] for name, found in alike if len(found) == 1}


def paths_in(case: Mapping[str, Json], prefix: str = "", depth: int = 4) -> Iterator[str]:
    """Yield the placeholder's path of each value in a case, within objects down to some depth."""
    for name, value in case.items():
        is_object = isinstance(value, dict) and value and depth > 1
        if is_object and all(_STEP.fullmatch(each) for each in value):
            yield from paths_in(value, f"{prefix}{name}.", depth - 1)
        else:
            yield prefix + name
