"""Many rows in, or many keys looked up, without SQLAlchemy's work for each one."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Insert, Select, Table, bindparam, select

from openeval.core.chunking import chunked


def insert_rows(db: Connection, statement: Insert, rows: Sequence[tuple[Any, ...]]) -> None:
    """Insert rows, each of which has every column of the table, in order."""
    if not rows:
        return
    if db.dialect.positional:
        db.exec_driver_sql(str(statement.compile(dialect=db.dialect)), rows)
    else:
        names = statement.table.columns.keys()
        db.execute(statement, [dict(zip(names, row, strict=True)) for row in rows])


def copy_table(source: Connection, target: Connection, table: Table) -> None:
    """Copy every row of a table into another database, which has none of them."""
    stored = source.execute(select(table), execution_options={"yield_per": 20})
    for rows in stored.partitions():
        insert_rows(target, table.insert(), list(map(tuple, rows)))


def rows_with(
    db: Connection,
    query: Select[*tuple[Any, ...]],
    column: ColumnElement[Any],
    values: Iterable[Any],
) -> Iterator[Any]:
    """Yield the query's rows in which `column` has one of the values."""
    for batch in chunked(values):
        yield from db.execute(_narrowed(query, column), {"wanted": batch}).all()


@lru_cache(32)
def _narrowed(
    query: Select[*tuple[Any, ...]], column: ColumnElement[Any]
) -> Select[*tuple[Any, ...]]:
    """Building a statement costs more than a lookup by key, so a constant query is built once."""
    return query.where(column.in_(bindparam("wanted", expanding=True)))
