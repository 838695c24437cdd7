"""Keeps a pool busy within concurrency and budget, and commits what comes back."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import Coroutine
from contextlib import aclosing
from itertools import islice
from time import monotonic
from typing import Literal, TypeVar

from openeval.core.errors import PluginError, StopRun
from openeval.core.events.payloads import EvalRun
from openeval.core.extensions.members import member
from openeval.core.judging.run import JudgeJob, JudgeOutcome
from openeval.core.models.wallet import Tab, Wallet, current_account
from openeval.core.planning.budget import Budget, Reservation
from openeval.core.planning.plan import Schedule
from openeval.core.planning.planner import PART_SLOTS
from openeval.core.planning.steps import CallKind
from openeval.core.running.candidate import CandidateOutcome
from openeval.core.running.executor import Pool
from openeval.store.work.batch_rounds import BatchRounds
from openeval.store.work.commits import Commits
from openeval.store.work.jobs import Jobs
from openeval.store.work.pacing import Pacing
from openeval.store.work.preview_sample import PreviewSample
from openeval.store.work.tracker import Task, Tracker

Outcome = TypeVar("Outcome")
Lane = Literal["paid", "free", "batched"]

# A commit rewrites a page of each index for nearly every result, so free ones wait for many.
_RESULTS_WAIT_S = {"paid": 0.05, "free": 1.0}
_NOTES_WAIT_S = 0.25
_CANCELLED = "A plugin cancelled its job. Finished results are kept; the same command resumes."
_CHUNK, _BYTES_IN_FLIGHT = 128, 64 << 20


class Dispatcher:
    """Takes steps from a schedule as there is room for them.

    A step that may cost money goes out alone. Code judgments go out in chunks.
    """

    def __init__(
        self,
        schedule: Schedule,
        jobs: Jobs,
        pool: Pool,
        wallet: Wallet,
        commits: Commits,
        tracker: Tracker,
        concurrency: int,
        rounds: BatchRounds | None = None,
        feed: PreviewSample | None = None,
    ) -> None:
        self._jobs, self._pool, self._commits, self._tracker = jobs, pool, commits, tracker
        self._concurrency, self._capacity = concurrency, max(pool.capacity, 1)
        self._wallet, self._budget = wallet, Budget(wallet, schedule.usual_usd)
        self._pacing, self._rounds, self._feed = Pacing(concurrency), rounds, feed
        self._tabs: set[Tab] = set()
        wallet.on_change = lambda: self._commit_within(_NOTES_WAIT_S)
        self._unread = (Task(*each) for each in enumerate(schedule.steps) if each[1].item.is_due)
        self._free = deque[Task]()
        self._paid = defaultdict[CallKind, deque[Task]](deque)
        self._active: set[asyncio.Task[None]] = set()
        self._running, self._bytes = Counter[Lane](), 0
        self._wake, self._commit_at = asyncio.Event(), float("inf")
        self._stop: BaseException | None = None
        self._is_ending = False
        self._lost_lock: StopRun | None = None

    async def run(self) -> None:
        """Work until every step is done or deferred, or until a job stops the run."""
        self._tracker.count([], self._commits.spending.beside)
        try:
            while self._stop is None:
                self._read_steps()
                if self._holds_lock():
                    self._start_paid()
                    self._start_free()
                    self._start_batched()
                if monotonic() >= self._commit_at or (not self._active and self._commits):
                    self._commit()
                elif self._active:
                    await self._wait()
                elif self._lost_lock or not (await self._next_round() or self._defer_paid()):
                    break
        finally:
            self._is_ending = True
            for each in self._active:
                each.cancel()
            for tab in self._tabs:
                tab.close()
            self._commits.spending.stop()
            # Before any waiting, so that a second Ctrl-C cannot lose what has finished.
            self._commit()
            await asyncio.gather(*self._active, return_exceptions=True)
            self._wallet.on_change = lambda: None  # In a cycle, all of this would stay in memory.
        if stop := self._stop or self._lost_lock:
            raise stop

    def _holds_lock(self) -> bool:
        """Without the lock no job starts. Those in flight are paid for, so they finish."""
        try:
            self._wallet.guard()
        except StopRun as lost:
            self._lost_lock = lost
        return self._lost_lock is None

    async def _wait(self) -> None:
        seconds = min(max(self._commit_at - monotonic(), 0), 1)
        alarm = asyncio.get_running_loop().call_later(seconds, self._wake.set)
        await asyncio.sleep(0)  # The jobs take a step even if there is already more to start.
        await self._wake.wait()
        self._wake.clear()
        alarm.cancel()

    def _read_steps(self) -> None:
        ready = len(self._free) + sum(map(len, self._paid.values()))
        if self._feed:
            self._enqueue(self._feed.take())
            self._tracker.progress.total = self._feed.released
        elif ready + (self._rounds.ready if self._rounds else 0) < PART_SLOTS + self._capacity:
            self._enqueue(list(islice(self._unread, PART_SLOTS)))

    def _enqueue(self, tasks: list[Task]) -> None:
        free = []
        for task in tasks:
            if not (calls := task.step.calls):
                free.append(task)
            elif not (self._rounds and self._rounds.take(task)):
                self._paid[calls[0]].append(task)
        # One eval's results then commit together, and its tallies change once and not each time.
        self._free += sorted(free, key=lambda task: (task.step.item.eval, task.step.item.model))

    def _defer_paid(self) -> bool:
        """With nothing running, what has not started is over the budget. Was there any?"""
        left = [task for queue in self._paid.values() for task in queue]
        for task in left:
            reason = f"{task.step.item.reason}; {self._budget.refusal()}"
            self._tracker.leave(task, "deferred", reason)
        self._paid.clear()
        self._wallet.was_reached |= bool(left)
        return bool(left)

    def _start_paid(self) -> None:
        """Start one paid job, if there is room. Judges go first.

        Models take turns, so that a budget runs out evenly among them.
        """
        if self._running["paid"] >= self._concurrency:
            return
        for kind in sorted(self._paid, key=lambda kind: kind.role != "judge"):
            queue = self._paid[kind]
            step = queue[0].step if queue and self._pacing.has_room(kind) else None
            if step and (room := self._budget.reserve(step.calls, step.item.estimate_usd)):
                self._paid[kind] = self._paid.pop(kind)
                if step.item.judge:
                    self._pacing.start(kind)
                    self._spawn("paid", 1, self._judge(*self._jobs.judge(queue), room))
                else:
                    self._spawn("paid", 1, self._record(queue.popleft(), room))
                # The next starts a turn later. Jobs in step would each wait for all the others.
                self._wake.set()
                return

    def _start_free(self) -> None:
        size = min(_CHUNK, (self._capacity + 1) // 2)
        while (
            self._free
            and self._running["free"] + size <= self._capacity
            and self._bytes < _BYTES_IN_FLIGHT
        ):
            chunk = self._jobs.chunk(self._free, size)
            self._bytes += sum(len(job.recording) for _, job in chunk)
            self._spawn("free", len(chunk), self._judge_chunk(chunk))

    def _start_batched(self) -> None:
        if self._rounds and self._rounds.ready and not self._running["batched"]:
            self._spawn("batched", 1, self._replay(self._rounds))

    async def _replay(self, rounds: BatchRounds) -> None:
        for task in await rounds.replay():
            self._paid[task.step.calls[0]].append(task)
        self._running["batched"] -= 1
        self._commit_within(_NOTES_WAIT_S)

    async def _next_round(self) -> bool:
        """With nothing else to do, send and await batches, which frees budget. Is there more?"""
        if self._rounds is None:
            return False
        has_more = await self._rounds.advance()
        self._tracker.count([], self._commits.spending.beside)
        return has_more

    def _spawn(self, lane: Lane, jobs: int, work: Coroutine[None, None, None]) -> None:
        def done(ended: asyncio.Task[None]) -> None:
            self._active.discard(ended)
            if not self._is_ending:
                error = PluginError(_CANCELLED) if ended.cancelled() else ended.exception()
                self._stop = self._stop or error
            self._wake.set()

        self._active.add(started := asyncio.create_task(work))
        started.add_done_callback(done)
        self._running[lane] += jobs

    def _commit_within(self, seconds: float) -> None:
        seconds = 0 if self._commits.is_full else seconds
        self._commit_at = min(self._commit_at, monotonic() + seconds)
        self._wake.set()

    async def _judge_chunk(self, chunk: list[tuple[Task, JudgeJob]]) -> None:
        outcomes = member(self._pool, Pool, "judge_chunk")([job for _, job in chunk])
        async with aclosing(outcomes):
            async for index, outcome in outcomes:
                task, job = chunk[index]
                self._bytes -= len(job.recording)
                self._judged("free", task, job, _checked(outcome, JudgeOutcome))

    async def _judge(self, task: Task, job: JudgeJob, room: Reservation) -> None:
        tab = self._open_tab(room)
        outcome = _checked(await self._pool.judge(job), JudgeOutcome)
        self._close_tab(tab, outcome.cost_usd)
        self._pacing.finish(room.kind, job, outcome)
        self._budget.settle(room, outcome.cost_usd, outcome.state == "completed")
        is_free = not (room.usd or outcome.cost_usd)
        if is_free and self._pacing.sends_again(room.kind, task.key, outcome):
            self._running["paid"] -= 1
            self._paid[room.kind].append(task)
        else:
            self._judged("paid", task, job, outcome)

    def _judged(self, lane: Lane, task: Task, job: JudgeJob, outcome: JudgeOutcome) -> None:
        self._running[lane] -= 1
        if not outcome.stop or outcome.cost_usd != 0:
            self._commits.judged(task, job, outcome)
            self._commit_within(_RESULTS_WAIT_S[lane])
        if outcome.stop:
            self._halt(outcome.error)

    async def _record(self, task: Task, room: Reservation) -> None:
        job, eval_run = self._jobs.candidate(task.step), self._commits.start(task)
        self._commit_within(_NOTES_WAIT_S)
        tab = self._open_tab(room)
        outcome = _checked(await self._pool.record(job), CandidateOutcome)
        self._running["paid"] -= 1
        cost = outcome.fields["cost_usd"]
        self._close_tab(tab, cost)
        self._budget.settle(room, 0 if outcome.is_offline else cost, outcome.error is None)
        # A worker on another machine has masked only the secrets that it knows.
        self._commits.recorded(task, eval_run, job, outcome.masked(self._jobs.candidate_keys))
        self._commit_within(_RESULTS_WAIT_S["paid"])
        if outcome.stop:
            self._halt(outcome.error)

    def _open_tab(self, room: Reservation) -> Tab:
        """Make the account that the calling task's job pays from."""
        self._tabs.add(tab := Tab(self._wallet, room.kind.payer))
        current_account.set(tab)
        return tab

    def _close_tab(self, tab: Tab, recorded_usd: float | None) -> None:
        self._tabs.remove(tab)
        tab.close(recorded_usd)

    def _halt(self, reason: str | None) -> None:
        """The loop must know at once, or it could start a job before this task's end is seen."""
        if self._holds_lock():  # Else none starts anyway, and replies in flight are worth keeping.
            self._stop = self._stop or StopRun(reason)
            raise self._stop

    def _commit(self) -> None:
        self._commit_at = float("inf")
        if not self._commits:
            return
        finished = self._commits.commit()
        if self._feed:
            self._feed.note(finished)
        self._enqueue(
            [
                Task(task.number, step, follows=True)
                for task, record, error in finished
                if isinstance(record, EvalRun) and not error
                for step in task.step.judging(record)
            ]
        )
        self._tracker.count(finished, self._commits.spending.beside)


def _checked(outcome: Outcome, kind: type[Outcome]) -> Outcome:
    if not isinstance(outcome, kind):
        raise PluginError(f"The executor gave {type(outcome).__name__} for a {kind.__name__}.")
    return outcome
