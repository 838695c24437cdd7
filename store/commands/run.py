"""Show, or do, the work that is missing or out of date."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Unpack

from openeval.core.errors import InputError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.planning.scope import Scope
from openeval.store.queries._lookup import own_record
from openeval.store.session import Session, as_list
from openeval.store.work.operation import PlanReport, RunReport, locked_run, look_ahead, perform
from openeval.store.work.options import Filters, Options, scope_of
from openeval.store.work.resuming import find_unfinished


class PreviewInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped a preview's sample. Its `report` has the changes as far as they are known."""

    def __init__(self, report: RunReport) -> None:
        self.report = report


def plan(
    session: Session,
    *,
    new: bool = False,
    model: str | Sequence[str] = (),
    max_cost: float | None = None,
    batch: bool = False,
    **filters: Unpack[Filters],
) -> PlanReport:
    """Show what `run` would do, why, and at what cost. Nothing is written."""
    scope = run_scope(filters, new, model)
    starts = new and not _resumes_new_run(session, scope)
    return look_ahead(session, scope, starts, as_list(model), max_cost, batch)


def run(
    session: Session,
    *,
    new: bool = False,
    model: str | Sequence[str] = (),
    force: bool = False,
    **options: Unpack[Options],
) -> RunReport:
    """Record and judge what is missing. `model` adds models; `force` judges everything again."""
    scope = run_scope(options, new, model, force)
    with locked_target(session, scope) as target:
        return perform(session, target, "run", scope, options, models=as_list(model))[0]


def rejudge(
    session: Session,
    *eval_runs: str,
    force: bool = False,
    failed: bool = False,
    preview: bool = False,
    within: float | None = None,
    **options: Unpack[Options],
) -> RunReport:
    """Judge what is missing or outdated, and run no candidate.

    Named eval runs, or with `force` all, are judged anew, unless a preview just has.
    A `preview` records its judgments and shows their effect, but selects and imports nothing.
    With `within` it judges random evals until it knows each model's `change` to so many points.
    """
    if within is not None:
        _require_sampling(within, preview, eval_runs, options)
    with locked_run(session) as target:
        with session.ledger.read() as reader:
            if preview:
                session.require_run(reader)
            named = {own_record(reader, target, name)[0].id for name in eval_runs}
        scope = scope_of(
            options, candidates=False, force=force, failed=failed, eval_runs=named, within=within
        )
        scope = replace(scope, purpose="preview" if preview else "score")
        report, planned = perform(session, target, "rejudge", scope, options, preview=preview)
        if preview:
            from openeval.store.work.preview import previewed

            whole = replace(report, since=planned.intent.since or report.since)
            report = replace(previewed(session, whole, planned), since=report.since)
            report = replace(report, applied_by=_applying(scope, session.run_name))
            if report.was_interrupted:
                raise PreviewInterrupted(report)
        return report


def _applying(scope: Scope, run_name: str | None) -> str:
    """Write the `rejudge` that covers what a preview covered."""
    words = ["openeval", "rejudge", *sorted(scope.eval_runs), *["--force"] * scope.force]
    options: dict[str, Collection[object]] = {
        "--run": [run_name] if run_name else (),
        "--only-eval": scope.evals,
        "--only-model": scope.models,
        "--only-category": scope.categories,
        "--only-repetition": scope.repetitions,
        "--sample": [scope.sample] if scope.sample else (),
        "--seed": [scope.seed] if scope.sample and scope.seed else (),
    }
    words += (str(word) for name, given in options.items() for v in given for word in (name, v))
    return shlex.join(words)


def _require_sampling(
    within: float, preview: bool, eval_runs: Sequence[str], options: Options
) -> None:
    if isinstance(within, bool) or not isinstance(within, int | float) or not 0 < within <= 100:
        raise InputError("--within is a number of points, above 0 and up to 100.")
    if not preview:
        raise InputError("--within judges only a sample, so it needs --preview.")
    if eval_runs or options.get("sample") is not None:
        raise InputError("--within draws its own sample, so it takes no --sample and no eval runs.")
    if options.get("batch"):
        raise InputError("--within decides after every few judgments, so it cannot use --batch.")


def run_scope(
    filters: Filters, new: bool, model: str | Sequence[str], force: bool = False
) -> Scope:
    """Make the scope of `run`, which `plan` shares."""
    return scope_of(filters, new=new, force=force, arguments=sorted(as_list(model)) if new else ())


@contextmanager
def locked_target(session: Session, scope: Scope) -> Iterator[BenchmarkRun]:
    """Lock the run to work on. With `new` that is a new one, unless the last is unfinished."""
    if _resumes_new_run(session, scope):
        with locked_run(session) as run:
            # The lock may have been waited for while another process finished the run.
            if _resumes_new_run(session, scope, run):
                yield run
                return
    with locked_run(session, scope.new) as run:
        yield run


def _resumes_new_run(session: Session, scope: Scope, run: BenchmarkRun | None = None) -> bool:
    if not scope.new or session.run_name:
        return False
    with session.ledger.read() as reader:
        return bool(find_unfinished(reader, (run or session.run_to_change(reader)).id, scope))
