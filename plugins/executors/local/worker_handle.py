"""The pool's side of one worker process: it feeds it, answers it, times it and kills it."""

import asyncio
import os
import shutil
import signal
import sys
import tempfile
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple

from openeval import InputError, OpenEvalError, PluginError
from openeval.plugins._shared.processes import ending_of
from openeval.plugins.executors.local.frames import HEADER_BYTES, LOG_NAME, frame, read_log, unframe
from openeval.unstable import Host, JudgeJob, JudgeOutcome, Judging, Meter

_START = "import gc; gc.disable(); from openeval.plugins.executors.local.worker import main; main()"
_START_TIMEOUT_S = 120
_LONG_S = 0.3
_BUSY, _GATHER_S = 8, 0.004


Answers = asyncio.Queue[tuple[int, JudgeOutcome]]


class Assignment(NamedTuple):
    """A job, whose outcome goes to `answers` under its number."""

    job: JudgeJob
    number: int
    answers: Answers
    meter: Meter | None = None


class WorkerHandle(asyncio.SubprocessProtocol):
    """The worker takes its assignments in order, so the first is always the one that runs."""

    def __init__(self, host: Host, on_change: Callable[[], None]) -> None:
        self._host, self._on_change = host, on_change
        self.assignments: deque[Assignment] = deque()
        self.ready = self.ended = self._killed = self._died_alone = False
        self._recent_s: deque[float] = deque(maxlen=9)
        self._scratch = tempfile.mkdtemp(prefix="openeval-")
        self._unsent = [frame(list(filter(None, sys.path)), self._scratch, host.registry.installed)]
        self._process: asyncio.SubprocessTransport | None = None
        self._received = bytearray()
        self._gone = asyncio.Event()
        self._requests: set[asyncio.Task[None]] = set()
        self._since, self._timed_out = monotonic(), False
        self._deadline = asyncio.get_running_loop().call_later(_START_TIMEOUT_S, self._time_out)
        self._task = asyncio.create_task(self._serve())

    @property
    def pace_s(self) -> float:
        """How long its judgments usually take. One that has run for long counts at once."""
        running = monotonic() - self._since if self.assignments and self.ready else 0
        usual = sorted(self._recent_s)[(len(self._recent_s) - 1) // 2] if self._recent_s else 0
        return max(usual, running if running > _LONG_S else 0)

    def assign(self, assignments: list[Assignment]) -> None:
        if assignments:
            idle = not self.assignments
            self.assignments.extend(assignments)
            self._send("jobs", [each.job for each in assignments])
            if idle and self.ready:
                self._start_clock()

    async def close(self) -> None:
        self.assignments.clear()
        self._kill()
        await self._task
        self._cancel_requests()
        await asyncio.gather(*self._requests, return_exceptions=True)

    def _send(self, *message: object) -> None:
        if self._process:
            if not (jobs := self._pipe(0)).is_closing():
                jobs.write(frame(*message))
        else:
            self._unsent.append(frame(*message))

    def _pipe(self, descriptor: int) -> Any:
        assert self._process is not None
        return self._process.get_pipe_transport(descriptor)

    def _start_clock(self) -> None:
        self._deadline.cancel()
        self._since = monotonic()
        if self.assignments:
            seconds = self.assignments[0].job.timeout_s
            self._deadline = asyncio.get_running_loop().call_later(seconds, self._time_out)

    def _time_out(self) -> None:
        self._timed_out = True
        self._kill()

    def _kill(self) -> None:
        self._killed = True
        if self._process:
            with suppress(ProcessLookupError, PermissionError):
                if sys.platform == "win32":
                    self._process.kill()
                else:
                    os.killpg(self._process.get_pid(), signal.SIGKILL)

    async def _serve(self) -> None:
        log, ending = os.path.join(self._scratch, LOG_NAME), "could not start"
        try:
            with open(log, "ab") as errors:
                # In its own session, a worker does not get the terminal's Ctrl-C.
                process, _ = await asyncio.get_running_loop().subprocess_exec(
                    lambda: self,
                    *(sys.executable, "-P", "-c", _START),
                    stderr=errors,
                    start_new_session=True,
                )
            self._process = process
            self._pipe(0).write(b"".join(self._unsent))
            if self._killed:
                self._kill()
            await self._gone.wait()
            process.close()
            ending = ending_of(process.get_returncode() or 0)
        finally:
            self._end(ending, log)

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        received = self._received
        received += data
        before = self.ready, len(self.assignments)
        while not self._killed or self._died_alone:
            end = HEADER_BYTES + int.from_bytes(received[:HEADER_BYTES])
            if len(received) < end:
                break
            self._handle(*unframe(bytes(received[HEADER_BYTES:end])))
            del received[:end]
        if before != (self.ready, len(self.assignments)):
            self._start_clock()
            self._on_change()
        # Waking up for each of many quick answers costs more than the judgments themselves.
        if not received and len(self.assignments) > _BUSY and not self._killed:
            self._pipe(1).pause_reading()
            asyncio.get_running_loop().call_later(_GATHER_S, self._pipe(1).resume_reading)

    def process_exited(self) -> None:
        """Answers that it wrote before it died still count. Its children must not hold the pipe."""
        self._died_alone = not self._killed
        self._kill()

    def connection_lost(self, exc: Exception | None) -> None:
        self._gone.set()

    def _handle(self, kind: str, *details: Any) -> None:
        if kind == "outcome" and self.assignments:
            (outcome,) = details
            self._recent_s.append(max(outcome.elapsed_ms / 1000, 1e-4))
            self._resolve(outcome)
        elif kind == "ready":
            self.ready = True
        elif self.assignments:
            task = asyncio.create_task(self._answer(self.assignments[0], kind, *details))
            self._requests.add(task)
            task.add_done_callback(self._requests.discard)

    async def _answer(self, asker: Assignment, kind: str, number: int, *arguments: Any) -> None:
        answer: object
        try:
            if kind == "blob":
                answer = self._host.read_blob(*arguments)
            elif kind == "verify":
                from openeval.unstable import verify

                answer = await verify(arguments[0], asker.job, self._host)
            else:
                if asker.meter is None:
                    raise InputError("To use the judge model, set `uses_model = True`.")
                answer = await asker.meter.request(*arguments)
        except OpenEvalError as error:
            answer = error
        except Exception as error:
            answer = PluginError(f"The request failed: {error!r}")
        self._send("answer", number, answer)

    def _resolve(self, outcome: JudgeOutcome) -> None:
        _, number, answers, _ = self.assignments.popleft()
        answers.put_nowait((number, outcome))
        self._cancel_requests()

    def _cancel_requests(self) -> None:
        """Each only once, so that a verification can still stop its sandbox."""
        for request in self._requests:
            if not request.cancelling():
                request.cancel()

    def _end(self, ending: str, log: str) -> None:
        """Only the running judgment fails. The pool hands the others to a new worker."""
        self._deadline.cancel()
        if self.assignments:
            judging = Judging(self.assignments[0].job)
            crash = OpenEvalError(f"The judge's process {ending}. Its log may say why.")
            outcome = judging.time_out() if self._timed_out else judging.fail(crash)
            outcome.amend(log=read_log(log) if os.path.exists(log) else "")
            outcome.elapsed_ms = round(1000 * (monotonic() - self._since), 1)
            self._resolve(outcome)
        shutil.rmtree(self._scratch, ignore_errors=True)
        self.ended = True
        self._on_change()
