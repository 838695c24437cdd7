"""Keeps the executor busy within concurrency and budget, and commits what comes back."""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from time import monotonic

from openeval.core.errors import StopRun
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.secrets import mask_keys
from openeval.core.models.cost import Cost
from openeval.core.planning.budget import Budget, Reservation
from openeval.core.planning.estimates import CallKind
from openeval.core.planning.planner import WorkItem
from openeval.core.running.executor import Pool
from openeval.store.work.commits import Commits, Finished
from openeval.store.work.jobs import Jobs
from openeval.store.work.preparation import Preparation

_COMMIT_EVERY_S = {"paid": 0.05, "free": 0.25}
_BYTES_IN_FLIGHT = 64 << 20


@dataclass
class Progress:
    """Counts only results that are on disk."""

    total: int = 0
    done: int = 0
    failed: int = 0
    spent: Cost = field(default_factory=Cost)


class Dispatcher:
    def __init__(
        self,
        prepared: Preparation,
        jobs: Jobs,
        commits: Commits,
        progress: Progress,
        on_progress: Callable[[Progress], None],
        concurrency: int,
    ) -> None:
        self._prepared, self._jobs, self._commits = prepared, jobs, commits
        self._progress, self._on_progress, self._concurrency = progress, on_progress, concurrency
        self._budget = Budget(prepared.host.wallet.limit, prepared.estimator)
        self._free: deque[WorkItem] = deque()
        self._paid: dict[CallKind, deque[WorkItem]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._running = {"paid": 0, "free": 0}
        self._bytes = 0
        self._wake = asyncio.Event()
        self._due = float("inf")
        self._stop: BaseException | None = None
        self._recorded: dict[str, WorkItem] = {}
        self._planned = {id(item) for item in prepared.schedule.items}
        for item in prepared.pending:
            self._enqueue(item)
        # One eval's results then commit together, and its tallies change once and not each time.
        self._free = deque(sorted(self._free, key=lambda item: (item.eval, item.model)))

    async def run(self, pool: Pool) -> None:
        self._pool = pool
        try:
            while self._stop is None:
                self._start_paid()
                self._start_free()
                if self._commits and (not self._tasks or monotonic() >= self._due):
                    self._commit()
                elif not self._tasks:
                    break
                else:
                    await self._wait()
        finally:
            for task in self._tasks:
                task.cancel()
            # Before any waiting, so that a second Ctrl-C cannot lose what has finished.
            if self._commits:
                self._commit()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._stop:
            raise self._stop
        for queue in self._paid.values():
            for item in queue:
                self._amend(item, "deferred", f"{item.reason}; {self._budget.refusal()}")

    async def _wait(self) -> None:
        loop = asyncio.get_running_loop()
        alarm = loop.call_later(min(max(self._due - monotonic(), 0), 1), self._wake.set)
        await self._wake.wait()
        self._wake.clear()
        alarm.cancel()

    def _enqueue(self, item: WorkItem) -> None:
        kind = self._prepared.meterage(item)
        (self._paid.setdefault(kind, deque()) if kind else self._free).append(item)

    def _start_paid(self) -> None:
        """Judges go first. Models take turns, so that a budget runs out evenly among them."""
        while self._running["paid"] < self._concurrency:
            for kind in sorted(self._paid, key=lambda kind: kind.role != "judge"):
                if (queue := self._paid[kind]) and (reserved := self._reserve(kind, queue[0])):
                    item = queue.popleft()
                    self._paid[kind] = self._paid.pop(kind)
                    work = (
                        self._judge(item, queue, reserved)
                        if item.judge
                        else self._record(item, reserved)
                    )
                    self._spawn("paid", work)
                    break
            else:
                return

    def _reserve(self, kind: CallKind, item: WorkItem) -> Reservation | None:
        each = self._prepared.catalog.eval(item.eval)
        then = () if item.judge else filter(None, self._prepared.followers(each).values())
        return self._budget.reserve(kind, then, item.estimate_usd)

    def _start_free(self) -> None:
        while (
            self._free
            and self._running["free"] < self._pool.capacity
            and self._bytes < _BYTES_IN_FLIGHT
        ):
            self._spawn("free", self._judge(self._free.popleft(), self._free, None))

    def _spawn(self, lane: str, work: Coroutine[None, None, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            self._running[lane] -= 1
            self._due = min(self._due, monotonic() + _COMMIT_EVERY_S[lane])
            if not task.cancelled() and (error := task.exception()):
                self._stop = self._stop or error
            self._wake.set()

        task = asyncio.create_task(work)
        task.add_done_callback(done)
        self._tasks.add(task)
        self._running[lane] += 1

    def _judge(
        self, item: WorkItem, queue: deque[WorkItem], reserved: Reservation | None
    ) -> Coroutine[None, None, None]:
        job = self._jobs.judge(item, queue)
        self._bytes += len(job.recording)

        async def work() -> None:
            outcome = await self._pool.judge(job)
            self._bytes -= len(job.recording)
            if reserved:
                self._budget.settle(reserved, outcome.cost_usd, outcome.state == "completed")
            if not outcome.stop or outcome.cost_usd != 0:
                self._commits.judged(item, job, outcome)
            if outcome.stop:
                raise StopRun(outcome.detail.error)

        return work()

    async def _record(self, item: WorkItem, reserved: Reservation) -> None:
        job, eval_run = self._jobs.candidate(item), self._commits.start(item)
        self._due = min(self._due, monotonic() + _COMMIT_EVERY_S["free"])
        self._wake.set()
        outcome = await self._pool.record(job)
        cost = outcome.fields["cost_usd"]
        self._prepared.host.wallet.spent += cost or 0
        self._budget.settle(reserved, cost, outcome.error is None)
        self._commits.recorded(item, eval_run, job, outcome)
        if outcome.stop:
            raise StopRun(outcome.error)

    def _commit(self) -> None:
        finished, progress = self._commits.commit(), self._progress
        self._due = float("inf")
        for each in finished:
            self._follow_up(each)
        costs = [each.record.cost_usd for each in finished]
        progress.spent = Cost.total(
            [progress.spent, Cost(None, sum(filter(None, costs)), costs.count(None))]
        )
        progress.done += len(finished)
        self._on_progress(progress)

    def _follow_up(self, finished: Finished) -> None:
        item, record, prepared = finished.item, finished.record, self._prepared
        judges = {} if item.judge else prepared.followers(prepared.catalog.eval(item.eval))
        if finished.error:
            error = mask_keys(finished.error, prepared.host.keys(self._jobs.key_variables))
            self._amend(item, "deferred" if record.state == "interrupted" else "failed", error)
            self._progress.failed += item.action == "failed"
            self._progress.total -= len(judges)
            if isinstance(record, EvalRun):
                item.eval_run = record.id
        elif isinstance(record, JudgeRun):
            if not record.scores:
                # For a judgment that followed a candidate, the candidate's item is the one listed.
                listed = item if id(item) in self._planned else self._recorded[record.eval_run]
                listed.ended = listed.ended or "unscored"
        else:
            item.ended = None if record.state == "completed" else record.state
            prepared.schedule.eval_runs[record.id], self._recorded[record.id] = record, item
            item.eval_run = record.id
            for judge in judges:
                self._enqueue(
                    WorkItem(
                        *item.slot, "judge", "newly recorded", judge, record.id, item.estimate_usd
                    )
                )

    def _amend(self, item: WorkItem, action: str, reason: str) -> None:
        item.action, item.reason = action, reason
        if id(item) not in self._planned:
            self._prepared.schedule.items.append(item)
