"""A benchmark's `.env`, which is in the environment only while that benchmark is at work.

Providers' libraries and judges read `os.environ`, and a process has one. So benchmarks take turns,
unless neither has a `.env`.
"""

import io
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from threading import Condition

from openeval.core.errors import InputError
from openeval.core.text import read_text

_IS_INSIDE = ContextVar("is_inside", default=False)


def read_dotenv(folder: Path, warn: Callable[[str], None] = lambda _: None) -> dict[str, str]:
    """Return the variables in a folder's `.env`, with `${NAME}` left as it is."""
    if not os.path.isfile(path := folder / ".env"):
        return {}
    from dotenv.parser import parse_stream

    try:
        lines = list(parse_stream(io.StringIO(read_text(path))))
    except InputError as error:
        warn(f"{error} Its variables are not set.")
        return {}
    values = {}
    for line in lines:
        if line.error or "\0" in line.original.string or "=" in (line.key or ""):
            warn(f"{path}:{line.original.line}: This is not NAME=VALUE, and is skipped.")
        elif line.key and line.value is not None:
            # As bytes of UTF-8, which the environment takes in any locale.
            values[os.fsdecode(line.key.encode())] = os.fsdecode(line.value.encode())
    return values


class _Turns:
    """Whose variables are in the environment, and how many operations rely on them."""

    def __init__(self) -> None:
        self._changed = Condition()
        self._owner: Path | None = None
        self._users = 0
        self._added: dict[str, str] = {}

    @contextmanager
    def take(self, owner: Path | None, values: Mapping[str, str]) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._users or self._owner == owner)
            if not self._users:
                self._switch(owner, values)
            self._users += 1
        inside = _IS_INSIDE.set(True)
        try:
            yield
        finally:
            _IS_INSIDE.reset(inside)
            with self._changed:
                self._users -= 1
                if not self._users:
                    self._switch(None, {})
                    self._changed.notify_all()

    @contextmanager
    def borrow(self, owner: Path | None, values: Mapping[str, str]) -> Iterator[None]:
        """Switch the variables without waiting, for a callback that opens another benchmark."""
        before = self._owner, self._added
        if owner == self._owner:
            yield
            return
        self._switch(owner, values)
        try:
            yield
        finally:
            self._switch(*before)

    def _switch(self, owner: Path | None, values: Mapping[str, str]) -> None:
        for name, value in self._added.items():
            if os.environ.get(name) == value:
                del os.environ[name]
        self._owner, self._added = owner, {}
        if values:
            from dotenv.main import resolve_variables

            filled = resolve_variables(values.items(), override=False)
            self._added = {n: value or "" for n, value in filled.items() if n not in os.environ}
            os.environ.update(self._added)


_TURNS = _Turns()


@contextmanager
def dotenv_applied(root: Path, warn: Callable[[str], None]) -> Iterator[None]:
    """Add a benchmark's `.env` to the environment for a block. A variable that is set wins."""
    values = read_dotenv(root, warn)
    turn = _TURNS.borrow if _IS_INSIDE.get() else _TURNS.take
    with turn(root.resolve() if values else None, values):
        yield
