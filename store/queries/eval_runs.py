"""Eval runs: all of them in brief, or one with its trace and every judgment."""

from collections.abc import Sequence

from openeval.core.chunking import chunked
from openeval.core.packed import packed
from openeval.core.planning.scope import matches_eval
from openeval.core.reporting.views import EvalRunSummary, EvalRunView
from openeval.core.slicing.filters import Where, parse_filter
from openeval.store.queries._lookup import (
    Point,
    find_record,
    owner,
    position_of,
    recorded,
    results_position,
)
from openeval.store.queries._views import ViewBuilder
from openeval.store.queries.matching import matching_runs
from openeval.store.session import Session, as_list


def list_eval_runs(
    session: Session,
    *,
    eval: str | Sequence[str] = (),
    model: str | Sequence[str] = (),
    selected: bool = False,
    where: Where = (),
    as_of: Point | None = None,
) -> Sequence[EvalRunSummary]:
    """List every eval run, selected or not, by slot. `selected` keeps only those that count.

    `where` keeps those that meet a filter. A run that is not selected has no scores or tags.
    """
    conditions = parse_filter(where)
    with session.ledger.read() as reader:
        if (run := session.run_to_read(reader)) is None:
            results_position(reader, "", as_of)
            return []
        at = results_position(reader, run.id, as_of)
        views, evals, models = ViewBuilder(reader, run, at), as_list(eval), as_list(model)
        found = (
            eval_run
            for key, _, eval_run in recorded(reader, run, at)
            if (not models or key.model in models)
            and (not evals or any(matches_eval(key.eval, pattern) for pattern in evals))
        )
        if conditions:
            matching = matching_runs(reader, run, at, where, selected)
            session.notify(matching.remarks[0])
            for remark in matching.remarks[1:]:
                session.warn(remark)
            found = (each for each in filter(set(matching.eval_runs).__contains__, found))
        rows = (row for batch in chunked(found) for row in views.summaries(batch))
        return packed(row for row in rows if row.selected or not selected)


def show(session: Session, id: str, *, as_of: Point | None = None) -> EvalRunView:
    """Return one eval run in full, by its id, a prefix of that, or the id of a judge run of it."""
    with session.ledger.read() as reader:
        eval_run, _ = find_record(reader, id)
        run = owner(session, reader, eval_run)
        at = position_of(reader, run.id, as_of)
        return ViewBuilder(reader, run, at).view(eval_run.id, whole=True)
