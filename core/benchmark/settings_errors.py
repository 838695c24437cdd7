"""Joins the settings files of one folder, and names the file and line of a bad key."""

import re
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from openeval.core.benchmark.contracts import Loader
from openeval.core.benchmark.settings import Table
from openeval.core.codec import Json
from openeval.core.errors import InputError, suggestion
from openeval.core.extensions.members import member
from openeval.core.text import read_text

Kind = TypeVar("Kind", bound=Table)
Keys = Sequence[str | int]


class SettingsFiles:
    """The settings files of one folder, each with its values. `loaders` are by suffix."""

    def __init__(
        self, files: Mapping[Path, dict[str, Json]], loaders: Mapping[str, Loader] = {}
    ) -> None:
        self._files, self._loaders = files, loaders
        self.paths = list(files)
        self.values: dict[str, Json] = {}
        """The files' values, joined but not yet validated."""
        for path, values in files.items():
            self.values = self._merge(self.values, values, path, ())

    def loader(self, path: str | PathLike[str]) -> Loader:
        """Return the loader that read one of the files."""
        return self._loaders[Path(path).suffix.lower()[1:]]

    @property
    def are_foreign(self) -> bool:
        """Whether any of the files is another tool's."""
        return any(member(self.loader(path), Loader, "is_foreign") for path in self.paths)

    def spelling(self, key: str) -> str:
        """Return a top-level key as the file that sets it writes it."""
        return next(self._spell(path, key) for path, own in self._files.items() if key in own)

    def validate(self, kind: type[Kind]) -> Kind:
        """Return the values as a table, or raise `InputError` at the first fault."""
        if not self._files:  # Spares building the validator.
            return kind.model_construct()
        try:
            return kind.model_validate(self.values)
        except ValidationError as errors:
            # A misspelt key also makes a required one missing. The misspelling is the cause.
            first = min(
                errors.errors(), key=lambda e: (e["type"] != "extra_forbidden", -len(e["loc"]))
            )
            keys = _present(self.values, first["loc"])
            raise self.error(_message(kind, first, keys), *keys) from None
        except InputError as error:
            quoted = re.search(r"'([^']+)'", error.message)
            raise self.error(error.message, quoted[1] if quoted else "categories") from None

    def error(self, message: str, *keys: str | int) -> InputError:
        """Return an error at the place where the keys are written, one after the other."""
        places = ((*self._locate(path, keys), path) for path in self._files)
        _, line, path = max(places, default=(0, None, None), key=lambda place: place[0])
        return InputError(message, path, line)

    def _merge(self, old: Json, new: Json, path: Path, keys: tuple[str, ...]) -> Json:
        if not isinstance(old, dict) or not isinstance(new, dict):
            names = " and ".join(each.name for each in self._files)
            line = self._locate(path, keys)[1]
            raise InputError(f"'{'.'.join(keys)}' is set in both {names}. Keep one.", path, line)
        joined = {k: self._merge(old[k], new[k], path, (*keys, k)) for k in old.keys() & new.keys()}
        return old | new | joined

    def _spell(self, path: Path, key: str) -> str:
        return str(member(self.loader(path), Loader, "spell")(key))

    def _locate(self, path: Path, keys: Keys) -> tuple[int, int | None]:
        """Count the keys that occur in order, outside comments, and give the line of the last."""
        text = re.sub(r"(?m)^[^\S\n]*(#|//).*$", "", read_text(path))
        found = at = 0
        for key in (key for key in keys if isinstance(key, str)):
            spelt = f"{re.escape(key)}|{re.escape(self._spell(path, key))}"
            word = re.compile(rf"(?<![\w-])({spelt})(?![\w-])", re.I if "_" in key else 0)
            if match := word.search(text, at):
                found, at = found + 1, match.end()
        return found, text.count("\n", 0, at) + 1 if found else None


def _present(values: Json, location: Keys) -> list[str | int]:
    """Return the steps of a location that are real keys. Others name the branch of a union."""
    keys = []
    for step in location:
        indexes = isinstance(values, list) and isinstance(step, int)
        if indexes or (isinstance(values, dict) and step in values):
            keys.append(step)
            values = values[step]
    return keys


def _message(kind: type[Table], error: ErrorDetails, keys: Keys) -> str:
    name = ".".join(key for key in keys if isinstance(key, str))
    if error["type"] == "extra_forbidden":
        for key in keys[:-1]:
            if key in kind.model_fields:
                kind = next(_tables(kind.model_fields[str(key)].annotation), kind)
        return f"Unknown key '{name}'. {suggestion(str(keys[-1]), kind.model_fields)}"
    if error["type"] == "missing":
        return f"'{name}' needs the key '{error['loc'][-1]}'."
    if error["type"] == "value_error":
        return f"'{name}' {error['msg'].removeprefix('Value error, ')}."
    wanted = re.sub(
        r"dictionary( or instance of \w+)?", "table", error["msg"].removeprefix("Input ")
    )
    return f"'{name}' {wanted[0].lower()}{wanted[1:]}, not {repr(error['input'])[:60]}."


def _tables(annotation: object) -> Iterator[type[Table]]:
    if isinstance(annotation, type) and issubclass(annotation, Table):
        yield annotation
    for inner in get_args(annotation):
        yield from _tables(inner)
