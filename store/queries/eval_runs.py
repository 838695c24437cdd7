"""Eval runs: all of them in brief, or one with its trace and every judgment."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, select

from openeval.core.batches import batches
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.slots import SlotKey
from openeval.core.planning.scope import matches_eval
from openeval.core.reporting.views import EvalRunSummary, EvalRunView
from openeval.store.db.schema import eval_runs
from openeval.store.ledger.reader import Reader
from openeval.store.queries._lookup import Point, find_record, owner, position_of, results_position
from openeval.store.queries._views import ViewBuilder
from openeval.store.session import Session, as_list


def list_eval_runs(
    session: Session,
    *,
    eval: str | Sequence[str] = (),
    model: str | Sequence[str] = (),
    selected: bool = False,
    as_of: Point | None = None,
) -> list[EvalRunSummary]:
    """List every eval run, selected or not, by slot. `selected` keeps only those that count."""
    with session.ledger.read() as reader:
        if (run := session.find_run(reader)) is None:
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
        rows = (row for batch in batches(found) for row in views.summaries(batch))
        return [row for row in rows if row.selected or not selected]


def show(session: Session, id: str, *, as_of: Point | None = None) -> EvalRunView:
    """Return one eval run in full, by its id, a prefix of that, or the id of a judge run of it."""
    with session.ledger.read() as reader:
        eval_run, _ = find_record(reader, id)
        run = owner(session, reader, eval_run)
        at = position_of(reader, run.id, as_of)
        return ViewBuilder(reader, run, at).view(eval_run.id, whole=True)


def recorded(
    reader: Reader, run: BenchmarkRun, at: int, *where: ColumnElement[bool]
) -> list[tuple[SlotKey, int, str]]:
    """List the slot, position and id of each eval run, in that order."""
    query = select(eval_runs.c.slot, eval_runs.c.position, eval_runs.c.id)
    query = query.where(eval_runs.c.run.in_(run.family), eval_runs.c.position <= at, *where)
    found = reader.db.execute(query).all()
    return sorted((SlotKey.parse(slot), position, name) for slot, position, name in found)
