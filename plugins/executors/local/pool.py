"""Runs jobs on this machine: model calls in the event loop, other people's code in workers."""

import asyncio
import os
from collections import deque
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from openeval import CandidateJob, Executor, InputError, Judge, judge_in_process, run_candidate
from openeval.plugins.executors.local.worker_handle import Answers, Assignment, WorkerHandle
from openeval.unstable import CandidateOutcome, Host, JudgeJob, JudgeOutcome, Pool, member

_TICK_S = 0.1
_QUEUED_AHEAD_S = 0.02
_WORTH_A_WORKER_S = 0.3
_DEEPEST_QUEUE = 128


class LocalExecutor(Executor):
    name = "local"
    is_default = True

    async def open(self, address: str, host: Host, concurrency: int) -> "LocalPool":
        if address:
            raise InputError("The executor 'local' takes no address. Write `--executor local`.")
        return LocalPool(host, concurrency)


class LocalPool(Pool):
    """A worker costs more to start than hundreds of quick judgments, so they start on demand."""

    capacity = 256

    def __init__(self, host: Host, concurrency: int) -> None:
        self._host, self._most = host, concurrency
        self._workers: list[WorkerHandle] = []
        self._waiting: deque[Assignment] = deque()
        self._tick: asyncio.TimerHandle | None = None

    async def record(self, job: CandidateJob) -> CandidateOutcome:
        return await run_candidate(job, self._host)

    async def judge(self, job: JudgeJob) -> JudgeOutcome:
        if self._runs_in_process(job):
            return await judge_in_process(job, self._host)
        meter, answers = self._host.meter(job.model) if job.model else None, Answers()
        self._waiting.append(Assignment(job, 0, answers, meter))
        self._feed()
        return (await answers.get())[1].metered(meter, job.timeout_s)

    async def judge_chunk(
        self, jobs: Sequence[JudgeJob]
    ) -> AsyncGenerator[tuple[int, JudgeOutcome], None]:
        if any(map(self._runs_in_process, jobs)):
            async with aclosing(super().judge_chunk(jobs)) as singly:
                async for each in singly:
                    yield each
            return
        answers = Answers()
        self._waiting += (Assignment(job, index, answers) for index, job in enumerate(jobs))
        self._feed()
        for _ in jobs:
            yield await answers.get()

    def _runs_in_process(self, job: JudgeJob) -> bool:
        return bool(member(self._host.registry.get("judges", job.spec.kind), Judge, "in_process"))

    def _feed(self) -> None:
        for worker in [each for each in self._workers if each.ended]:
            self._workers.remove(worker)
            self._waiting.extendleft(reversed(worker.assignments))
        if self._waiting and not self._workers:
            self._grow()
        for worker in self._workers:
            pace = worker.pace_s
            depth = min(1 + int(_QUEUED_AHEAD_S / pace), _DEEPEST_QUEUE) if pace else 1
            if len(worker.assignments) <= depth // 2:
                count = min(depth - len(worker.assignments), len(self._waiting))
                worker.assign([self._waiting.popleft() for _ in range(count)])
        if self._waiting and self._tick is None:
            self._tick = asyncio.get_running_loop().call_later(_TICK_S, self._grow_if_slow)

    def _grow_if_slow(self) -> None:
        self._tick = None
        if self._waiting and all(worker.ready for worker in self._workers):
            pace = max((worker.pace_s for worker in self._workers), default=0)
            # Quick jobs keep a core busy. Slow ones usually wait for something.
            most = self._most if pace > _TICK_S / 2 else min(self._most, os.cpu_count() or 1)
            if pace * len(self._waiting) > _WORTH_A_WORKER_S:
                running = len(self._workers)
                for _ in range(min(most - running, len(self._waiting), max(running, 1))):
                    self._grow()
        self._feed()

    def _grow(self) -> None:
        self._workers.append(WorkerHandle(self._host, self._feed))

    async def close(self) -> None:
        self._waiting.clear()
        if self._tick:
            self._tick.cancel()
        workers, self._workers = self._workers, []
        await asyncio.gather(*(worker.close() for worker in workers))
