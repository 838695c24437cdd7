"""Lists that move to a temporary file once they are long, and are read back by key."""

import pickle
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

from sqlalchemy import (
    Column,
    Connection,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    NullPool,
    String,
    Table,
    bindparam,
    create_engine,
    event,
    func,
    select,
)
from sqlalchemy.engine import ExceptionContext

from openeval.core.chunking import chunked
from openeval.core.errors import StoreError
from openeval.store.db.bulk import insert_rows

Item = TypeVar("Item")

_HELD = 6000
"""How many items all the spools of a scratch keep in memory."""
_BATCH = 2000

_items = Table(
    "items",
    MetaData(),
    Column("number", Integer, primary_key=True),
    Column("spool", Integer, index=True),
    Column("key", String),
    Column("item", LargeBinary),
    Index("items_by_key", "key", "spool"),
)
_INSERT = _items.insert()
# There may be more spools than a statement can have parameters.
_SPOOLS: Any = bindparam("spools", type_=Integer, expanding=True, literal_execute=True)
# Adding 0 keeps SQLite from going through a whole spool for a few keys.
_UNDER_KEYS = _items.c.key.in_(bindparam("keys", expanding=True)), (_items.c.spool + 0).in_(_SPOOLS)
_FOUND = select(_items.c.spool, _items.c.item).where(*_UNDER_KEYS).order_by(_items.c.number)
_COUNTS = select(_items.c.key, func.count()).where(*_UNDER_KEYS).group_by(_items.c.key)


class Scratch:
    """The temporary file that some spools share. It is made only if they outgrow memory."""

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._holding: dict[int, Spool[Any]] = {}
        self._spools = self._held = self._written = 0

    def spool(self, key: Callable[[Item], str], items: Iterable[Item] = ()) -> "Spool[Item]":
        """Start a list, whose items can be found by their `key`."""
        self._spools += 1
        spool = Spool(self, self._spools, key)
        spool.extend(items)
        return spool

    def batches(self, *spools: "Spool[Any]") -> Iterator[list[list[Any]]]:
        """Yield each spool's items, a few keys at a time. A key's items are all in one batch."""
        if not any(spool.written for spool in spools):
            yield [spool.held for spool in spools]
            return
        self._write()
        sizes = select(_items.c.key, func.count()).where(_items.c.spool.in_(_SPOOLS))
        sizes = sizes.group_by(_items.c.key).order_by(func.min(_items.c.number))
        keys, size = [], 0
        for key, count in self._db.execute(sizes, {"spools": [each.id for each in spools]}):
            keys.append(key)
            if (size := size + count) >= _BATCH:
                yield self.under(spools, keys)
                keys, size = [], 0
        if keys:
            yield self.under(spools, keys)

    def under(self, spools: Sequence["Spool[Any]"], keys: Collection[str]) -> list[list[Any]]:
        """Return each spool's items that have one of some keys. A key's items keep their order."""
        wanted = dict.fromkeys(keys)
        found: dict[int, list[Any]] = {spool.id: [] for spool in spools}
        for spool, item in self._rows(_FOUND, spools, wanted):
            found[spool].append(pickle.loads(item))
        for spool in spools:
            found[spool.id] += (item for item in spool.held if spool.key(item) in wanted)
        return [found[spool.id] for spool in spools]

    def counts(self, spools: Sequence["Spool[Any]"], keys: Iterable[str]) -> Counter[str]:
        """Count the items that some spools have under each of some keys."""
        wanted = set(keys)
        found = Counter(dict(self._rows(_COUNTS, spools, wanted)))
        for spool in spools:
            found.update({key: spool.held_keys[key] for key in spool.held_keys.keys() & wanted})
        return found

    def _rows(
        self, query: Any, spools: Sequence["Spool[Any]"], keys: Iterable[str]
    ) -> Iterator[tuple[Any, Any]]:
        if ids := [spool.id for spool in spools if spool.written]:
            for some in chunked(keys, _BATCH):
                yield from self._db.execute(query, {"spools": ids, "keys": some}).all()

    def _read(self, spool: "Spool[Item]") -> Iterator[Item]:
        self._write()
        query = select(_items.c.item).where(_items.c.spool == spool.id).order_by(_items.c.number)
        return map(pickle.loads, self._db.scalars(query))

    def _hold(self, spool: "Spool[Any]", more: int) -> None:
        self._holding[spool.id] = spool
        self._held += more
        if self._held > _HELD:
            self._write()

    def _write(self) -> None:
        rows = [
            (spool.id, spool.key(item), pickle.dumps(item, pickle.HIGHEST_PROTOCOL))
            for spool in self._holding.values()
            for item in spool.held
        ]
        numbered = [(number, *row) for number, row in enumerate(rows, self._written)]
        insert_rows(self._db, _INSERT, numbered)
        for spool in self._holding.values():
            spool.written += len(spool.held)
            spool.held, spool.held_keys = [], Counter()
        self._holding, self._held, self._written = {}, 0, self._written + len(rows)

    @cached_property
    def _db(self) -> Connection:
        # For an empty name, SQLite makes a private file that goes when it is closed.
        engine = create_engine("sqlite://", creator=lambda: sqlite3.connect(""), poolclass=NullPool)
        event.listen(engine, "handle_error", _explain)
        db = self._cleanup.enter_context(engine.connect())
        db.exec_driver_sql("PRAGMA journal_mode=OFF")
        _items.create(db)
        db.connection.commit()
        self._cleanup.callback(db.commit)  # Without a journal, nothing can be rolled back.
        return db

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._holding.clear()
        self._cleanup.close()


def _explain(context: ExceptionContext) -> None:
    """The ledger would take this error for one of the store's own file."""
    if isinstance(error := context.original_exception, sqlite3.Error):
        raise StoreError(
            f"A temporary file failed: {error}. Free some space, or set TMPDIR to another folder."
        ) from None


class Spool(Generic[Item]):
    """A list of any length. What is read may be a copy, so an item is not changed once added."""

    def __init__(self, scratch: Scratch, id: int, key: Callable[[Item], str]) -> None:
        self._scratch, self.id, self.key = scratch, id, key
        self.held: list[Item] = []
        """Its last items, which are still in memory."""
        self.held_keys = Counter[str]()
        self.written = 0

    def append(self, item: Item) -> None:
        """Add an item at the end."""
        self.held.append(item)
        self.held_keys[self.key(item)] += 1
        self._scratch._hold(self, 1)

    def extend(self, items: Iterable[Item]) -> None:
        """Add items at the end."""
        for item in items:
            self.append(item)

    def under(self, keys: Collection[str]) -> list[Item]:
        """Return the items that have one of some keys."""
        return self._scratch.under([self], keys)[0]

    def counts(self, keys: Iterable[str]) -> Counter[str]:
        """Count the items under each of some keys."""
        return self._scratch.counts([self], keys)

    def discard(self) -> None:
        """Give up a spool that will not be read again, so that it is not written either."""
        dropped, self.held, self.held_keys = len(self.held), [], Counter()
        self._scratch._hold(self, -dropped)

    def __iter__(self) -> Iterator[Item]:
        return self._scratch._read(self) if self.written else iter(self.held)

    def __len__(self) -> int:
        return self.written + len(self.held)
