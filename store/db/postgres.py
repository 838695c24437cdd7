"""The ledger in a PostgreSQL database, which a team can share."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import psycopg
from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, QueuePool, Table, create_engine
from sqlalchemy.dialects.postgresql import insert

from openeval.core.errors import StoreError
from openeval.store.db.backend import CHECK_IT, FREE_SPACE, IsHeld
from openeval.store.db.postgres_lock import KEEPALIVES, kept_alive

_MARK = "An openeval store"
_PURGE_WAIT_S = 12
"""A standby reports every 10 s what it still needs."""

_SESSION = """
    -- A result is reported only once it is on disk.
    SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off';
    -- Waiting for a turn and holding a lock may both take long.
    SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN (
        'statement_timeout', 'lock_timeout', 'transaction_timeout',
        'idle_session_timeout', 'idle_in_transaction_session_timeout');
    -- The locks of a machine that vanished are freed within a minute.
    SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3;
    -- Every query has an index. A table that grew in this transaction has no statistics to say so.
    SET enable_seqscan = off; SET jit = off;
"""
_UNCOMPRESSED = "ALTER TABLE blobs ALTER data SET STORAGE EXTERNAL"  # They are compressed already.
_UNSAMPLED = "ALTER TABLE blobs ALTER data SET STATISTICS 0"  # A sample is a copy of whole blobs.
_GUARDS = (
    f"COMMENT ON TABLE meta IS '{_MARK}'",
    "CREATE OR REPLACE FUNCTION events_refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
    "RAISE integrity_constraint_violation USING MESSAGE = 'events are append-only'; END $$",
    "CREATE TRIGGER events_refuse BEFORE UPDATE OR DELETE OR TRUNCATE ON events "
    "FOR EACH STATEMENT EXECUTE FUNCTION events_refuse()",
    _UNCOMPRESSED,
    _UNSAMPLED,
)
_HOLDERS = """
    SELECT 'slot', slot_name::text FROM pg_replication_slots
    WHERE age(xmin) > age(%(now)s::xid)
        OR (%(catalog)s AND age(catalog_xmin) > age(%(now)s::xid))
        OR (NOT active AND restart_lsn IS NOT NULL
            AND coalesce(database, current_database()) = current_database())
    UNION ALL SELECT 'prepared', gid FROM pg_prepared_xacts
    WHERE age(transaction) > age(%(now)s::xid)
    UNION ALL SELECT CASE WHEN datname IS NULL THEN 'standby' ELSE 'process' END, pid::text
    FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND usename IS NOT NULL AND (
        age(backend_xid) > age(%(now)s::xid)
        OR (age(backend_xmin) > age(%(now)s::xid)
            AND coalesce(datname, current_database()) = current_database()))
    UNION ALL SELECT 'setting', name FROM pg_settings
    WHERE name = 'vacuum_defer_cleanup_age' AND setting <> '0'
    LIMIT 1
"""
"""What keeps VACUUM from removing the rows that were deleted before the transaction `now`."""
_RELEASE = {
    "slot": "The replication slot '{}' holds it. Let its reader catch up, or drop the slot",
    "prepared": "The prepared transaction '{}' holds it. Commit that or roll it back",
    "standby": "A standby with hot_standby_feedback holds it, through process {}. End its queries",
    "process": "Another process is reading or writing, with pid {}. Stop it",
    "setting": "The server's {} holds it. Set that to 0",
}
_RIGHTS = """
    SELECT pg_has_role(relowner, 'USAGE'), pg_has_role(datdba, 'USAGE'),
        attstattarget IS DISTINCT FROM 0 AND (
            coalesce(pg_stat_get_last_analyze_time(c.oid), pg_stat_get_last_autoanalyze_time(c.oid))
                IS NOT NULL
            OR EXISTS (SELECT FROM pg_stats WHERE tablename = 'blobs' AND attname = 'data'
                AND quote_ident(schemaname)::regnamespace = relnamespace))
    FROM pg_class c, pg_database, pg_attribute
    WHERE c.oid = 'blobs'::regclass AND datname = current_database()
        AND attrelid = c.oid AND attname = 'data'
