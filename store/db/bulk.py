"""Many rows in, or many keys looked up, without SQLAlchemy's work for each one."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Dialect,
    Insert,
    Select,
    bindparam,
    case,
    func,
    select,
)

from openeval.core.chunking import chunked

Query = Select[*tuple[Any, ...]]

_FEW_KEYS, _KEYS_A_QUERY = 32, 256
_LONG = 64 << 10


def insert_rows(db: Connection, statement: Insert, rows: Sequence[tuple[Any, ...]]) -> None:
    """Insert rows, each of which has every column of the table, in order.

    A statement that is used again is compiled only once, so keep it in a constant.
    """
    if not rows:
        return
    if db.dialect.positional:
        db.exec_driver_sql(_compiled(statement, db.dialect), rows)
    else:
        names = statement.table.columns.keys()
        db.execute(statement, [dict(zip(names, row, strict=True)) for row in rows])


def copy_table(source: Connection, target: Connection, long: Column[Any]) -> None:
    """Copy the rows of `row_batches` into another database, which has none of them."""
    insert = long.table.insert()
    for rows in row_batches(source, long):
        insert_rows(target, insert, list(map(tuple, rows)))


def row_batches(db: Connection, long: Column[Any]) -> Iterator[Sequence[Any]]:
    """Stream a column's whole table as it is stored. A row that is long there comes alone."""
    (key,), at = long.table.primary_key, long.table.columns.keys().index(long.name)
    for rows in db.execute(short_rows(long), execution_options={"yield_per": 100}).partitions():
        for is_long, some in groupby(rows, lambda row: row[at] is None):
            if is_long:
                own = (key == row._mapping[key] for row in some)
                yield from (db.execute(select(long.table).where(each)).all() for each in own)
            else:
                yield list(some)


def short_rows(long: Column[Any]) -> Query:
    """Select a column's whole table, with None in place of each long value of that column."""
    short = case((func.length(long) < _LONG, long))
    return select(*(short if each is long else each for each in long.table.columns))


def rows_with(
    db: Connection, query: Query, column: ColumnElement[Any], values: Iterable[Any]
) -> Iterator[Any]:
    """Yield the query's rows in which `column` has one of the values.

    Building a query costs more than a lookup by key, so keep one that is used again.
    """
    for batch in chunked(values):
        if len(batch) <= _FEW_KEYS or not db.dialect.positional:
            yield from db.execute(_narrowed(query, column), {"wanted": batch}).all()
            continue
        statement, before, after = _expanded(query, column, db.dialect)
        for keys in chunked(sorted(set(batch)), _KEYS_A_QUERY):
            padding = [None] * (_KEYS_A_QUERY - len(keys))
            yield from db.exec_driver_sql(statement, (*before, *keys, *padding, *after)).all()


@lru_cache(64)
def _compiled(statement: Insert, dialect: Dialect) -> str:
    return str(statement.compile(dialect=dialect))


@lru_cache(64)
def _narrowed(query: Query, column: ColumnElement[Any]) -> Query:
    return query.where(column.in_(bindparam("wanted", expanding=True)))


@lru_cache(64)
def _expanded(
    query: Query, column: ColumnElement[Any], dialect: Dialect
) -> tuple[str, Sequence[Any], Sequence[Any]]:
    """Compile a query for `_KEYS_A_QUERY` keys, with its parameters before and after those."""
    compiled, place = _narrowed(query, column).compile(dialect=dialect), object()
    state = compiled.construct_expanded_state({"wanted": [place] * _KEYS_A_QUERY})
    given = state.positional_parameters
    first = given.index(place)
    return state.statement, given[:first], given[first + _KEYS_A_QUERY :]
