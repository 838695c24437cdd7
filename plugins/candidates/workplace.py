"""Where an agent that runs commands works: a box with the eval's files, limits and snapshots."""

import asyncio
import shlex
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

from openeval import (
    AgentInputs,
    Box,
    Candidate,
    CandidateJob,
    CandidateTask,
    InputError,
    Json,
    LimitReached,
)
from openeval.plugins.candidates.capture import capture
from openeval.plugins.candidates.gateway.server import Gateway
from openeval.plugins.candidates.starting_files import MAX_BYTES, StartingFiles, starting_files
from openeval.unstable import (
    Address,
    BoxSpec,
    FileEntry,
    Host,
    Isolation,
    Log,
    ModelRef,
    OverLimit,
    SandboxError,
    Sink,
    dumps,
    encode_snapshot,
    isolation_of,
    member,
    offload,
    preparing_programs,
    require_room,
    write_tree,
)

DEFAULT_OUTPUT_MIB = 64
MAX_NEW_BYTES = 256 << 20
STEP_TIMEOUT_S = 180
_LAST_WORDS_BYTES = 8000
_RAISE = "Raise it under [container]."


def isolation_for(job: CandidateJob) -> Isolation:
    def own(model: str) -> Mapping[str, Json]:
        provider, name, _ = ModelRef.parse(model)
        return job.settings.get("commands", {}).get(name, {}) if provider == "command" else {}

    isolation = isolation_of(job.settings, job.root, job.hidden, own(job.setup.model))
    usual = job.settings["candidate"]["sandbox"]
    sandboxes = {own(model).get("sandbox", usual) for model in job.settings.get("models", ())}
    return replace(isolation, others=tuple(sorted(sandboxes - {isolation.sandbox})))


def access_of(settings: Mapping[str, Json]) -> dict[str, Json]:
    """Return the programs, files and hosts that the settings open to a sandboxed agent."""
    table = settings["candidate"]
    network = table.get("network", {})
    lists = {name: table.get(name, ()) for name in ("programs", "readable")}
    lists |= {name: network.get(name, ()) for name in ("allow", "prepare")}
    return {name: sorted(set(listed)) for name, listed in lists.items()}


