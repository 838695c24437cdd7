"""Show, or do, the work that is missing or out of date."""

from collections.abc import Callable, Sequence
from typing import Any, TypedDict, Unpack

from openeval.core.planning.estimates import Estimate
from openeval.core.planning.scope import Scope
from openeval.store.queries._records import own_record
from openeval.store.session import Session, as_list
from openeval.store.work.dispatch import Progress
from openeval.store.work.execution import Terms
from openeval.store.work.operation import Plan, RunReport, locked_run, look_ahead, perform


class Filters(TypedDict, total=False):
    only_eval: str | Sequence[str]
    """An id, a group or folder above it, or a glob."""
    only_model: str | Sequence[str]
    only_category: str | Sequence[str]
    only_repetition: int | Sequence[int]


class Options(Filters, total=False):
    max_cost: float | None
    yes: bool
    confirm: Callable[[Estimate], bool] | None
    """Asked before expensive work. Without it, such work raises `ConfirmationNeeded`."""
    on_progress: Callable[[Progress], None] | None
    executor: str
    concurrency: int | None
    reason: str | None


def plan(
    session: Session,
    *,
    new: bool = False,
    model: str | Sequence[str] = (),
    max_cost: float | None = None,
    **filters: Unpack[Filters],
) -> Plan:
    """What `run` would do, why, and at what cost. Nothing is written."""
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
        terms = terms_of("run", options, added_models=as_list(model))
        return perform(session, target, scope_of(options, force=force), terms)[0]


def rejudge(
    session: Session,
    *eval_runs: str,
    force: bool = False,
    failed: bool = False,
    preview: bool = False,
    **options: Unpack[Options],
) -> RunReport:
    """`run` with no candidates. Named eval runs, or with `force` all, are judged anew.

    A `preview` records its judgments and shows their effect, but selects and imports nothing.
    """
    with locked_run(session) as target:
        with session.ledger.read() as reader:
            if preview:
                session.require_run(reader)
            named = {own_record(reader, target, name)[0].id for name in eval_runs}
        scope = scope_of(options, candidates=False, force=force, failed=failed, eval_runs=named)
        report, prepared = perform(
            session,
            target,
            scope,
            terms_of("rejudge", options, purpose="preview" if preview else "score"),
        )
        if preview:
            from openeval.store.work.preview import previewed

            return previewed(report, prepared)
        return report


def scope_of(filters: Filters, **more: Any) -> Scope:
    repetitions = filters.get("only_repetition", ())
    return Scope(
        as_list(filters.get("only_eval", ())),
        as_list(filters.get("only_model", ())),
        as_list(filters.get("only_category", ())),
        [repetitions] if isinstance(repetitions, int) else repetitions,
        **more,
    )


def terms_of(command: str, options: Options, **more: Any) -> Terms:
    given: dict[str, Any] = {k: v for k, v in options.items() if k not in Filters.__annotations__}
    return Terms(command, **given, **more)
