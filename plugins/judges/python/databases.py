"""Notices a judgment that changed an SQLite database which its modules keep open."""

import sys
from collections.abc import Iterable
from types import ModuleType
from typing import Any


class KeptDatabases:
    """The connections among some modules' globals. One in memory has no file to show a change."""

    def __init__(self, modules: Iterable[ModuleType]) -> None:
        self._sqlite = sqlite = sys.modules.get("sqlite3")
        kept = []
        if sqlite:
            values = [value for module in modules for value in vars(module).values()]
            kept = [each for each in values if isinstance(each, sqlite.Connection)]
            kept += [each.connection for each in values if isinstance(each, sqlite.Cursor)]
        self._first = {each: self._state(each) for each in kept}

    def have_changed(self) -> bool:
        """Tell whether rows or tables have changed since the modules were loaded."""
        return any(self._state(each) != first for each, first in self._first.items())

    def _state(self, connection: Any) -> object:
        assert self._sqlite
        try:
            cursor = connection.cursor()
            cursor.row_factory = None
            return connection.total_changes, cursor.execute("PRAGMA schema_version").fetchall()
        except self._sqlite.Error:
            return None
