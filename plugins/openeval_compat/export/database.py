"""The restored `runner.db`, upgraded in place, so that whatever we do not know of stays."""

import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from openeval import Json
from openeval.plugins.openeval_compat.source import connect, drop_triggers
from openeval.unstable import MigrationChain, js_json

SCHEMA = 5

_PATHS = {
    "benchmark_runs": (),
    "revisions": (),
    "slots": (),
    "events": (),
    "eval_runs": (
        "evidence.directory",
        "metrics.evidence.directory",
        "session.database",
        "stop.checkpoint.directory",
    ),
    "judge_runs": ("input.evidence.directory", "session.database", "code.stdout", "code.stderr"),
    "evidence_checkpoints": ("directory",),
    "judge_checks": ("checkpoint.directory",),
}
"""Each table, with its relative paths. Forward slashes make those work on every system."""


class Database:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def records(self, table: str) -> Iterator[Json]:
        return (json.loads(value) for (value,) in self._db.execute(f"SELECT value FROM {table}"))

    def record(self, table: str, name: str | None) -> Json:
        row = self._db.execute(f"SELECT value FROM {table} WHERE id = ?", [name]).fetchone()
        return row and json.loads(row[0])

    def execution_ids(self) -> set[str]:
        query = "SELECT id FROM eval_runs UNION SELECT id FROM judge_runs"
        return {name for (name,) in self._db.execute(query)}

    def edit(self, table: str, change: Callable[[Json], Json]) -> None:
        """A record that comes back the same keeps its bytes."""
        for row, value in self._db.execute(f"SELECT rowid, value FROM {table} ORDER BY rowid"):
            if (new := change(json.loads(value))) != json.loads(value):
                update = f"UPDATE {table} SET value = ? WHERE rowid = ?"
                self._db.execute(update, [js_json(new), row])


@contextmanager
def upgraded(path: Path, chain: MigrationChain) -> Iterator[Database]:
    """The triggers that keep history from changing are off inside the block."""
    with closing(connect(path)) as db:
        triggers = drop_triggers(db)
    chain.restructure(path)
    with closing(connect(path)) as db:
        db.execute("BEGIN")
        database = Database(db)
        for table in _PATHS:
            database.edit(table, _converter(table, chain))
        yield database
        for statement in triggers:
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {SCHEMA}")
        db.execute("COMMIT")


def _converter(table: str, chain: MigrationChain) -> Callable[[Json], Json]:
    def convert(record: Json) -> Json:
        record = chain.convert(table, record)
        for path in _PATHS[table]:
            holder, (*steps, last) = record, path.split(".")
            for step in steps:
                holder = holder.get(step) or {}
            if last in holder:
                holder[last] = holder[last].replace("\\", "/")
        return record

    return convert
