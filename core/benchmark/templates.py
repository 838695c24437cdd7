"""Mappings whose keys read as attributes, and the `{{key}}` templates that read case data."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeAlias

from openeval.core.codec import Json
from openeval.core.errors import InputError, suggestion
from openeval.core.text import as_text

# The backslash stays in LaTeX's `\{{a}\}`, before a third brace, after another backslash, and in a
# Windows path, which is matched only to be passed over.
_BRACES = re.compile(
    r"(?<!\\)\\\{\{(?!\{|(?:(?!\}\}).){0,200}\\\})|\{\{\s*([^{}\s][^{}\n]{0,200}?)\s*\}\}"
    r"|\b[A-Z]:(?:\\[^\s\\{}]+)*\\(?=\{\{)"
)
_STEP = re.compile(r"""\.([^.\[]+)|\[\s*(-?\d+|-?\d*:-?\d*|"[^"]*"|'[^']*')\s*\]""")
_NAME = re.compile(r"\w[\w .-]*(\[[^\]]*\][\w .-]*)*")
_AS_TEXT = "To send the braces as text, write \\{{."
_ABSENT = object()

_Step: TypeAlias = tuple[str | None, str]
"""A key or an index, or None for what is neither, and the path that leads up to it."""


class Fields(dict[str, Any]):
    """A JSON object that answers both `metrics["tools"]` and `metrics.tools`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no '{name}' here. {suggestion(name, self)}")
        value = self[name]
        return Fields(value) if type(value) is dict else value

    @classmethod
    def deep(cls, value: Mapping[str, Any]) -> "Fields":
        """Convert a mapping and all the objects in it."""
        return cls({k: cls.deep(v) if type(v) is dict else v for k, v in value.items()})


class CaseData(Fields):
    """A case's row. Its keys ignore letter case."""

    def _spelling(self, key: object) -> str | None:
        wanted = str(key).lower()
        return next((name for name in self if name.lower() == wanted), None)

    def __missing__(self, key: str) -> Any:
        if (name := self._spelling(key)) is None:
            raise KeyError(f"The case has no key '{key}'. {suggestion(str(key), self)}")
        return self[name]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or self._spelling(key) is not None

    def get(self, key: str, default: Any = None, /) -> Any:
        """Return a key's value in any letter case, or else `default`."""
        return self[key] if key in self else default  # noqa: SIM401


def fill(template: str, data: Mapping[str, Json] | None) -> str:
    r"""Replace each `{{key}}`, `{{key.inner}}` and `{{key[0]}}`, once. `\{{` stands for `{{`.

    Without data, placeholders stay. Raises `InputError`, with the line, for one with no value.
    """
    row = CaseData(data or {})

    def value(found: re.Match[str]) -> str:
        if found[1] is None:
            return "{{" if found[0] == "\\{{" else found[0]
        if data and found[1] in data:
            return as_text(data[found[1]])
        try:
            return as_text(_reach(row, found[1])) if row and _reads(row, found[1]) else found[0]
        except InputError as error:
            raise InputError(f"{found[0]} {error.message}", line=_line(found)) from None

    return _BRACES.sub(value, template)


def is_one_placeholder(template: str) -> bool:
    """Tell whether a template has no text of its own."""
    return _sole_name(template) is not None


@lru_cache(256)
def _sole_name(template: str) -> str | None:
    found = _BRACES.fullmatch(template.strip())
    return found[1] if found else None


def sole_value(template: str, data: Mapping[str, Json] | None) -> Json:
    """Return the value of a template that is one placeholder, or else None."""
    if data and (name := _sole_name(template)):
        with suppress(InputError):  # `fill` reports it, with its line.
            return data[name] if name in data else _reach(CaseData(data), name)
    return None


def unpacked(value: Json) -> Json:
    """Return the list or object that a table's cell holds as JSON. Any other value stays."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(RecursionError, ValueError):
            return json.loads(value)
    return value


def placeholder_values(template: str, data: Mapping[str, Json]) -> dict[str, str]:
    """Return the text that `fill` puts in for each placeholder, by its name or path."""
    row, read = CaseData(data), {}
    for found in _BRACES.finditer(template):
        if (name := found[1]) and (name in data or _reads(row, name)):
            try:
                read[name] = as_text(data[name] if name in data else _reach(row, name))
            except InputError as error:
                raise InputError(f"{found[0]} {error.message}", line=_line(found)) from None
    return read


def values_read(template: str, data: Mapping[str, Json]) -> list[str]:
    """Return the texts that a template takes from a row, whatever its wording and their order."""
    values = placeholder_values(template, data).items()
    read = {_words(path): text for path, text in values}
    return [read[name] for name in sorted(read)]


@lru_cache(256)
def _words(name: str) -> tuple[str, ...]:
    """Return a placeholder less its letter case and punctuation."""
    return tuple(re.findall(r"[\w:-]+", name.lower()))


def placeholders(template: str) -> list[tuple[str, int]]:
    """Return each name or path that a template has in braces, with its line."""
    found = _BRACES.finditer(template)
    return [(each[1], _line(each)) for each in found if each[1] and _NAME.fullmatch(each[1])]


def require_double_braces(template: str, data: Mapping[str, Json]) -> None:
    """Raise `InputError` if a template reads nothing, and has a column in single braces."""
    single = (each for each in re.finditer(r"(?<!\{)\{(\w+)\}", template) if each[1] in data)
    if not placeholders(template) and (found := next(single, None)):
        message = f"Every case would be sent {found[0]} as text. Write {{{found[0]}}}."
        raise InputError(message, line=_line(found))


def _line(found: re.Match[str]) -> int:
    return found.string.count("\n", 0, found.start()) + 1


def _reads(row: CaseData, written: str) -> bool:
    """Tell a placeholder from other text in braces, such as JSON or another language's template."""
    first = re.split(r"\s*[^\w ]", written, maxsplit=1)[0]
    return bool(_NAME.fullmatch(written)) or written in row or (first != "" and first in row)


def value_at(row: Mapping[str, Json], path: str, default: Json = None) -> Json:
    """Return what the placeholder `{{path}}` stands for in a row, or `default` if nothing."""
    if path in row:
        return row[path]
    for column, steps in _readings(path):
        if (value := _inside(row, column)) is not _ABSENT:
            for key, _ in steps:
                value = _ABSENT if key is None else _inside(unpacked(value), key)
            return default if value is _ABSENT else value
    return default


def _reach(row: CaseData, path: str) -> Json:
    found = next((each for each in _readings(path) if each[0] in row), None)
    if found is None:
        raise InputError(f"is not a key of the eval's data. {suggestion(path, row)} {_AS_TEXT}")
    value = row[found[0]]
    for key, name in found[1]:
        if key is None:
            raise InputError(f"is no path like key.inner or key[0]. {_AS_TEXT}")
        outer = unpacked(value)
        if (value := _inside(outer, key)) is _ABSENT:
            raise InputError(f"has no value: {name} {_lack(outer, key)}")
    return value


@lru_cache(256)
def _readings(path: str) -> list[tuple[str, list[_Step]]]:
    """List the ways to split a path into a column and steps. A column may itself hold a dot."""
    ends = [len(path), *(at for at in reversed(range(len(path))) if path[at] in ".[")]
    return [(path[:end], _steps(path, end)) for end in ends]


def _steps(path: str, at: int) -> list[_Step]:
    steps: list[_Step] = []
    while at < len(path):
        if not (step := _STEP.match(path, at)):
            return [*steps, (None, path[:at])]
        steps.append((step[1] or step[2].strip("\"'"), path[:at]))
        at = step.end()
    return steps


def _inside(value: Json, key: str) -> Json:
    if isinstance(value, dict):
        if key in value:
            return value[key]
        wanted = key.lower()
        return next((each for name, each in value.items() if name.lower() == wanted), _ABSENT)
    if not isinstance(value, list):
        return _ABSENT
    if ends := re.fullmatch(r"(-?\d+)?:(-?\d+)?", key):
        return value[int(ends[1] or 0) : int(ends[2] or len(value))]
    is_index = re.fullmatch(r"-?\d+", key) and -len(value) <= int(key) < len(value)
    return value[int(key)] if is_index else _ABSENT


def _lack(value: Json, key: str) -> str:
    if isinstance(value, dict):
        return f"has no '{key}'. {suggestion(key, value)}"
    if isinstance(value, list):
        return f"is a list of {len(value)}, numbered from 0."
    return "is no list or object, nor the JSON of one."
