"""The coordinator's side of a Dask cluster: it sends jobs out, and it alone appends."""

import asyncio
import logging
import pickle
import re
import warnings
from collections.abc import AsyncGenerator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from time import monotonic
from typing import Any, cast
from uuid import uuid4

from distributed import Client, KilledWorker

from openeval import CandidateJob, InputError, OpenEvalError, StopRun
from openeval.plugins.executors.dask import asking, blobs
from openeval.plugins.executors.dask import worker as remote
from openeval.plugins.executors.dask.accounts import Accounts
from openeval.plugins.executors.dask.chunks import LARGEST_CHUNK, Chunks
from openeval.unstable import (
    CandidateOutcome,
    Host,
    JudgeJob,
    JudgeOutcome,
    Pool,
    Requirements,
    current_account,
)

CONNECT_S = 10
NO_WORKERS_S = 60
_WATCH_S = 1
_DISTRIBUTION = "openeval-ledger"
_RESUME = "Finished results are kept; the same command resumes."


class DaskPool(Pool):
    """Sends jobs to a Dask cluster.

    Dask runs a dead worker's tasks again, and each job's outcome comes back exactly once.
    """

    capacity = LARGEST_CHUNK
    _client: Any

    def __init__(self, address: str, host: Host) -> None:
        parts = re.fullmatch(r"((?:[\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5}))/?", address)
        if parts is None or int(parts[2]) > 65535:
            raise InputError("Name the Dask scheduler like this: --executor dask://HOST:8786")
        self._address, self._host, self._operation = parts[1], host, uuid4().hex
        self._key_variables: list[str] = []
        self._chunks = Chunks(self._send)
        self._accounts = Accounts()
        self._tasks: set[Any] = set()
        self._watch: asyncio.Task[None] | None = None
        self._stop: StopRun | None = None

    async def connect(self) -> None:
        # With no scheme, the address follows Dask's own settings, which may ask for TLS.
        self._client = cast(Any, Client)(
            self._address, timeout=CONNECT_S, asynchronous=True, set_as_default=False
        )
        try:
            await self._client
        except OSError:
            raise InputError(
                f"No Dask scheduler answers at {self._address}. Start one with `dask scheduler`."
            ) from None
        answerers = {
            "blobs": partial(blobs.read_some, self._host.read_shared),
            "admit": self._accounts.admit,
            "charge": self._accounts.charge,
            "warn": self._accounts.warn,
        }
        serve = partial(asking.serve, self._client, self._operation, answerers)
        self._client.subscribe_topic(asking.TOPIC, serve)

    async def check(self, requirements: Requirements, host: Host) -> None:
        """Check the requirements on each worker, since they hold the keys and the sandboxes."""
        self._key_variables = requirements.key_variables
        try:
            await self._await_workers()
            await self._check_releases()
            answers = await self._client.run(
                remote.check, self._order(requirements), on_error="return"
            )
        except OSError:
            raise self._lost() from None
        for worker, answer in answers.items():
            # One that has just died fails no run.
            problem = pickle.loads(answer) if isinstance(answer, bytes) else answer
            if problem and not isinstance(problem, OSError):
                raise InputError(f"On the Dask worker {worker}: {problem}")
        self._watch = asyncio.create_task(self._watch_workers())

    def judge_chunk(
        self, jobs: Sequence[JudgeJob]
    ) -> AsyncGenerator[tuple[int, JudgeOutcome], None]:
        return self._chunks.judge(jobs)

    async def judge(self, job: JudgeJob) -> JudgeOutcome:
        # What is paid for travels alone, so that it is on disk as soon as it is done.
        outcome: JudgeOutcome = (await self._send([job]))[0]
        return outcome

    async def record(self, job: CandidateJob) -> CandidateOutcome:
        outcome: CandidateOutcome = await self._send(job)
        return outcome

    async def close(self) -> None:
        if self._watch:
            self._watch.cancel()
        await self._chunks.close()
        with suppress(OSError, RuntimeError):  # Workers also clean up by themselves.
            if self._client.status == "running":
                dismissal = self._client.run(remote.dismiss, self._operation, on_error="ignore")
                await asyncio.wait_for(dismissal, _WATCH_S)
        # Dask would log that it timed out on a lost scheduler, which we stop waiting for here.
        log = logging.getLogger("distributed.client")
        log.disabled, was = True, log.disabled
        try:
            await self._client.close()
        finally:
            log.disabled = was

    def _order(self, work: Requirements | CandidateJob | list[JudgeJob], key: str = "") -> bytes:
        return pickle.dumps(remote.Order(self._operation, work, self._key_variables, key))

    async def _send(self, work: CandidateJob | list[JudgeJob]) -> Any:
        if self._stop or self._client.status != "running":
            raise self._stop or self._lost()
        key = f"openeval-{uuid4().hex}"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            task = self._client.submit(remote.work, self._order(work, key), key=key)
        if account := current_account.get(None):
            self._accounts[key] = account
        self._tasks.add(task)
        try:
            result = pickle.loads(await task)
        except KilledWorker as error:
            raise StopRun(
                f"{error.allowed_failures + 1} Dask workers died while they held the same job. "
                f"Their logs may say why. {_RESUME}"
            ) from None
        except (CancelledError, OSError):
            raise self._stop or self._lost() from None
        except Exception as error:
            raise StopRun(f"The Dask cluster cannot run a job: {error!r}. {_RESUME}") from None
        finally:
            self._tasks.discard(task)
            self._accounts.pop(key, None)
            task.release()
        if isinstance(result, OpenEvalError):
            raise StopRun(f"On a Dask worker: {result}")
        return result

    async def _await_workers(self) -> None:
        """Each thread gets a chunk to work on and one to follow it."""
        deadline = monotonic() + NO_WORKERS_S
        while not (threads := sum((await self._client.nthreads()).values())):
            if monotonic() > deadline:
                raise StopRun(
                    f"The Dask scheduler at {self._address} has had no worker for {NO_WORKERS_S} "
                    f"seconds. Start one with `dask worker {self._address}`. {_RESUME}"
                )
            await asyncio.sleep(_WATCH_S / 5)
        self._chunks.lanes = 2 * threads
        self.capacity = (self._chunks.lanes + 1) * LARGEST_CHUNK

    async def _watch_workers(self) -> None:
        """Stop the run once no worker is left. Dask itself would wait for ever for a worker."""
        try:
            with suppress(OSError):  # Losing the scheduler cancels every task anyway.
                while self._client.status == "running":
                    await self._await_workers()
                    await asyncio.sleep(_WATCH_S)
        except StopRun as stop:
            self._stop = stop
            await self._client.cancel(list(self._tasks))

    async def _check_releases(self) -> None:
        ours = version(_DISTRIBUTION)
        theirs = await self._client.run(version, _DISTRIBUTION, on_error="return")
        for worker, release in theirs.items():
            if release != ours and not isinstance(release, OSError):
                has = release if isinstance(release, str) else "none"
                raise InputError(
                    f"The Dask worker {worker} needs {_DISTRIBUTION} {ours}, and has {has}."
                )

    def _lost(self) -> StopRun:
        return StopRun(f"The Dask scheduler at {self._address} has gone. {_RESUME}")
