"""What every importer does with a record that it cannot trust."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from openeval import ImportedRun, InputError, Json, as_text, parse_json
from openeval.unstable import read_utf8

T = TypeVar("T")

UNFINISHED = "The session ends before its last request is answered."
"""A log does not say whose doing that was, so the run has `failed`."""


@contextmanager
def expecting(what: str, place: Path | str, line: int | None = None) -> Iterator[None]:
    """Turn any surprise in a record's shape into an error that names its place."""
    try:
        yield
    except InputError as error:
        if error.path is not None:
            raise
        raise InputError(error.message, place, line) from None
    except RecursionError:
        raise InputError("This record nests too deeply.", place, line) from None
    except KeyError as error:
        raise InputError(f"This is not {what}: it has no {error}.", place, line) from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        problem = f"This is not {what}: a field has the wrong type or value ({error})."
        raise InputError(problem, place, line) from None


def attempt(
    what: str, place: Path | str, line: int | None, read: Callable[..., T], *arguments: object
) -> T | InputError:
    """Read one record of many. Its error is returned, so that the others go on."""
    try:
        with expecting(what, place, line):
            done = read(*arguments)
    except InputError as error:
        return error
    return replace(done, place=(str(place), line)) if isinstance(done, ImportedRun) else done


def as_name(value: Json) -> str:
    """An id as text. pandas and R write the id 10 as 10.0."""
    return as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def is_main_reward(name: str, rewards: dict[str, Json]) -> bool:
    """Tell whether one of a run's rewards must be a score. The others may be counts or times."""
    return name.lower() == "reward" or len(rewards) == 1


def unpacked_name(path: Path) -> Path:
    """Return a file's path without `.gz`, so that packing a log renames nothing in it."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def read_object(path: Path) -> tuple[dict[str, Json], bytes]:
    """A file that is one record, with its bytes."""
    raw = read_utf8(path)
    if not isinstance(value := parse_json(raw, path), dict):
        raise InputError("The file must hold a JSON object.", path, 1)
    return value, raw


def file_inside(folder: Path, name: str | Path) -> Path | None:
    """The file that a record names, if it is there. A way out of the folder is refused."""
    if "\0" in str(name) or not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise InputError(f"The reference {str(name)!r} leaves its folder, so it is not followed.")
    return folder / name if (folder / name).is_file() else None


def joined(natives: list[bytes]) -> bytes:
    """The native record of several JSON files: one array, which holds each file's own bytes."""
    if len(natives) == 1:
        return natives[0]
    return b"[%s]" % b",".join(each.removeprefix(b"\xef\xbb\xbf") for each in natives)
