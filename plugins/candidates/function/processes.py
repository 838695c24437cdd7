"""Starts, lends and ends the processes that hold one function."""

import asyncio
import json
import os
import secrets
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from openeval import CandidateJob, Json, OpenEvalError, StopRun
from openeval.plugins._shared.processes import ending_of
from openeval.plugins.candidates.gateway.server import Gateway, gateway_url, meter_variables
from openeval.unstable import ReadBlob

_START = "from openeval.plugins.candidates.function.worker import main; main()"
_START_TIMEOUT_S, _WORTH_A_PROCESS_S = 600, 0.1


def search_path(root: Path) -> list[str]:
    """Return where a function's modules are looked for: the benchmark, `src`, then as usual."""
    return [str(root := root.resolve()), str(root / "src"), *map(os.path.abspath, sys.path)]


class Process:
    """One process, with a port of its own that leads to the gateway of the job that it has."""

    def __init__(self) -> None:
        self.secret = secrets.token_hex(12)
        self.gateway: Gateway | None = None
        self._child: asyncio.subprocess.Process | None = None
        self._server: asyncio.Server | None = None

    async def start(self, job: CandidateJob, env: Mapping[str, str], is_metered: bool) -> None:
        """Import the function, or raise `StopRun`."""
        port, target, replaced = None, job.setup.options["target"], {}
        if is_metered:
            self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
            port = self._server.sockets[0].getsockname()[1]
            replaced = {name: env[name] for name in meter_variables("") if name in env}
            env = {**env, **meter_variables(gateway_url(port, self.secret)), **_direct(env)}
        self._child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", _START),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            cwd=job.root,
            env=env,
            start_new_session=True,
        )
        order = {"path": search_path(Path(job.root)), "target": target, "port": port}
        order |= {"modules": job.setup.modules, "replaced": replaced}
        try:
            problem = (await asyncio.wait_for(self.ask(order), _START_TIMEOUT_S)).get("error")
        except (OpenEvalError, TimeoutError) as error:
            problem = str(error) or f"Its import took over {_START_TIMEOUT_S} s."
        if problem:
            raise StopRun(f"{job.setup.model} cannot load '{target}'. {problem}")

    async def ask(self, order: Json) -> Json:
        """Send an order, and return the answer."""
        child = self._child
        assert child and child.stdin and child.stdout
        child.stdin.write(json.dumps(order).encode() + b"\n")
        try:
            size = int.from_bytes(await child.stdout.readexactly(8))
            return json.loads(await child.stdout.readexactly(size))
        except asyncio.IncompleteReadError:
            code = await child.wait()
            raise OpenEvalError(f"The function's process {ending_of(code)}.") from None

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self.gateway:
            await self.gateway.serve(reader, writer)
        else:
            writer.close()

    async def close(self) -> None:
        """End it, with all that it has started."""
        if self._server:
            self._server.close()
        if (child := self._child) and child.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                child.kill() if sys.platform == "win32" else os.killpg(child.pid, signal.SIGKILL)
        if child:
            await child.communicate()


class Processes:
    """The pool of one function's processes.

    A start can cost more than thousands of calls, so another is made only for slow ones.
    """

    def __init__(self, env: Mapping[str, str], is_metered: bool) -> None:
        self._env, self._is_metered = env, is_metered
        self._all: set[Process] = set()
        self._idle = asyncio.Queue[Process]()
        self._has_started = False

    async def take(self, job: CandidateJob, read_blob: ReadBlob) -> Process:
        """Return a process, which the caller gives back or ends."""
        while self._all:
            try:
                async with asyncio.timeout(_WORTH_A_PROCESS_S):
                    return await self._idle.get()
            except TimeoutError:
                if self._has_started:
                    break
        _require_planned_sources(job, read_blob)
        self._all.add(process := Process())
        try:
            await process.start(job, self._env, self._is_metered)
        except BaseException:
            await self.end(process)
            raise
        self._has_started = True
        return process

    def give_back(self, process: Process) -> None:
        """Keep a process for the next job."""
        self._idle.put_nowait(process)

    async def end(self, process: Process) -> None:
        """End a process that may still be at work."""
        self._all.discard(process)
        await process.close()

    async def close(self) -> None:
        """End them all."""
        await asyncio.gather(*map(self.end, list(self._all)))


def _direct(env: Mapping[str, str]) -> dict[str, str]:
    listed = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
    return dict.fromkeys(["no_proxy", "NO_PROXY"], listed)


def _require_planned_sources(job: CandidateJob, read_blob: ReadBlob) -> None:
    """Raise `StopRun` unless an import would load the code that the fingerprint names."""
    for name, address in job.setup.sources.items():
        path = Path(job.root, name)
        if not path.is_file() or path.read_bytes() != read_blob(address):
            raise StopRun(f"{name} was edited while {job.setup.model} ran. Run again.")