class Workplace:
    def __init__(self, task: CandidateTask, spec: BoxSpec, box: Box, isolates: bool) -> None:
        self._task, self._spec, self.box, self.isolates = task, spec, box, isolates
        self.gateway = Gateway(task)
        self.room = int(task.job.limits.get("max_output_mib", DEFAULT_OUTPUT_MIB) * (1 << 20))
        """The bytes of output that may still follow."""
        self._start = StartingFiles([])
        self._stored: list[FileEntry] = []

    async def connect(self) -> bool:
        """Give the box its way to the gateway, if it can have one."""
        if self.gateway.port is None:
            self.gateway.port = await self.box.listen(self.gateway.serve)
        return self.gateway.port is not None

    async def run(
        self,
        argv: Sequence[str],
        stdout: Sink,
        stderr: Sink,
        env: Mapping[str, str] = {},
        stdin: bytes = b"",
    ) -> int:
        """One of the candidate's commands. A limit or an outage stops it, and is raised."""
        env, ending = {**self.gateway.proxy_variables(), **env}, self.gateway.ending
        said = Log(_LAST_WORDS_BYTES)
        stdout, stderr = self._counted(stdout, said), self._counted(stderr, said)
        running = asyncio.ensure_future(self.box.run(argv, stdout, stderr, env=env, stdin=stdin))
        either: list[asyncio.Future[Any]] = [running, ending]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            running.cancel()
            await asyncio.gather(running, return_exceptions=True)
            if not self._task.is_abandoned:
                require_room(self.box, said.text)
        if ending.done():
            raise ending.result()
        try:
            return running.result()
        except OverLimit as passed:
            raise self._ending_at(passed) from None

    def check_peaks(self) -> None:
        """End the run if a process in the background passed a limit after the last command."""
        for limit, peak in member(self.box, Box, "peaks").items():
            if peak > (most := self._spec.limits[limit]):
                raise self._ending_at(OverLimit(limit, most))

    def _ending_at(self, passed: OverLimit) -> Exception:
        """Return the error that ends a run at a limit of its box.

        Until the model under test has answered, what the box used was not its doing.
        """
        task = self._task
        if task.job.model and not task.recorder.activity.requests["succeeded"]:
            return SandboxError(f"{passed} The model had not answered yet. {_RAISE}")
        return LimitReached(passed.state)

    def spend(self, size: int) -> None:
        self.room -= size
        if self.room < 0:
            raise LimitReached("output_limited")

    def _counted(self, sink: Sink, copy: Log) -> Sink:
        def write(data: bytes) -> None:
            sink(data[: max(self.room, 0)])
            copy.write(data)
            self.spend(len(data))

        return write

    async def set_up(self) -> None:
        task, preparation = self._task, self._task.job.environment.preparation
        network = task.job.settings["candidate"].get("network", {})
        files = self._start = await offload(self._restore)
        if steps := preparation.get("prepare"):
            await self._allow([*network.get("allow", ()), *network.get("prepare", ())])
            for step in steps:
                await self._prepare(step["argv"], step.get("cwd", ""))
            await self.stop()
        # What git made is not in the store yet, and any keys in it must be masked on the way.
        self._stored = [] if files.blobs else files.entries
        is_known = not (steps or files.blobs)
        initial = self._put(files.entries) if is_known else await offload(self._capture, MAX_BYTES)
        task.recorder.workspace["initial"] = initial
        await self.box.start()
        await self._allow(network.get("allow", ()))

    async def stop(self) -> None:
        await self.box.stop()
        await self.gateway.hang_up()

    async def wrap_up(self) -> None:
        await self.stop()
        if peaks := member(self.box, Box, "peaks"):
            self._task.recorder.origin["peaks"] = dict(peaks)
        self._task.recorder.workspace["final"] = await offload(self._capture, MAX_NEW_BYTES)

    async def _allow(self, hosts: Sequence[str]) -> None:
        # Without isolation the network is open, and a proxy would only be in the way.
        self.gateway.allowed = hosts if self.isolates else ()
        if self.gateway.allowed and not await self.connect():
            raise SandboxError("To reach the allowed hosts, the image needs `python3`.")

    async def _prepare(self, argv: list[str], cwd: str) -> None:
        said, env = Log(2000), self.gateway.proxy_variables()
        try:
            async with asyncio.timeout(STEP_TIMEOUT_S):
                code = await self.box.run(argv, said.write, said.write, cwd=cwd, env=env)
            ending = f"exited with code {code}" if code else None
        except TimeoutError:
            ending = f"took more than {STEP_TIMEOUT_S} s"
        except OverLimit as passed:
            raise SandboxError(
                f"The prepare step `{shlex.join(argv)}` did not finish. {passed} {_RAISE}"
            ) from None
        if ending:
            raise InputError(
                f"The prepare step `{shlex.join(argv)}` {ending}. It said: {said.text.strip()}\n"
                "A step sees the workspace's files, and the hosts listed as `prepare` under "
                "[candidate.network]."
            )

    def _restore(self) -> StartingFiles:
        job, host = self._task.job, self._task.host
        files = _shared_starting_files(job, host)
        self._spec.check_input(files.entries, "container")
        blobs, read = files.blobs, host.read_blob
        write_tree(
            files.entries, lambda at: blobs[at] if at in blobs else read(at), self.box.folder
        )
        return files

    def _capture(self, room: int) -> Address:
        buffer, gap = self._task.buffer, self._task.recorder.gap
        self._stored = capture(self.box.folder, buffer, self._stored, room, gap, self._start.has)
        return self._put(self._stored)

    def _put(self, entries: list[FileEntry]) -> Address:
        return self._task.buffer.put(encode_snapshot(entries))


def _shared_starting_files(job: CandidateJob, host: Host) -> StartingFiles:
    """Return a job's starting files.

    A repository is fetched or built once for all the runs of an operation.
    """
    key = ("starting files", dumps([job.environment.trees, job.environment.preparation]))
    with host.shared.setdefault((*key, "lock"), Lock()):
        if key not in host.shared:
            host.shared[key] = starting_files(job.environment, job.root, host.read_blob)
    files: StartingFiles = host.shared[key]
    return files


@asynccontextmanager
async def open_workplace(
    task: CandidateTask, programs: Sequence[str] = (), **files: Mapping[str, bytes]
) -> AsyncIterator[Workplace]:
    """Open a box with the eval's files.

    However the block ends, nothing is left running, and the final files are recorded.
    """
    job, isolation = task.job, isolation_for(task.job)
    async with AsyncExitStack() as stack:
        with task.untimed():
            sandbox = await offload(isolation.choose, task.host)
            spec = isolation.spec([*programs, *preparing_programs(job.environment)], **files)
            box = await stack.enter_async_context(sandbox.open(spec))
            place = Workplace(task, spec, box, sandbox.isolates)
            stack.push_async_callback(place.stop)
            task.recorder.origin |= {"sandbox": sandbox.name, **box.origin}
            await place.set_up()
        try:
            yield place
            place.check_peaks()
        finally:
            if not task.is_abandoned:
                with task.untimed():
                    await place.wrap_up()
                    await stack.aclose()
                # Whatever the agent did about it, it did not get the answer that it asked for.
                if place.gateway.outage and not place.gateway.ending.done():
                    raise place.gateway.outage


class SandboxedAgent(Candidate):
    """What the agents that run commands have in common."""

    def inputs(self, model: str, settings: Mapping[str, Json], root: Path) -> AgentInputs:
        return AgentInputs(access=access_of(settings))

    def check(self, job: CandidateJob, host: Host) -> None:
        isolation_for(job).choose(host)

    async def prepare(self, task: CandidateTask) -> None:
        async with open_workplace(task):
            pass
