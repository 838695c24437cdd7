"""Runs jobs on this machine: model calls in the event loop, other people's code in workers."""

import asyncio
import os
from collections import deque

from openeval.core.api import (
    CandidateJob,
    CandidateOutcome,
    Host,
    JudgeJob,
    JudgeOutcome,
    judge_in_process,
    run_candidate,
)
from openeval.plugins.executors.local.worker_handle import Assignment, WorkerHandle

_TICK_S = 0.1
_QUEUED_AHEAD_S = 0.02
_WORTH_A_WORKER_S = 0.3
_DEEPEST_QUEUE = 128


class LocalExecutor:
    name = "local"

    async def open(self, address: str, host: Host, concurrency: int) -> "LocalPool":
        return LocalPool(host, concurrency)


class LocalPool:
    """A worker costs more to start than hundreds of quick judgments, so they start on demand."""

    capacity = 256

    def __init__(self, host: Host, concurrency: int) -> None:
        self._host, self._most = host, concurrency
        self._workers: list[WorkerHandle] = []
        self._waiting: deque[Assignment] = deque()
        self._tick: asyncio.TimerHandle | None = None
        self._feeding = False

    async def record(self, job: CandidateJob) -> CandidateOutcome:
        return await run_candidate(job, self._host)

    async def judge(self, job: JudgeJob) -> JudgeOutcome:
        if getattr(self._host.registry.get("judges", job.spec.kind), "in_process", False):
            return await judge_in_process(job, self._host)
        meter = self._host.meter(job.model) if job.model else None
        assignment = Assignment(job, meter, asyncio.get_running_loop().create_future())
        self._waiting.append(assignment)
        self._feed_soon()
        return (await assignment.outcome).metered(meter)

    def _feed_soon(self) -> None:
        """Once for each turn of the loop, so that jobs travel in chunks."""
        if not self._feeding:
            self._feeding = True
            asyncio.get_running_loop().call_soon(self._feed)

    def _feed(self) -> None:
        self._feeding = False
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
        self._workers.append(WorkerHandle(self._host, self._feed_soon))

    async def close(self) -> None:
        self._waiting.clear()
        if self._tick:
            self._tick.cancel()
        workers, self._workers = self._workers, []
        await asyncio.gather(*(worker.close() for worker in workers))
