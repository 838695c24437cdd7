"""The steps that `plan`, `run` and `rejudge` share."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from openeval.core.benchmark.layout import require_benchmark
from openeval.core.benchmark.loading import Benchmark
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.models.cost import Cost
from openeval.core.planning.estimates import Estimate
from openeval.core.planning.planner import WorkItem
from openeval.core.planning.scope import Scope
from openeval.core.scoring.scorecard import Scorecard
from openeval.store.importing.reports import ImportReport
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer
from openeval.store.migrating.stranded import require_migrated
from openeval.store.queries.scores import scorecard
from openeval.store.session import Session
from openeval.store.work.event_loop import run_to_end
from openeval.store.work.execution import Terms, agree, execute
from openeval.store.work.preparation import Preparation, load_for

if TYPE_CHECKING:
    from openeval.core.scoring.diff import Diff


@dataclass(frozen=True, kw_only=True)
class Plan:
    run: str | None
    counts: dict[str, int]
    work: list[WorkItem]
    """Every item but the results that simply stay selected."""
    estimate: Estimate
    notices: list[str]
    imported: ImportReport


@dataclass(frozen=True, kw_only=True)
class RunReport(Scorecard):
    counts: dict[str, int]
    work: list[WorkItem]
    estimate: Estimate
    spent: Cost
    imported: ImportReport
    notices: list[str] = field(default_factory=list)
    since: int = 0
    """The position at which the operation began."""
    diff: "Diff | None" = None
    """For a preview, and in a watch. A preview's scores are those that it would give."""

    @property
    def ok(self) -> bool:
        return not self.counts["failed"] and not self.imported.problems


def look_ahead(
    session: Session, scope: Scope, new: bool, models: Collection[str], max_cost: float | None
) -> Plan:
    with session.ledger.read() as reader:
        run = session.run_to_change(reader, new)
        benchmark = _load(session, reader, run, models)
        importer, imported = _importer(session, reader, run, benchmark, None), ImportReport()
        if not importer:
            prepared = Preparation(session, reader, run, benchmark, scope)
    if importer:
        with session.ledger.rehearse(session.operation()) as writer:
            imported = importer(writer.savepoint)
            prepared = Preparation(session, writer, run, benchmark, scope)
    if max_cost is not None:
        agree(prepared.estimate, Terms("plan", max_cost))
        for item in prepared.pending:
            if (item.estimate_usd or 0) > max_cost + 1e-12:
                item.action, item.reason = "deferred", f"{item.reason}; over --max-cost"
            else:
                max_cost -= item.estimate_usd or 0
    return Plan(
        run=run.id if run.position else None,
        counts=prepared.schedule.counts,
        work=prepared.schedule.items,
        estimate=prepared.estimate,
        notices=prepared.notices,
        imported=imported,
    )


@contextmanager
def locked_run(
    session: Session, new: bool = False, needs_files: bool = True
) -> Iterator[BenchmarkRun]:
    """The run to work on. No other process spends money on it until the block ends."""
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
    session: Session, run: BenchmarkRun, scope: Scope, terms: Terms
) -> tuple[RunReport, Preparation]:
    """Import what is new, plan, agree on the cost, and do the work, under `locked_run`."""
    operation = session.operation()
    with session.ledger.read() as reader:
        since = reader.head().position
        benchmark = _load(session, reader, run, terms.added_models)
        importer = _importer(session, reader, run, benchmark, terms.reason)
    imported = ImportReport()
    if importer and terms.purpose == "score":
        imported = importer(lambda: session.ledger.write(operation))
    with session.ledger.read() as reader:
        prepared = Preparation(session, reader, run, benchmark, scope)
    for notice in prepared.notices:
        session.notify(notice)
    agree(prepared.estimate, terms)
    progress = run_to_end(execute(prepared, operation, terms))
    with session.ledger.read() as reader:
        card = scorecard(reader, run.id, by="auto")
    report = RunReport(
        **vars(card),
        counts=prepared.schedule.counts,
        work=prepared.schedule.items,
        estimate=prepared.estimate,
        spent=progress.spent,
        imported=imported,
        notices=prepared.notices,
        since=since,
    )
    return report, prepared


def _load(
    session: Session, reader: Reader, run: BenchmarkRun, models: Collection[str]
) -> Benchmark:
    require_migrated(session, reader)
    return load_for(session, reader, run, models)


def _importer(
    session: Session, reader: Reader, run: BenchmarkRun, benchmark: Benchmark, reason: str | None
) -> Callable[[Callable[[], AbstractContextManager[Writer]]], ImportReport] | None:
    """What imports the new sources under `recordings`, if there are any."""
    if not benchmark.settings.recordings:
        return None
    from openeval.store.importing.import_sources import import_sources
    from openeval.store.importing.listed import unimported

    if sources := unimported(session, reader, run, benchmark):
        return lambda write: import_sources(sources, write, lambda _: run, reason)
    return None
