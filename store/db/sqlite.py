"""The ledger in one SQLite file."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, QueuePool, Table, create_engine
from sqlalchemy.dialects.sqlite import insert

from openeval.core.codec import address_of
from openeval.core.errors import StoreError
from openeval.store.db.backend import CHECK_IT, FREE_SPACE, IsHeld
from openeval.store.db.checkpoints import Checkpoints

APPLICATION_ID = 0x4F454C47
_CACHE = "PRAGMA cache_size=-20000"
_WAIT_S = 3600
_OWNERS_ALONE = 0o600
_RESTORE = (
    "It is damaged, or is no store. Move it aside, with any -wal and -shm files, and put a "
    "backup in its place: a file from `openeval export --format bundle` is a whole store."
)


class Sqlite:
    """The backend for one SQLite file."""

    def __init__(self, path: Path | None) -> None:
        """Without a path, the database lives in memory."""
        self.path, self.name = path and path.absolute(), str(path or "memory")
        self._checkpoints = self.path and Checkpoints(self.path)
        self._engine = create_engine(
            "sqlite://", creator=self._connect, poolclass=QueuePool, pool_size=1, max_overflow=-1
        )

    def _connect(self) -> sqlite3.Connection:
        target = self.path.as_uri() if self.path else ":memory:"
        if self._read_only():
            # Reading a WAL database needs side files, unless it is taken not to change.
            target += "?mode=ro" if Path(f"{self.path}-wal").exists() else "?immutable=1"
        connection = sqlite3.connect(
            target, timeout=_WAIT_S, isolation_level=None, check_same_thread=False, uri=True
        )
        try:
            connection.executescript(
                f"PRAGMA synchronous=FULL; PRAGMA trusted_schema=OFF; {_CACHE};"
                # On macOS, a plain fsync leaves the data in the drive's cache.
                "PRAGMA fullfsync=ON; PRAGMA journal_size_limit=33554432"
            )
        except sqlite3.Error:
            connection.close()
            raise
        return connection

    def _read_only(self) -> bool:
        places = (self.path, self.path.parent) if self.path and self.path.exists() else ()
        return not all(os.access(place, os.W_OK) for place in places)

    def exists(self) -> bool:
        """Return whether it holds a store. Raise `StoreError` if it holds something else."""
        if self.path and not _may_read(self.path):
            raise StoreError(
                f"You may not read {self.name}. A store is its owner's alone, until they share it "
                "with chmod."
            )
        if self.path and self.path.is_dir():
            raise StoreError(f"{self.name} is a folder. A store is a file, such as openeval.db.")
        if self.path and not self.path.exists():
            return False
        with self.begin(write=False) as db:
            application = db.exec_driver_sql("PRAGMA application_id").scalar()
            empty = not db.exec_driver_sql("SELECT count(*) FROM sqlite_master").scalar()
        if application != APPLICATION_ID and not empty:
            raise StoreError(
                f"{self.name} is a database of another program. If it holds that program's "
                "results, use `openeval migrate` on it."
            )
        return not empty

    def create(self, fill: Callable[[Connection], None]) -> None:
        """Make the store and have `fill` add its tables, unless another process has."""
        # Entering WAL mode does not wait for other connections, so creators must take turns.
        with self.lock("create", lambda: None):
            if self.exists():
                return
            if self.path:
                # SQLite gives its side files the same mode. If this fails, connecting says why.
                with suppress(OSError):
                    self.path.resolve().touch(_OWNERS_ALONE, exist_ok=False)
            with self._engine.connect() as db:
                db.exec_driver_sql("PRAGMA page_size=32768")
                db.exec_driver_sql("PRAGMA journal_mode=WAL")
                # The cache was counted in pages of the default size, and would now be 8 times it.
                db.exec_driver_sql(_CACHE)
            with self.begin(write=True) as db:
                db.exec_driver_sql(f"PRAGMA application_id={APPLICATION_ID}")
                fill(db)
                for change in ("update", "delete"):
                    db.exec_driver_sql(
                        f"CREATE TRIGGER events_refuse_{change} BEFORE {change} ON events "
                        "BEGIN SELECT RAISE(ABORT, 'events are append-only'); END"
                    )
                db.commit()

    @contextmanager
    def begin(self, write: bool) -> Iterator[Connection]:
        """Open a transaction, which is rolled back unless it is committed."""
        with self._engine.connect() as db, self._watched(db):
            db.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            yield db
        if write and self._checkpoints:
            self._checkpoints.request()

    @contextmanager
    def _watched(self, db: Connection) -> Iterator[None]:
        """Without side files, SQLite does not notice when another user writes to the store."""
        if not self.path or not self._read_only():
            yield
            return
        db.detach()  # It closes with this transaction, and its cached pages go with it.
        before, blind = self.path.stat().st_mtime_ns, not Path(f"{self.path}-wal").exists()
        yield
        if blind and self.path.stat().st_mtime_ns != before:
            raise StoreError(f"{self.name} changed while it was being read. Try again.")

    @staticmethod
    def insert(table: Table) -> Any:
        """Return an insert statement that can name conflicts."""
        return insert(table)

    @contextmanager
    def lock(self, name: str, waiting: Callable[[], None]) -> Iterator[IsHeld]:
        """Hold a named lock. An exclusive transaction is a file lock on every platform."""
        if self.path is None:
            yield lambda: True
            return
        folder = Path(f"{self.path.resolve()}-locks")
        file = folder / address_of(name.encode())[:16]
        try:
            # Whoever may use the store may lock it.
            mode = self.path.stat().st_mode & 0o666 if self.path.exists() else _OWNERS_ALONE
            folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            folder.mkdir(mode | mode >> 2 & 0o111, exist_ok=True)
            holder = sqlite3.connect(file, timeout=0.1)
            with suppress(OSError):  # It may be another user's.
                file.chmod(mode)
        except (OSError, sqlite3.Error) as error:
            raise self.explain(error) from None
        with closing(holder):
            told = False
            while not self._acquire(holder):
                if not told:
                    waiting()
                told = True
            yield lambda: True

    def _acquire(self, holder: sqlite3.Connection) -> bool:
        try:
            holder.executescript("PRAGMA journal_mode=OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise self.explain(error) from None
            return False
        return True

    def explain(self, error: Exception) -> StoreError:
        """Turn a driver's error into one with advice."""
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            advice = _RESTORE
        elif code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            advice = FREE_SPACE
        elif code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN) or isinstance(
            error, OSError
        ):
            advice = "Make it and its folder writable, or name another place with --store."
        else:
            advice = CHECK_IT
        return StoreError(f"The store {self.name} failed: {error}. {advice}")

    def purge(self) -> None:
        """Rewrite the file and its log, so that deleted bytes are gone."""
        if self._checkpoints:  # One of our own, in the background, would look like a reader.
            self._checkpoints.finish()
        with self._engine.connect() as db:
            # Its copy would get as many large pages as the cache holds of the default size.
            db.exec_driver_sql("PRAGMA cache_size=500")
            db.exec_driver_sql("VACUUM")
            if db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                raise StoreError(
                    f"Another process is reading {self.name}. Stop it, and repeat this."
                )

    def close(self) -> None:
        """Close every connection."""
        if self._checkpoints:
            self._checkpoints.finish()
        self._engine.dispose()


def _may_read(path: Path) -> bool:
    """Tell whether a file is readable or absent. Closing it here would drop SQLite's locks."""
    try:
        path.stat()
    except OSError as error:
        return not isinstance(error, PermissionError)
    return os.access(path, os.R_OK)
