"""The steps that `plan`, `run` and `rejudge` share: import, plan, agree, work, report."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING

from openeval.core.benchmark.layout import require_benchmark
from openeval.core.benchmark.loading import Benchmark
from openeval.core.errors import InputError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.models.cost import Cost
from openeval.core.planning.amendments import Amendments
from openeval.core.planning.estimates import Estimate
from openeval.core.planning.plan import Plan
from openeval.core.planning.scope import Scope
from openeval.core.planning.steps import Action, WorkItem
from openeval.core.reporting.early_stops import Saving
from openeval.core.scoring.aggregate import scorer_of
from openeval.core.scoring.diff import Diff
from openeval.core.scoring.scorecard import Scorecard, ranked
from openeval.core.scoring.statistics.sampled_change import SampledChange
from openeval.core.scoring.statistics.totals import ModelTotal
from openeval.store.importing.logs import has_logs
from openeval.store.importing.reports import ImportReport
from openeval.store.ledger.reader import Reader
from openeval.store.migrating.stranded import require_migrated
from openeval.store.projections.provider_batches import Batch, batches_of, waiting_notice
from openeval.store.queries.scores import scorecard, tallies_among
from openeval.store.session import Session
from openeval.store.work.batch_setup import BatchUse, collected_first
from openeval.store.work.carry_out import carry_out
from openeval.store.work.options import Options, require_consent
from openeval.store.work.planning import load_for, make_plan
from openeval.store.work.preview_sample import PreviewSample

if TYPE_CHECKING:
    from openeval.store.importing.listed import ListedLogs


@dataclass(frozen=True)
class SampleScores:
    """The evals that `sample` drew, and each model's total on those alone."""

    evals: list[str]
    models: list[ModelTotal]


@dataclass(frozen=True, kw_only=True)
class WorkReport:
    """The work of an operation, planned or done."""

    counts: Mapping[Action, int]
    work: Sequence[WorkItem]
    """Every item but the results that simply stay selected. It is read-only, like `Diff.flips`."""
    estimate: Estimate
    imported: ImportReport
    notices: list[str] = field(default_factory=list)
    open_batches: list[Batch] = field(default_factory=list)
    """Those that have yet to be collected."""


@dataclass(frozen=True, kw_only=True)
class PlanReport(WorkReport):
    """What a run would do."""

    run: str | None


@dataclass(frozen=True, kw_only=True)
class RunReport(WorkReport, Scorecard):
    """What a run did, and the scores after it."""

    spent: Cost
    stopped_at_usd: float | None = None
    """The ceiling, if it held work back and was not `max_cost`."""
    since: int = 0
    """The position at which the operation began."""
    diff: Diff | None = None
    """For a preview, and in a watch. A preview's scores are those that it would give."""
    sample: SampleScores | None = None
    """For work on a sample. `models` are still the whole benchmark's, and only they pass a gate."""
    savings: list[Saving] = field(default_factory=list)
    """One for each run that this operation stopped early."""
    change: list[SampledChange] = field(default_factory=list)
    """For a preview with `within`: how far the whole rejudge would move each model's score."""
    was_interrupted: bool = False
    """Whether Ctrl-C stopped such a preview."""
    applied_by: str | None = None
    """For a preview, the command that selects its judgments without paying for them again."""

    @property
    def ok(self) -> bool:
        """Whether nothing went wrong, and no batch is still to be collected."""
        return not (self.has_problems or self.open_batches)

    @property
    def has_problems(self) -> bool:
        """Whether any work failed or was stopped unasked, or a source was not imported whole."""
        return bool(self.counts["failed"] or self.stopped_at_usd or self.imported.problems)


def look_ahead(
    session: Session,
    scope: Scope,
    new: bool,
    models: Collection[str],
    max_cost: float | None,
    batch: bool = False,
) -> PlanReport:
    """Plan and price the work, with what new sources would add, and write nothing."""
    with session.ledger.read() as reader:
        run = session.run_to_change(reader, new)
        benchmark = _load(session, reader, run, models)
        changed, imported = _listed_logs(session, reader, run, benchmark)
        use = BatchUse.read(session, reader, run.id, batch)
        still_open = [each for each in batches_of(reader, run.id) if each.is_open]
        if not changed:
            plan = make_plan(session, reader, run, benchmark, scope, use)
    if changed:
        with session.ledger.rehearse(session.operation()) as writer:
            imported = changed.update(writer, run, None)
            plan = make_plan(session, writer, run, benchmark, scope, use)
    if max_cost is not None:
        require_consent(plan.schedule, {"max_cost": max_cost})
    _require_batchable(plan, use)
    deferred = () if max_cost is None else plan.schedule.over(max_cost)
    waiting = _waiting(plan) if still_open else ()
    work, counts = plan.schedule.listed(Amendments(chain(deferred, waiting)))
    return PlanReport(
        run=run.id if run.position else None,
        counts=counts,
        work=work,
        estimate=plan.schedule.estimate,
        notices=[*plan.notices, *filter(None, [waiting_notice(still_open)])],
        imported=imported,
        open_batches=still_open,
    )