"""
# By the start of the SQLSTATE code.
_ADVICE = {
    ("42P07", "3F000"): "Give the store a database, or an existing schema, of its own.",
    ("42501", "25006"): "Connect as a user who may do this, to a server that accepts writes.",
    ("53100",): FREE_SPACE,
    ("54",): "An id or a record is longer than PostgreSQL allows. Shorten it.",
    ("XX001", "XX002"): "It is damaged. Fill a new database from a bundle with `merge-runs`.",
    ("08", "53", "57"): "Run the same command again when the server is ready.",
}


class _BinaryCursor(psycopg.Cursor[Any]):
    """As text, a blob doubles in size, and one that was written could be too large to read."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.format = psycopg.pq.Format.BINARY


class Postgres:
    """The `Backend` for a PostgreSQL URL."""

    path: Path | None = None

    def __init__(self, url: str) -> None:
        self._url = PostgresUrl.parse(url)
        self.name = self._url.name
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: self._connect(),
            poolclass=QueuePool,
            pool_size=2,
            max_overflow=-1,
            pool_pre_ping=True,
            isolation_level="REPEATABLE READ",
            use_native_hstore=False,
        )

    def _connect(self, **defaults: Any) -> psycopg.Connection[Any]:
        parameters = defaults | self._url.parameters
        try:
            # A plan that was prepared while a table was small would stay in use as it grows.
            connection = psycopg.connect(prepare_threshold=None, **parameters)
            connection.execute(_SESSION)
            connection.commit()
        except psycopg.Error as error:
            raise StoreError(
                f"Cannot connect to the store {self.name}: {_first_line(error)}. Check that the "
                "server runs, that the database exists, and the user and password."
            ) from None
        if connection.info.parameter_status("server_encoding") not in ("UTF8", "SQL_ASCII"):
            connection.close()
            raise StoreError(f"{self.name} cannot hold all text. Create it with ENCODING 'UTF8'.")
        connection.cursor_factory = _BinaryCursor
        return connection

    def exists(self) -> bool:
        """Whether the database has the table that marks a store."""
        with self.begin(write=False) as db:
            mark = db.exec_driver_sql("SELECT obj_description(to_regclass('meta'), 'pg_class')")
            return mark.scalar() == _MARK

    def create(self, fill: Callable[[Connection], None]) -> None:
        """Make the tables and their guards, unless another process just did."""
        with self.lock("create", lambda: None):
            if not self.exists():
                with self._engine.begin() as db:
                    fill(db)
                    for statement in _GUARDS:
                        db.exec_driver_sql(statement)

    @contextmanager
    def begin(self, write: bool) -> Iterator[Connection]:
        """Open a transaction that sees one snapshot. Writers take turns."""
        with self._engine.connect() as db:
            if write:
                # This lets readers pass. The snapshot is taken after it, by the first query, so a
                # writer sees the last one's head and positions have no gaps.
                db.exec_driver_sql("LOCK TABLE meta IN EXCLUSIVE MODE")
            yield db

    @staticmethod
    def insert(table: Table) -> Any:
        """Build an INSERT that offers ON CONFLICT."""
        return insert(table)

    @contextmanager
    def lock(self, name: str, waiting: Callable[[], None]) -> Iterator[IsHeld]:
        """Hold an advisory lock on a connection of its own. The server frees it when that ends."""
        key = [int.from_bytes(sha256(f"openeval {name}".encode()).digest()[:8], signed=True)]
        with self._session() as holder:
            if holder.execute("SELECT pg_try_advisory_lock(%s::bigint)", key).fetchone() != (True,):
                waiting()
                holder.execute("SELECT pg_advisory_lock(%s::bigint)", key)
            with kept_alive(holder) as is_alive:
                yield is_alive

    @contextmanager
    def _session(self) -> Iterator[psycopg.Connection[Any]]:
        """A connection outside the pool, and outside any transaction."""
        try:
            with closing(self._connect(**KEEPALIVES)) as connection:
                connection.autocommit = True
                yield connection
        except psycopg.Error as error:
            raise self.explain(error) from None

    def explain(self, error: Exception) -> StoreError:
        """Turn a driver's error into one that says what to do."""
        lost = isinstance(error, psycopg.OperationalError)
        code = getattr(error, "sqlstate", None) or ("08" if lost else "")
        advice = next((text for codes, text in _ADVICE.items() if code.startswith(codes)), CHECK_IT)
        return StoreError(f"The store {self.name} failed: {_first_line(error)}. {advice}")

    def purge(self) -> None:
        """Remove deleted blobs from disk. The write-ahead log and backups are out of reach."""
        with self._session() as db:
            [(owns_table, owns_database, was_sampled)] = db.execute(_RIGHTS)
            if not owns_table:  # For anyone else, VACUUM succeeds and does nothing.
                raise StoreError(f"Only the owner of {self.name} can erase. Repeat this as them.")
            self._await_holders(db, was_sampled)
            if was_sampled:
                with db.transaction():
                    # Setting a column's type, even to the same, deletes its statistics.
                    db.execute("ALTER TABLE blobs ALTER data TYPE bytea")
                    db.execute(_UNCOMPRESSED)
                self._await_holders(db, was_sampled)
            db.execute("VACUUM FULL blobs")
            if was_sampled and not owns_database:
                raise StoreError(
                    f"The files of pg_statistic in {self.name} may still hold the text. Repeat "
                    "this as the owner of the database."
                )
            if was_sampled:
                db.execute("VACUUM FULL pg_statistic")
            db.execute(_UNSAMPLED)

    def _await_holders(self, db: psycopg.Connection[Any], catalog: bool) -> None:
        """Wait until nothing needs the rows deleted so far, or raise `StoreError` naming what."""
        [(now,)] = db.execute("SELECT pg_current_xact_id()::xid::text")
        deadline = time.monotonic() + _PURGE_WAIT_S
        while holder := db.execute(_HOLDERS, {"now": now, "catalog": catalog}).fetchone():
            if time.monotonic() > deadline:
                raise StoreError(
                    f"The text is masked, but not yet erased from {self.name}. "
                    f"{_RELEASE[holder[0]].format(holder[1])}, and repeat this."
                )
            time.sleep(0.05)

    def close(self) -> None:
        """Close the pooled connections."""
        self._engine.dispose()


