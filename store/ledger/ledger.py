"""Opens a store, and hands out transactions on it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import RLock

from sqlalchemy import Connection, select
from sqlalchemy.exc import DBAPIError

from openeval.core.codec import Address
from openeval.core.errors import StoreError
from openeval.core.events.payloads import Event
from openeval.store.db.backend import Backend, IsHeld
from openeval.store.db.schema import STORE_FORMAT, meta, metadata
from openeval.store.db.sqlite import Sqlite
from openeval.store.ledger.losses import require_no_loss, require_whole_length
from openeval.store.ledger.private_copy import fill_private_copy
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.replay import log_in_batches, rebuild_projections
from openeval.store.ledger.writer import Operation, Writer
from openeval.store.projections.projector import PROJECTION_VERSION

Listener = Callable[[Sequence[Event]], None]


class Ledger:
    """A store's log, blobs and projections. It reads as empty until a write creates it."""

    def __init__(
        self,
        location: str | Path,
        listener: Callable[[], Listener | None] = lambda: None,
        *,
        upgrades: bool = False,
        owns_folder: bool = False,
        secrets: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        """`listener` is asked at each write for the function, if any, to tell of its events.

        Unless it `upgrades`, a store with older projections is read through a private copy.
        If it `owns_folder`, writing keeps that folder out of git. `secrets` is for its readers.
        """
        self.backend, self._listener = backend_for(location), listener
        self._upgrades, self._owns_folder = upgrades, owns_folder
        self._secrets = secrets
        self._writing = RLock()
        self._opened = False
        self._copy: Backend | None = None
        self._cleanup = ExitStack()
        self._refusal: StoreError | None = None

    @contextmanager
    def read(self) -> Iterator[Reader]:
        """Open one consistent view of the store."""
        with (
            self._explained(),
            self._existing() as backend,
            backend.begin(write=False) as db,
            closing(Reader(db, self._secrets)) as reader,
        ):
            yield reader

    @contextmanager
    def write(self, operation: Operation, repairing: bool = False) -> Iterator[Writer]:
        """Open an append. All of it is on disk when the block ends, and none if that raises.

        Only one that is `repairing` may write to a store that has lost events.
        """
        listener = self._listener()
        with self._explained(), self._writing:  # Threads tell of their appends in order.
            if not self.exists():
                self.backend.create(create_tables)
            if self._refusal and not repairing:
                raise self._refusal
            self._hide_from_git()
            with (
                self.backend.begin(write=True) as db,
                closing(Writer(db, self.backend, operation)) as writer,
            ):
                if not repairing:
                    require_whole_length(db)
                yield writer
                writer.flush()
                end = writer.head().position if listener else 0
                db.commit()
            if self._copy:  # The store itself is now up to date.
                self.close()
            if listener:
                with self.read() as reader:  # Read back, so it shares no record with the writer.
                    for batch in log_in_batches(reader, writer.start, end):
                        listener(batch)

    @contextmanager
    def rehearse(self, operation: Operation) -> Iterator[Writer]:
        """Open an append that is always rolled back, to see what it would do."""
        with self._explained(), self._existing() as backend, backend.begin(write=True) as db:
            yield Writer(db, backend, operation)

    @contextmanager
    def lock(self, name: str, waiting: Callable[[], None]) -> Iterator[IsHeld]:
        """Hold a named lock across processes. `waiting` is called if another has it."""
        with self._explained(), self.backend.lock(name, waiting) as is_held:
            self._hide_from_git()
            yield is_held

    def purge(self) -> None:
        """Erase from the disk what deleted rows left behind."""
        with self._explained():
            self.backend.purge()

    def blob(self, address: Address) -> bytes:
        """Read one blob, in a transaction of its own."""
        with self.read() as reader:
            return reader.blob(address)

    def exists(self) -> bool:
        """Say whether the store was created, and bring its projections up to date if so."""
        with self._explained():
            if not self._opened and self.backend.exists():
                self._upgrade()
                self._opened = True
        return self._opened

    def close(self) -> None:
        """Close the store's connections."""
        self.backend.close()
        if self._copy:
            self._cleanup.close()
            self._copy, self._refusal, self._opened = None, None, False

    def _hide_from_git(self) -> None:
        if self._owns_folder and self.backend.path:
            with suppress(OSError), (self.backend.path.parent / ".gitignore").open("x") as file:
                file.write("*\n")

    def _upgrade(self) -> None:
        with self.backend.begin(write=False) as db:
            versions = {row.name: row.value for row in db.execute(select(meta))}
        if versions.get("store_format", 0) > STORE_FORMAT:
            raise StoreError(
                f"{self.backend.name} has store format {versions['store_format']}, and this "
                f"release reads up to format {STORE_FORMAT}. Upgrade openeval-ledger."
            )
        if versions.get("projections") == PROJECTION_VERSION:
            return
        try:
            with self._explained(), self.backend.begin(write=False) as db:
                require_no_loss(db)
            if not self._upgrades:
                raise StoreError(f"{self.backend.name} is open for reading only.")
            with self._explained(), self.backend.begin(write=True) as db:
                rebuild_projections(db, self.backend)
                db.commit()
        except StoreError as refusal:
            self._refusal = refusal
            self._open_private_copy()

    def _open_private_copy(self) -> None:
        folder = self._cleanup.enter_context(TemporaryDirectory(prefix="openeval-"))
        copy = self._cleanup.enter_context(closing(Sqlite(Path(folder, "store.db"))))
        copy.create(create_tables)
        with self.backend.begin(write=False) as db:
            fill_private_copy(db, copy)
        self._copy = copy

    @contextmanager
    def _existing(self) -> Iterator[Backend]:
        if self.exists():
            yield self._copy or self.backend
            return
        empty = Sqlite(None)
        try:
            empty.create(create_tables)
            yield empty
        finally:
            empty.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except DBAPIError as error:
            cause = error.orig if isinstance(error.orig, Exception) else error
            raise self.backend.explain(cause) from None


def create_tables(db: Connection) -> None:
    """Create the tables of an empty store, and note their versions."""
    metadata.create_all(db, checkfirst=False)
    versions = {"store_format": STORE_FORMAT, "projections": PROJECTION_VERSION, "position": 0}
    db.execute(meta.insert(), [{"name": name, "value": value} for name, value in versions.items()])


# A mistyped URL must not become a file that has the password in its name.
_MEANT_FOR_POSTGRES = re.compile(r"(?i)^\s*postgres[\w+]*:|\bpassword=")


def backend_for(location: str | Path) -> Backend:
    """Return the database that a path or a PostgreSQL URL names."""
    if _MEANT_FOR_POSTGRES.search(str(location)):
        try:
            from openeval.store.db.postgres import Postgres
        except ImportError:
            raise StoreError(
                "A PostgreSQL store needs psycopg. Install openeval-ledger with its `postgres` "
                "extra, or run: pip install 'psycopg[binary]'"
            ) from None
        return Postgres(str(location))
    if "://" in str(location):
        scheme = str(location).partition(":")[0]
        raise StoreError(f"A store is a file or a postgresql:// URL, and not a '{scheme}' URL.")
    return Sqlite(Path(location).expanduser())
