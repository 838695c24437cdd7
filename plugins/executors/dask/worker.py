"""What runs inside a Dask worker: a local pool for each operation, kept between its tasks."""

import asyncio
import pickle
import threading
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import dataclass
from time import monotonic
from typing import Any

from distributed import Reschedule, get_worker

from openeval import CandidateJob, OpenEvalError, PluginError, Registry
from openeval.plugins.executors.dask.accounts import RemoteAccount
from openeval.plugins.executors.dask.agent_sources import AgentSources
from openeval.plugins.executors.dask.blobs import RemoteBlobs
from openeval.plugins.executors.local.pool import LocalPool
from openeval.unstable import (
    CandidateOutcome,
    Host,
    JudgeJob,
    JudgeOutcome,
    Requirements,
    current_account,
    mask_keys,
)

_POLL_S = 0.2
_LINGER_S = 30


@dataclass(frozen=True)
class Order:
    """The work of one Dask task.

    It travels as bytes, which Dask need not look into. It names keys, and never holds one.
    """

    operation: str
    work: Requirements | CandidateJob | list[JudgeJob]
    key_variables: list[str]
    key: str
    """Names the account that its requests are paid from."""


_pools: dict[str, "RemotePool"] = {}
_lock = threading.Lock()


def work(order: bytes) -> bytes:
    """A Dask task. Dask cannot stop a thread, so this one watches for its own cancellation."""
    worker: Any = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return _carry_out(
        order, worker, lambda: task.state != "cancelled" and "clos" not in worker.status.name
    )


async def check(order: bytes, dask_worker: Any) -> bytes:
    """Runs on every worker at once, however busy its threads are."""
    return await asyncio.to_thread(_carry_out, order, dask_worker, lambda: True)


def dismiss(operation: str) -> None:
    if pool := _pools.get(operation):
        pool.linger_s = 0


def _carry_out(encoded: bytes, worker: Any, wanted: Callable[[], bool]) -> bytes:
    order: Order = pickle.loads(encoded)
    with _lock:
        if order.operation not in _pools:
            _pools[order.operation] = RemotePool(worker, order.operation)
        pool = _pools[order.operation]
        pool.orders += 1
    try:
        result = asyncio.run_coroutine_threadsafe(pool.carry_out(order), pool.loop)
        while not wait([result], _POLL_S).done:
            if not wanted():
                result.cancel()
                dismiss(order.operation)
                raise Reschedule
        return pickle.dumps(result.result())
    finally:
        with _lock:
            pool.orders -= 1
            pool.last_used = monotonic()


class RemotePool:
    """One operation's local pool inside a Dask worker.

    It has an event loop of its own, because reading a blob blocks, and Dask's must not.
    """

    def __init__(self, worker: Any, operation: str) -> None:
        self._worker, self._operation = worker, operation
        self.orders, self.last_used, self.linger_s = 0, monotonic(), _LINGER_S
        self._blobs = RemoteBlobs(worker, operation, lambda: self.orders > 0)
        self._host = Host(Registry.discover(), self._blobs.read)
        self._pool = LocalPool(self._host, worker.state.nthreads)
        self._sources = AgentSources(self._blobs.read)
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self._run, name="openeval", daemon=True).start()

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(self._until_idle())
            runner.run(self._pool.close())
            runner.run(self._host.close())
        self._sources.close()

    async def _until_idle(self) -> None:
        """A coordinator that was killed dismisses nobody."""
        while True:
            await asyncio.sleep(_POLL_S)
            with _lock:
                if not self.orders and monotonic() - self.last_used >= self.linger_s:
                    del _pools[self._operation]
                    return

    async def carry_out(self, order: Order) -> object:
        """The outcome, or the error that stops the run. This machine's keys are masked in both."""
        self._host.key_variables = order.key_variables
        keys = self._host.keys(order.key_variables)
        current_account.set(RemoteAccount(self._worker, self._operation, order.key))
        try:
            if isinstance(order.work, Requirements):
                order.work.check(self._host)
                return None
            if isinstance(order.work, CandidateJob):
                return await self._record(order.work)
            return await asyncio.gather(*(self._judge(job, keys) for job in order.work))
        except Exception as error:
            known = isinstance(error, OpenEvalError)
            return OpenEvalError(mask_keys(str(error) if known else repr(error), keys))

    async def _judge(self, job: JudgeJob, keys: tuple[str, ...]) -> JudgeOutcome:
        judge, version = self._host.registry.get("judges", job.spec.kind), job.spec.version
        if version is not None and str(judge.version) != version:
            raise PluginError(
                f"The judge '{job.spec.kind}' has version {judge.version}, and the coordinator's "
                f"has {version}. Install the same on both."
            )
        self._blobs.expect(job.spec.files.values())
        outcome = await self._pool.judge(job)
        outcome.mask(keys)
        return outcome

    async def _record(self, job: CandidateJob) -> CandidateOutcome:
        if job.model:  # A worker that joined late was not checked.
            self._host.connect(job.model)
        self._blobs.expect(job.setup.sources.values())
        return await self._pool.record(self._sources.provide(job))
