"""Finds a field of a row by its name."""

import re
from collections.abc import Iterable
from functools import lru_cache

from openeval import InputError, Json

MISSING = object()
_BETWEEN_WORDS = re.compile(r"[ _-]")
_INDEX = re.compile(r"-?\d{1,9}", re.ASCII)
_FEW_KEYS = 50


def field(row: Json, name: str) -> Json:
    """Return the value of a key in any letter case or of a dotted path, or else `MISSING`."""
    if not isinstance(row, dict):
        return MISSING
    if name in row:
        return row[name]
    lower = name.lower()
    for key in row:
        if key.lower() == lower:
            return row[key]
    first, dot, rest = name.partition(".")
    return field(field(row, first), rest) if dot else MISSING


def given(row: Json, default: str, option: str | None = None) -> Json:
    """Return the field that `option` names, which must be there, or else `default`'s or None."""
    value = field(row, option or default)
    if value is MISSING and option:
        raise InputError(f"This line has no field '{option}'.")
    return None if value is MISSING else value


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """Return a name in a form that `actual_output`, `actualOutput` and `Actual Output` share."""
    return _BETWEEN_WORDS.sub("", name).lower()


@lru_cache(maxsize=4096)
def _steps(path: str) -> tuple[str, str, str, str]:
    """Return a path folded, its first step folded and as it is, and the rest."""
    first, _, rest = path.partition(".")
    return folded(path), folded(first), first, rest


@lru_cache(maxsize=4096)
def _possible(paths: tuple[str, ...], keys: tuple[str, ...]) -> tuple[str, ...]:
    """Return the paths that an object with some folded keys may have. Rows repeat theirs."""
    return tuple(path for path in paths if not {*_steps(path)[:2]}.isdisjoint(keys))


class Fields:
    """The fields of a row, by dotted paths such as `choices.0.text`, in any spelling."""

    def __init__(self, value: Json) -> None:
        self.value = value
        self._keys = {folded(key): key for key in value if key} if isinstance(value, dict) else {}
        self._names = tuple(self._keys)

    def key_of(self, path: str) -> str | None:
        """Return the row's own key that a path starts with, if it has one."""
        whole, start, first, _ = _steps(path)
        if key := self._keys.get(whole):
            return path if path in self.value else key
        key = self._keys.get(start)
        return first if key and first in self.value else key

    def at(self, path: str) -> Json:
        """Return the value at a path, or `MISSING`. A key may itself hold dots."""
        whole, start, first, rest = _steps(path)
        if whole in self._keys:
            return self.value[self.key_of(path)]
        if start in self._keys:
            return Fields(self.value[self.key_of(path)]).at(rest)
        if not isinstance(items := self.value, list) or not _INDEX.fullmatch(first):
            return MISSING
        if not -len(items) <= int(first) < len(items):
            return MISSING
        return Fields(items[int(first)]).at(rest) if rest else items[int(first)]

    def has(self, *paths: str) -> bool:
        """Tell whether any of some paths is there, even with no value."""
        return any(self.at(path) is not MISSING for path in self.possible(paths))

    def first(self, paths: Iterable[str]) -> Json:
        """Return the first value at some paths that is not null or empty text, or else None."""
        for path in self.possible(paths):
            if (value := self.at(path)) is not MISSING and value is not None and value != "":
                return value
        return None

    def possible(self, paths: Iterable[str]) -> Iterable[str]:
        """Return some paths, less those that it plainly lacks."""
        if len(self._keys) > _FEW_KEYS or isinstance(self.value, list):
            return paths
        return _possible(tuple(paths), self._names) if self._keys else ()
