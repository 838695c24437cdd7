"""Show, or do, the work that is missing or out of date."""

from collections.abc import Sequence
from typing import Unpack

from openeval.store.queries._lookup import own_record
from openeval.store.session import Session, as_list
from openeval.store.work.operation import PlanReport, RunReport, locked_run, look_ahead, perform
from openeval.store.work.options import Filters, Options, scope_of


def plan(
    session: Session,
    *,
    new: bool = False,
    model: str | Sequence[str] = (),
    max_cost: float | None = None,
    **filters: Unpack[Filters],
) -> PlanReport:
    """Show what `run` would do, why, and at what cost. Nothing is written."""
    return look_ahead(session, scope_of(filters), new, as_list(model), max_cost)


def run(
    session: Session,
    *,
    new: bool = False,
    model: str | Sequence[str] = (),
    force: bool = False,
    **options: Unpack[Options],
) -> RunReport:
    """Record and judge what is missing. `model` adds models; `force` judges everything again."""
    with locked_run(session, new) as target:
        scope = scope_of(options, force=force)
        return perform(session, target, "run", scope, options, models=as_list(model))[0]


def rejudge(
    session: Session,
    *eval_runs: str,
    force: bool = False,
    failed: bool = False,
    preview: bool = False,
    **options: Unpack[Options],
) -> RunReport:
    """Judge what is missing or outdated, and run no candidate.

    Named eval runs, or with `force` all, are judged anew.
    A `preview` records its judgments and shows their effect, but selects and imports nothing.
    """
    with locked_run(session) as target:
        with session.ledger.read() as reader:
            if preview:
                session.require_run(reader)
            named = {own_record(reader, target, name)[0].id for name in eval_runs}
        scope = scope_of(options, candidates=False, force=force, failed=failed, eval_runs=named)
        report, planned = perform(session, target, "rejudge", scope, options, preview=preview)
        if preview:
            from openeval.store.work.preview import previewed

            return previewed(session, report, planned)
        return report
