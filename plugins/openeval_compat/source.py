"""An OpenEval run folder, read through a private copy of its database."""

import os
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from openeval import InputError, Json, Migration, parse_json
from openeval.plugins.openeval_compat.run_folder import RunFolder
from openeval.unstable import FinalMigration, find_chain

_APPLICATION_ID = 0x4F455632
DATABASE = "runner.db"
_CONTENT = (DATABASE, f"{DATABASE}-wal")


class SourceRecord(NamedTuple):
    value: Json
    """As the steps have converted it."""
    original: bytes


class SourceStore:
    """One run folder, seen through the steps up to schema 5. Its `copies` hold its files too."""

    def __init__(self, folder: RunFolder, copies: Sequence[RunFolder]) -> None:
        self.folder, self.copies = folder, copies
        self.place = DATABASE
        """The record that was read last."""
        self._state = self._stat()
        self._indexed: set[tuple[str, ...]] = set()

    def open(
        self, scratch: Path, steps: Sequence[Migration | FinalMigration]
    ) -> sqlite3.Connection:
        """Copy the database to `scratch`, and open it there.

        Even a read-only connection writes side files, and the log may hold the newest rows.
        """
        for name in _CONTENT:
            if os.path.lexists(self.folder.path / name):
                shutil.copyfile(self.folder.file(name), scratch / name)
        self.require_unchanged()
        with closing(connect(scratch / DATABASE)) as db:
            if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                raise InputError(f"{DATABASE} is not a database of OpenEval's.")
            self.schema: int = db.execute("PRAGMA user_version").fetchone()[0]
            self.chain = find_chain(self.schema, steps)
            drop_triggers(db)
        self.chain.restructure(scratch / DATABASE)
        self._db = connect(scratch / DATABASE)
        return self._db

    def records(self, table: str, **where: str) -> Iterator[SourceRecord]:
        """Yield a table's records in the order of writing. `where` gives columns and values."""
        query = f"SELECT rowid, CAST(value AS BLOB) FROM {quoted(table)}"
        if where:
            query += " WHERE " + " AND ".join(f"{quoted(column)} = ?" for column in where)
            self._index(table, *where)
        for row, original in self._db.execute(f"{query} ORDER BY rowid", [*where.values()]):
            self.place = f"row {row} of {table}"
            try:
                value = self.convert(table, parse_json(original, DATABASE))
            except InputError as error:
                raise InputError(error.message, f"{DATABASE}, {self.place}") from None
            yield SourceRecord(value, original)

    def count(self, table: str) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {quoted(table)}").fetchone()[0])

    def convert(self, kind: str, record: Json) -> Json:
        return self.chain.convert(kind, record)

    def digest(self) -> str:
        """Hash the rows, which stay the same when SQLite moves them from the log to the file."""
        digest = sha256(str(self.schema).encode())
        self._db.text_factory = bytes
        tables = "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name"
        for (table,) in self._db.execute(tables).fetchall():
            for row in self._db.execute(f"SELECT * FROM {quoted(table.decode())}"):
                digest.update(b"\0".join(c if type(c) is bytes else b"%a" % c for c in row) + b"\n")
        return digest.hexdigest()

    def require_unchanged(self) -> None:
        if self._stat() != self._state:
            raise InputError("OpenEval is writing to this run. Let it finish, then migrate again.")

    def _stat(self) -> list[tuple[int, int]]:
        found = (path.stat() for name in _CONTENT if (path := self.folder.path / name).exists())
        return [(status.st_size, status.st_mtime_ns) for status in found if status.st_size]

    def _index(self, table: str, *columns: str) -> None:
        """Index some columns, once. Without an index, each look-up would scan its table."""
        if (table, *columns) not in self._indexed:
            self._indexed.add((table, *columns))
            name, listed = f"migration_{len(self._indexed)}", ", ".join(map(quoted, columns))
            self._db.execute(f"CREATE INDEX {name} ON {quoted(table)} ({listed})")


def drop_triggers(db: sqlite3.Connection) -> list[str]:
    """Drop every trigger, and return the statements that would make them again."""
    triggers = db.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
    for name, _ in triggers:
        db.execute(f"DROP TRIGGER {quoted(name)}")
    return [statement for _, statement in triggers]


def connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, isolation_level=None)
    db.execute("PRAGMA trusted_schema=OFF")
    return db


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
