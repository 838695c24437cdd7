"""A persistent process that runs judges one at a time. It never opens the store."""

import gc
import itertools
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Awaitable, Sequence
from functools import cache, partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

from openeval import OpenEvalError, Registry, Reply, ToolSpec, Turn
from openeval.plugins.executors.local.frames import HEADER_BYTES, LOG_NAME, frame, read_log, unframe
from openeval.unstable import JudgeJob, JudgeOutcome, Judging, users_traceback

if TYPE_CHECKING:
    from openeval.plugins.executors.local.model_address import ModelAddress

_GRACE_S = 10


class Parent:
    """Blobs, verifications and the metered model, all served by the pool."""

    def __init__(self) -> None:
        # A judge may read stdin or write to stdout, so the pipes move to private descriptors.
        self._incoming, self._outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self.jobs: SimpleQueue[JudgeJob] = SimpleQueue()
        self._answers: dict[int, SimpleQueue[Any]] = {}
        self._numbers, self._sending = itertools.count(), threading.Lock()
        self.path, self.scratch, plugins = self._receive()
        self.registry = Registry(plugins)
        self.address: ModelAddress | None = None
        threading.Thread(target=self._listen, daemon=True).start()

    def _receive(self) -> Any:
        size = int.from_bytes(self._incoming.read(HEADER_BYTES))
        return unframe(self._incoming.read(size))

    def _listen(self) -> None:
        try:
            while True:
                kind, *details = self._receive()
                if kind == "jobs":
                    for job in details[0]:
                        self.jobs.put(job)
                else:
                    self._answers.pop(details[0]).put(details[1])
        finally:  # The pool has died, so nobody else will clean up.
            import shutil

            shutil.rmtree(self.scratch, ignore_errors=True)
            if sys.platform != "win32":
                os.killpg(0, signal.SIGKILL)
            os._exit(1)

    def send(self, *message: object) -> None:
        data = frame(*message)
        with self._sending:
            self._outgoing.write(data)
            self._outgoing.flush()

    def _ask(self, kind: str, *arguments: object) -> Any:
        number = next(self._numbers)
        answers = self._answers[number] = SimpleQueue()
        self.send(kind, number, *arguments)
        if isinstance(answer := answers.get(), OpenEvalError):
            raise answer
        return answer

    def blob(self, address: str) -> bytes:
        data: bytes = self._ask("blob", address)
        return data

    def verify(self, request: object) -> Any:
        return self._ask("verify", request)

    def serve_model(self) -> str:
        if self.address is None:
            from openeval.plugins.executors.local.model_address import ModelAddress

            self.address = ModelAddress(partial(self._ask, "model"))
        return self.address.url

    async def request(
        self, turns: Sequence[Turn], tools: Sequence[ToolSpec] = (), must_call: bool = False
    ) -> Reply:
        import asyncio

        reply: Reply = await asyncio.to_thread(
            self._ask, "model", list(turns), list(tools), must_call
        )
        return reply


def main() -> None:
    gc.freeze()
    gc.set_threshold(50_000)
    gc.enable()  # It was off for the imports.
    parent = Parent()
    sys.path[:], sys.dont_write_bytecode, tempfile.tempdir = parent.path, True, parent.scratch
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    home, log = os.getcwd(), os.path.join(parent.scratch, LOG_NAME)
    parent.send("ready")
    while True:
        job = parent.jobs.get()
        os.chdir(home)
        outcome = _judge(job, parent)
        for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
            stream.flush()
        if os.fstat(2).st_size:
            outcome.amend(log=read_log(log))
            os.ftruncate(2, 0)
        parent.send("outcome", outcome)


def _judge(job: JudgeJob, parent: Parent) -> JudgeOutcome:
    judging = Judging(job)
    # The pool keeps the deadline. This one ends a judge that holds the GIL after the pool died.
    _alarm(int(job.timeout_s) + _GRACE_S)
    try:
        judge = parent.registry.get("judges", job.spec.kind)
        model = parent if job.model else None
        if parent.address:
            parent.address.failures.clear()
        result = judging.start(judge, parent.blob, model, parent.verify, parent.serve_model)
        if isinstance(result, Awaitable):
            result = _event_loop().run_until_complete(result)
        if parent.address and (failures := list(parent.address.failures.values())):
            raise failures[0]
        return judging.finish(result)
    except BaseException as error:
        if not isinstance(error, OpenEvalError):
            _print_traceback(error)
        return judging.fail(error)
    finally:
        _alarm(0)


def _print_traceback(error: BaseException) -> None:
    """From the first frame that is not ours."""
    import traceback

    trace = users_traceback(error)
    traceback.print_exception(type(error), error, trace or error.__traceback__, file=sys.__stderr__)


def _alarm(seconds: int) -> None:
    if sys.platform != "win32":
        signal.alarm(min(seconds, 2**31 - 1))


@cache
def _event_loop() -> Any:
    import asyncio

    return asyncio.new_event_loop()