def _first_line(error: Exception) -> str:
    """The lines after it are hints, or quote the statement and its values."""
    return " ".join(str(error).partition("\n")[0].split()).rstrip(".")


# With a second `@`, or a `/` before the first, part of a password would be read as the host.
_URL = re.compile(r"(?i:postgres(?:ql)?(?:\+\w+)?)://((?:[^@/]*@)?[^@]*)")
_DEFAULTS = {"connect_timeout": "10", "application_name": "openeval"}


@dataclass(frozen=True)
class PostgresUrl:
    """The connection parameters of a URL, and a name for it that is safe to show."""

    name: str
    """The URL without its password and options."""
    parameters: dict[str, Any] = field(repr=False)

    @classmethod
    def parse(cls, text: str) -> "PostgresUrl":
        """Read a URL, or raise `StoreError`."""
        parts = _URL.fullmatch(text.strip())
        try:
            given = conninfo_to_dict(f"postgresql://{parts[1]}") if parts else None
        except (ProgrammingError, UnicodeError):
            given = None
        if given is None or not re.fullmatch(r"[\d,]*", str(given.get("port", ""))):
            raise StoreError(
                "The store's URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
                "or has an unknown option. In a name or password, write @ as %40, / as %2F and "
                "% as %25; or leave the password out, and set PGPASSWORD."
            )
        user = f"{given['user']}@" if "user" in given else ""
        port = f":{given['port']}" if "port" in given else ""
        name = f"postgresql://{user}{given.get('host', '')}{port}/{given.get('dbname', '')}"
        return cls(name, _DEFAULTS | given | {"client_encoding": "UTF8"})
