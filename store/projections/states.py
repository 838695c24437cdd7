"""Projected states, each with its whole past, so that any of them can be read at any position."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, case, select

from openeval.store.db.backend import Backend
from openeval.store.db.bulk import insert_rows, rows_with
from openeval.store.db.schema import past_states, states

STORE_WIDE = ""
"""Stands for the benchmark run of a state that belongs to none."""
_PAGE = 2000


StateKind = Literal[
    "run",
    "slot",
    "tags",
    "cell",
    "model",
    "override",
    "snapshot",
    "redaction",
    "redacted",
    "spending",
    "batch",
    "draw",
    "label",
]


class State(NamedTuple):
    """A value, and the position from which it held."""

    since: int
    value: bytes


class Timeline:
    """The states of one kind in one benchmark run. A key, once set, is never removed."""

    def __init__(self, db: Connection, run: str, kind: StateKind) -> None:
        self._db, self._run, self._kind = db, run, kind

    def now(self, keys: Iterable[str]) -> dict[str, State]:
        """Return the present states of those keys that are set."""
        query = self._select(states.c.key, states.c.since, states.c.value)
        rows = rows_with(self._db, query, states.c.key, keys)
        return {key: State(since, value) for key, since, value in rows}

    def get(self, keys: Iterable[str], at: int | None = None) -> dict[str, bytes]:
        """Return the values of those keys that were set at a position, or are now."""
        rows = rows_with(self._db, self._values(at), states.c.key, keys)
        return {key: value for key, value in rows if value is not None}

    def items(self, at: int | None = None, prefix: str = "") -> Iterator[tuple[str, bytes]]:
        """Stream the keys that begin with `prefix`, and their values, in key order."""
        return self.span(at, prefix, prefix)

    def span(self, at: int | None, first: str, last: str) -> Iterator[tuple[str, bytes]]:
        """Stream `items` from those that begin with `first` to those that begin with `last`."""
        query = self._values(at).order_by(states.c.key)
        if last:
            query = query.where(states.c.key >= first, states.c.key < last + "\U0010ffff")
        rows: Iterator[Any] = chain.from_iterable(self._db.execute(query).partitions(5000))
        return rows if at is None else (row for row in rows if row[1] is not None)

    def any(self) -> bool:
        """Tell whether any key is set."""
        return self._db.scalar(self._select(states.c.key).limit(1)) is not None

    def changed_after(self, position: int) -> list[str]:
        """List the keys that have changed since a position."""
        return list(self._db.scalars(self._select(states.c.key).where(states.c.since > position)))

    def compared(
        self, before: int, after: int | None
    ) -> Iterator[tuple[str, bytes | None, bytes | None]]:
        """Stream the keys that have changed since the earlier position, with their values at both.

        They are read a page at a time, in key order, so the caller may set those that it has seen.
        """
        earlier = before if after is None else min(before, after)
        query = self._select(states.c.key, self._value(before), self._value(after))
        page = query = query.where(states.c.since > earlier).order_by(states.c.key).limit(_PAGE)
        while rows := self._db.execute(page).all():
            yield from rows
            page = query.where(states.c.key > rows[-1][0])

    def changes(self, keys: Sequence[str], after: int, last: int) -> dict[str, list[State]]:
        """Return the states that some keys took after one position up to another, oldest first."""
        found: dict[str, list[State]] = {}
        for table in (past_states.c, states.c):
            query = select(table.key, table.since, table.value).order_by(table.key, table.since)
            query = query.where(table.run == self._run, table.kind == self._kind)
            query = query.where(table.since > after, table.since <= last)
            for key, since, value in rows_with(self._db, query, table.key, keys):
                found.setdefault(key, []).append(State(since, value))
        return found

    def history(self, key: str) -> list[State]:
        """List a key's states, newest first."""
        past = past_states.c
        query = select(past.since, past.value).order_by(past.until.desc())
        query = query.where(past.run == self._run, past.kind == self._kind, past.key == key)
        return [*self.now([key]).values(), *(State(*row) for row in self._db.execute(query))]

    def set(
        self, backend: Backend, position: int, values: Mapping[str, bytes], old: Mapping[str, State]
    ) -> None:
        """Give keys new values from a position on. `old` is what `now` gave for them."""
        run, kind = self._run, self._kind
        changed = sorted(key for key in values if key not in old or old[key].value != values[key])
        ended = [(run, kind, key, position, *old[key]) for key in changed if key in old]
        insert_rows(self._db, past_states.insert(), ended)
        insert = backend.insert(states)
        upsert = insert.on_conflict_do_update(
            index_elements=["run", "kind", "key"],
            set_={"since": insert.excluded.since, "value": insert.excluded.value},
        )
        insert_rows(self._db, upsert, [(run, kind, key, position, values[key]) for key in changed])

    def _select(self, *columns: Any) -> Select[*tuple[Any, ...]]:
        return select(*columns).where(states.c.run == self._run, states.c.kind == self._kind)

    def _values(self, at: int | None) -> Select[*tuple[Any, ...]]:
        return self._select(states.c.key, self._value(at))

    def _value(self, at: int | None) -> ColumnElement[Any]:
        if at is None:
            return states.c.value
        past = past_states.c
        earlier = (
            select(case((past.since <= at, past.value)))
            .where(past.run == self._run, past.kind == self._kind, past.key == states.c.key)
            .where(past.until > at)
            .order_by(past.until)
            .limit(1)
            .scalar_subquery()
        )
        return case((states.c.since <= at, states.c.value), else_=earlier)
