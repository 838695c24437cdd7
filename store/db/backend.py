"""The little that differs between databases."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from sqlalchemy import Connection, Table

from openeval.core.errors import StoreError

FREE_SPACE = "Free some disk space and run the same command again. Nothing saved is lost."
CHECK_IT = "`openeval verify` checks it, and `openeval rebuild` remakes its projections."

IsHeld = Callable[[], bool]
"""Tells, cheaply and from any thread, whether a lock is still this process's."""


class Backend(Protocol):
    """A database that can hold a store."""

    name: str
    """For messages. It never holds a password."""
    path: Path | None

    def exists(self) -> bool:
        """Whether anything was ever written here."""

    def create(self, fill: Callable[[Connection], None]) -> None:
        """Make the store with `fill`, and guard its log, unless another process just did."""

    def begin(self, write: bool) -> AbstractContextManager[Connection]:
        """Open a transaction that sees one snapshot. Writers take turns. The caller commits."""

    @staticmethod
    def insert(table: Table) -> Any:
        """Build an INSERT that offers ON CONFLICT."""

    def lock(self, name: str, waiting: Callable[[], None]) -> AbstractContextManager[IsHeld]:
        """Hold a lock that dies with this process. Call `waiting` if another has it."""

    def explain(self, error: Exception) -> StoreError:
        """Turn a driver's error into one that says what to do."""

    def purge(self) -> None:
        """Remove deleted data from the files on disk."""

    def close(self) -> None:
        """Close the connections."""