def _waiting(plan: Plan) -> Iterator[tuple[int, WorkItem]]:
    """Yield the items that an open batch holds, each with the number of its step."""
    assert plan.batching
    for number, step in enumerate(plan.schedule.steps):
        if step.item.is_due and step.calls and plan.batching.standing(step) == "waiting":
            yield number, replace(step.item, action="waiting")


def _require_batchable(plan: Plan, use: BatchUse) -> None:
    """Where batches have done a part of the work, the same command goes on to the rest."""
    if plan.batching and plan.batching.is_futile and not use.has_history:
        refusals = " ".join(plan.batching.refusals)
        raise InputError(f"{refusals} Leave --batch out, to pay the full price.")


@contextmanager
def locked_run(
    session: Session, new: bool = False, needs_files: bool = True
) -> Iterator[BenchmarkRun]:
    """Yield the run to work on. No other process spends money on it until the block ends."""
    if needs_files:
        require_benchmark(session.root)
    with session.first_run_lock():
        with session.ledger.read() as reader:
            run = session.run_to_change(reader, new)
        with session.lock(run.id):
            with session.ledger.read() as reader:
                run = reader.run(run.id) or run
            yield run


def perform(
    session: Session,
    run: BenchmarkRun,
    command: str,
    scope: Scope,
    options: Options,
    *,
    models: Collection[str] = (),
    preview: bool = False,
    always_ask: bool = False,
    spent_usd: float = 0,
) -> tuple[RunReport, Plan]:
    """Import what is new, plan, agree on the cost, and do the work, under `locked_run`.

    `spent_usd` is what the same command has spent before. Only `yes` agrees to more on top of it.
    """
    operation = session.operation()
    with session.ledger.read() as reader:
        since = reader.head().position
        benchmark = _load(session, reader, run, models)
        changed, imported = _listed_logs(session, reader, run, benchmark)
    if changed and not preview:
        with session.ledger.write(operation) as writer:
            imported = changed.update(writer, run, options.get("reason"))
    batch = options.get("batch", False)
    with collected_first(session, run, operation, benchmark, batch) as manager:
        with session.ledger.read() as reader:
            use = BatchUse.read(session, reader, run.id, batch)
            plan = make_plan(session, reader, run, benchmark, scope, use)
        if preview:
            plan = replace(plan, purpose="preview")
        _require_batchable(plan, use)
        for notice in plan.notices:
            session.notify(notice)
        if scope.within and not options.get("wait", True) and any(_waiting(plan)):
            raise InputError("--within needs judgments that a batch holds. Leave --no-wait out.")
        feed = PreviewSample(session, plan, scope) if scope.within else None
        if feed:
            estimate = feed.estimate(plan.schedule.estimate)
            plan = replace(plan, schedule=replace(plan.schedule, estimate=estimate))
            session.notify(f"Estimate: {estimate}.")
        ceiling = require_consent(plan.schedule, options, always_ask)
        if ceiling.is_chosen or not options.get("yes"):
            ceiling = replace(ceiling, usd=max(ceiling.usd - spent_usd, 0))
        batches = (manager, use.index) if manager else None
        done = carry_out(session, plan, operation, command, options, ceiling, models, batches, feed)
    with session.ledger.read() as reader:
        card = scorecard(reader, run.id, by="auto")
        sample = sample_scores(reader, plan)
        savings = _savings(reader, plan, done.work) if benchmark.early_stops else []
    report = RunReport(
        **vars(card),
        **done._asdict(),
        estimate=plan.schedule.estimate,
        imported=imported,
        notices=[*plan.notices, *(manager.overruns if manager else ())],
        since=since,
        sample=sample,
        savings=savings,
        change=feed.changes() if feed else [],
        was_interrupted=bool(feed and feed.was_interrupted),
        open_batches=manager.open if manager else [],
    )
    return report, plan


def sample_scores(reader: Reader, plan: Plan) -> SampleScores | None:
    """Total the evals that a plan drew, if it drew any."""
    if not plan.sample:
        return None
    tallies = tallies_among(reader, plan.run.id, None, set(plan.sample))
    drawn = scorer_of(reader.definition(plan.run.id))(tallies)
    return SampleScores(sorted(plan.sample), ranked(drawn))


def _savings(reader: Reader, plan: Plan, work: Sequence[WorkItem]) -> list[Saving]:
    from openeval.store.queries._views import ViewBuilder

    stopped = [item.eval_run for item in work if item.ended == "stopped" and item.eval_run]
    views = ViewBuilder(reader, plan.run, reader.head().position).views(stopped, traced=False)
    return [view.saving for view in views if view.saving]


def _load(
    session: Session, reader: Reader, run: BenchmarkRun, models: Collection[str]
) -> Benchmark:
    require_migrated(session, reader)
    return load_for(session, reader, run, models)


def _listed_logs(
    session: Session, reader: Reader, run: BenchmarkRun, benchmark: Benchmark
) -> tuple["ListedLogs | None", ImportReport]:
    """Return the logs under `recordings` if they have changed, or else what is wrong with them."""
    if not benchmark.settings.recordings and not has_logs(reader, run.id):
        return None, ImportReport()
    from openeval.store.importing.listed import ListedLogs

    listed = ListedLogs(session.root, benchmark)
    if listed.have_changed(reader, run):
        return listed, ImportReport()
    return None, listed.report(reader, run)
