"""How far the newest `run` or `rejudge` has come, counted as its terminal counts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from time import time_ns

from openeval.core.benchmark.evals import Catalog
from openeval.core.errors import StoreError
from openeval.core.events.payloads import EvalRun, EvalRunState, JudgeRun, JudgeRunState
from openeval.core.events.slots import SlotKey
from openeval.core.models.wallet import JUDGES
from openeval.store.ledger.ledger import Ledger
from openeval.store.ledger.reader import Reader
from openeval.store.live.efforts import Effort, with_unrecorded
from openeval.store.live.operations import OperationLog, OperationSummary, Work, payer_of
from openeval.store.projections.provider_batches import batches_of
from openeval.store.projections.spending import unrecorded_costs
from openeval.store.session import lock_if_free
from openeval.store.work.tracker import left_as


@dataclass(frozen=True)
class Failure:
    """An execution that did not complete. `judge` and `judge_run` are None for a candidate's."""

    slot: SlotKey | None
    """None for a calibration's control, which has no eval run."""
    eval_run: str
    judge: str | None
    judge_run: str | None
    state: EvalRunState | JudgeRunState
    error: str | None


class Queue:
    """The progress of one operation at one position.

    Each of the `planned` executions is in just one of `recorded`, `judged`, `failed`,
    `in_progress`, `judging` and `left`.
    """

    def __init__(
        self, reader: Reader, entry: OperationSummary, work: Work, at: int, alive: bool, now: int
    ) -> None:
        self._reader, plan = reader, work.plan
        self.command, self.actor = work.command, entry.actor
        self.state = work.state(alive or at < entry.last)
        self.finish = None if self.state == "running" else work.finish
        self.started_at, self.elapsed_ms = entry.started_at, (now - entry.started_at) / 1000
        self.estimate_usd = plan.estimate_usd
        finished = {name: series.at(at) for name, series in work.efforts.items()}
        beside = unrecorded_costs(reader, [work.run], at, work.operation)
        self.efforts = defaultdict(Effort, with_unrecorded(finished, beside))
        """By model, and under `JUDGES`."""
        self.total = Effort.total(self.efforts.values())
        self.open_batches = [each for each in batches_of(reader, work.run, at) if each.is_open]
        self.in_progress = [
            (start, (now - time) / 1000)
            for position, time, start in work.starts
            if self.state == "running" and position <= at < work.ends.get(start.id, at + 1)
        ]
        """Each candidate that has started and not ended, with its milliseconds so far."""

        unusual = [record for position, record in work.unusual if position <= at]
        undone = [each for each in unusual if left_as(each)]
        failed = [each for each in undone if left_as(each) == "failed"]
        checks = [each for each in unusual if each.state == "undecided"]
        self.unusual = [each for each in reversed(unusual) if each.state != "undecided"]
        """The executions that did not complete, newest first."""
        self.completed = Counter({name: each.executions for name, each in finished.items()})
        """By model, and under `JUDGES`."""
        self.completed.subtract(map(payer_of, undone))
        self.completed[JUDGES] -= len(checks)
        self.judged = self.completed[JUDGES]
        self.recorded = self.completed.total() - self.judged
        self.failed = len(failed) + (self.finish.unanswered if self.finish else 0)

        catalog = Catalog(reader.definition(work.run, min(at, entry.last)), reader.blob)
        unjudged = _judgments(catalog, (r.eval for r in undone if isinstance(r, EvalRun)))
        self.dropped = max(0, min(unjudged, plan.judgments - self.judged))
        """The judgments that can never be made, since their candidates left no recording."""
        self.planned = plan.candidates + plan.judgments - self.dropped
        self.done = self.recorded + self.judged + self.failed
        self.judging = 0
        """The log has no event for a judge's start, but judges take any worker that is free."""
        if self.state == "running" and not self.open_batches:
            later = _judgments(catalog, (start.eval for start, _ in self.in_progress))
            due = plan.judgments - self.dropped - self.efforts[JUDGES].executions - later
            self.judging = max(0, min(plan.concurrency - len(self.in_progress), due))
        self.left = max(0, self.planned - self.done - len(self.in_progress) - self.judging)
        lost = sum(isinstance(each, EvalRun) for each in failed)
        unrecorded = plan.candidates - self.recorded - lost - len(self.in_progress)
        self.left_to_record = min(self.left, unrecorded)

    @property
    def remaining_ms(self) -> float | None:
        """The time left, at the pace so far. Batches have no pace."""
        if self.state != "running" or not self.done or self.open_batches:
            return None
        return self.elapsed_ms / self.done * max(0, self.planned - self.done)

    def unusual_without(self, hidden: Collection[str]) -> list[EvalRun | JudgeRun]:
        """Keep those of `unusual` that are not about the runs of some models."""
        if not hidden:
            return self.unusual
        ids = [each.id if isinstance(each, EvalRun) else each.eval_run for each in self.unusual]
        runs = self._reader.eval_runs(set(ids))
        pairs = zip(self.unusual, map(runs.get, ids), strict=True)
        return [each for each, run in pairs if not run or run.model not in hidden]


def failure(reader: Reader, record: EvalRun | JudgeRun) -> Failure:
    """Read an execution's place and error."""
    if isinstance(record, EvalRun):
        return Failure(record.slot, record.id, None, None, record.state, reader.text(record.error))
    run = reader.eval_runs([record.eval_run]).get(record.eval_run)
    error = reader.json(record.detail).get("error") if record.detail else None
    slot = run.slot if run else None
    return Failure(slot, record.eval_run, record.judge, record.id, record.state, error)


def is_running(ledger: Ledger, operations: OperationLog, run: str) -> bool:
    """Tell whether a process is at work on a run now."""
    entry = operations.newest_work(run, operations.head.position)
    return bool(entry and entry.work and not entry.work.finish and _is_locked(ledger, run))


def queue(
    ledger: Ledger, reader: Reader, operations: OperationLog, run: str, at: int
) -> Queue | None:
    """Return the progress of the newest operation that announced work, if there is one."""
    entry = operations.newest_work(run, at)
    if entry is None or entry.work is None:
        return None
    newest = entry is operations.newest_work(run, operations.head.position)
    alive = newest and is_running(ledger, operations, run)
    live = alive and at == operations.head.position
    now = time_ns() // 1000 if live else reader.head(min(at, entry.last)).time
    return Queue(reader, entry, entry.work, at, alive, now)


def _judgments(catalog: Catalog, evals: Iterable[str]) -> int:
    """Count the judgments that follow one recording of each of some evals."""
    return sum(len(catalog.eval(name).judges) * runs for name, runs in Counter(evals).items())


def _is_locked(ledger: Ledger, run: str) -> bool:
    """Tell whether a run's lock is held. A killed operation logs no end, but its lock dies."""
    try:
        with lock_if_free(ledger, run) as is_free:
            return not is_free
    except StoreError:  # Where no lock can be taken, as on a read-only disk, nothing can run.
        return False
