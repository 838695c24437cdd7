"""Projected states, each with its whole past, so that any of them can be read at any position."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, Insert, Table, case, select

from openeval.store.db.backend import Backend
from openeval.store.db.bulk import Query, insert_rows, rows_with
from openeval.store.db.schema import past_states, states

STORE_WIDE = ""
"""Stands for the benchmark run of a state that belongs to none."""
_PAGE = 2000
_INSERT_PAST = past_states.insert()


StateKind = Literal[
    "run",  # By benchmark run: its definition, added and removed models, and merges.
    "slot",  # By eval, model and repetition: the selected eval run and judgments.
    "tags",  # By slot: each judge's tags. A value is a blob, so that `redact` reaches it.
    "cell",  # By eval and model: the `Tally` of its slots.
    "model",  # By model: the `SelectionCounts` of its slots.
    "override",  # By eval run: the values in force.
    "snapshot",  # By name: a position.
    "redaction",  # By a blob's old address: its new one.
    "redacted",  # By eval run: a mark.
    "spending",  # By operation: what it has spent beside its results' costs.
    "batch",  # By batch: its state, the provider's id, its cost and its unused replies.
    "draw",  # By draw: the position of its event.
    "label",  # By eval run, criterion and actor: that person's last word.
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
        rows = rows_with(self._db, _present(self._run, self._kind), states.c.key, keys)
        return {key: State(since, value) for key, since, value in rows}

    def get(self, keys: Iterable[str], at: int | None = None) -> dict[str, bytes]:
        """Return the values of those keys that were set at a position, or are now."""
        rows = rows_with(self._db, _values(self._run, self._kind, at), states.c.key, keys)
        return {key: value for key, value in rows if value is not None}

    def items(self, at: int | None = None, prefix: str = "") -> Iterator[tuple[str, bytes]]:
        """Stream the keys that begin with `prefix`, and their values, in key order."""
        return self.span(at, prefix, prefix)

    def span(self, at: int | None, first: str, last: str) -> Iterator[tuple[str, bytes]]:
        """Stream `items` from those that begin with `first` to those that begin with `last`."""
        query = _values(self._run, self._kind, at).order_by(states.c.key)
        if last:
            query = query.where(states.c.key >= first, states.c.key < last + "\U0010ffff")
        rows: Iterator[Any] = chain.from_iterable(self._db.execute(query).partitions(5000))
        return rows if at is None else (row for row in rows if row[1] is not None)

    def any(self) -> bool:
        """Tell whether any key is set."""
        return self._db.scalar(_first_key(self._run, self._kind)) is not None

    def compared(
        self, before: int, after: int | None
    ) -> Iterator[tuple[str, bytes | None, bytes | None]]:
        """Stream the keys that have changed since the earlier position, with their values at both.

        They are read a page at a time, in key order, so the caller may set those that it has seen.
        """
        earlier = before if after is None else min(before, after)
        values = (_value(self._run, self._kind, at) for at in (before, after))
        query = self._select(states.c.key, *values)
        page = query = query.where(states.c.since > earlier).order_by(states.c.key).limit(_PAGE)
        while rows := self._db.execute(page).all():
            yield from rows
            page = query.where(states.c.key > rows[-1][0])

    def changes(self, keys: Sequence[str], after: int, last: int) -> dict[str, list[State]]:
        """Return the states that some keys took after one position up to another, oldest first."""
        found: dict[str, list[State]] = {}
        for table in (past_states, states):
            query = _begun(table, self._run, self._kind, after, last)
            for key, since, value in rows_with(self._db, query, table.c.key, keys):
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
        run, kind, ended, begun = self._run, self._kind, [], []
        for key, value in sorted(values.items()):
            if was := old.get(key):
                if was.value == value:
                    continue
                ended.append((run, kind, key, position, *was))
            begun.append((run, kind, key, position, value))
        insert_rows(self._db, _INSERT_PAST, ended)
        insert_rows(self._db, _upsert(backend.insert), begun)

    def _select(self, *columns: Any) -> Query:
        return _select(self._run, self._kind, *columns)


def _select(run: str, kind: StateKind, *columns: Any) -> Query:
    return select(*columns).where(states.c.run == run, states.c.kind == kind)


@lru_cache
def _present(run: str, kind: StateKind) -> Query:
    return _select(run, kind, states.c.key, states.c.since, states.c.value)


@lru_cache
def _first_key(run: str, kind: StateKind) -> Query:
    return _select(run, kind, states.c.key).limit(1)


@lru_cache
def _values(run: str, kind: StateKind, at: int | None) -> Query:
    return _select(run, kind, states.c.key, _value(run, kind, at))


@lru_cache
def _begun(table: Table, run: str, kind: StateKind, after: int, last: int) -> Query:
    of = table.c
    query = select(of.key, of.since, of.value).where(of.run == run, of.kind == kind)
    return query.where(of.since > after, of.since <= last).order_by(of.key, of.since)


def _value(run: str, kind: StateKind, at: int | None) -> ColumnElement[Any]:
    if at is None:
        return states.c.value
    past = past_states.c
    earlier = (
        select(case((past.since <= at, past.value)))
        .where(past.run == run, past.kind == kind, past.key == states.c.key)
        .where(past.until > at)
        .order_by(past.until)
        .limit(1)
        .scalar_subquery()
    )
    return case((states.c.since <= at, states.c.value), else_=earlier)


@lru_cache
def _upsert(make: Callable[[Table], Any]) -> Insert:
    insert = make(states)
    new = {"since": insert.excluded.since, "value": insert.excluded.value}
    upsert: Insert = insert.on_conflict_do_update(index_elements=["run", "kind", "key"], set_=new)
    return upsert
