"""The scores as a pandas frame."""

import warnings
from collections.abc import Sequence
from typing import Any

from openeval.core.codec import Json
from openeval.core.errors import InputError
from openeval.core.reporting.score_table import COLUMNS
from openeval.core.slicing.filters import Where, parse_filter
from openeval.store.queries._export_source import StoredSource
from openeval.store.queries._lookup import Point, results_position
from openeval.store.session import Session, as_list

_CALLER = 3
"""How many frames up a warning's line is, past the wrapper of `Results`."""


def frame(
    session: Session,
    *,
    where: Where = (),
    category: str | Sequence[str] = (),
    as_of: Point | None = None,
) -> Any:
    """Return a pandas frame with a row for each score that counts, as the CSV export has.

    It has the case's `data.*` and the `tag.*` that count. `score` is NaN where it is n/a or
    unresolved, and the second raises a warning, since a mean skips it: use `lower` and `upper`.
    A model's score is the sum of `score` times `share`, which allows for weights and n/a.
    """
    try:
        import pandas
    except ImportError:
        raise InputError("For a frame, run `pip install 'openeval-ledger[frames]'`.") from None
    conditions, remarks = parse_filter(where), list[str]()
    with session.ledger.read() as reader:
        if (run := session.run_to_read(reader)) is None:
            results_position(reader, "", as_of)
            return pandas.DataFrame(columns=COLUMNS)
        at = results_position(reader, run.id, as_of)
        then = reader.run(run.id, at) or run
        source = StoredSource(session, reader, then, at, as_list(category), conditions)
        table, remarks = source.score_table(), source.filter_remarks[1:]
        rows = list(table.rows)
    found = pandas.DataFrame(rows, columns=table.columns)
    for at, name in enumerate(table.columns):
        if name.startswith("data.") and found.dtypes.iloc[at].kind == "f":
            values = [row[at] for row in rows]
            found.isetitem(at, pandas.Series(values, dtype=_exact_type(values)))
    found["score"] = pandas.to_numeric(found["score"], errors="coerce")
    found = found.astype(dict.fromkeys(("score", "lower", "upper", "weight", "share"), float))
    if unresolved := int(((found["lower"] - found["upper"]).abs() > 0).sum()):
        remarks.append(
            f"{unresolved:,} of {len(found):,} scores are unresolved, and a mean of `score` skips "
            "them. Use `lower` and `upper`."
        )
    for remark in remarks:
        warnings.warn(remark, stacklevel=_CALLER)
    return found


def _exact_type(values: Sequence[Json]) -> str:
    """Name a type for numbers with gaps. Left to itself, pandas rounds integers to floats."""
    largest = max((abs(each) for each in values if type(each) is int), default=0)
    if largest < 2**63 and not any(isinstance(each, float) for each in values):
        return "Int64"
    return "object" if largest > 2**53 else "float64"
