"""What the built-in boxes share: a scratch folder, a shell, and the way to the host."""

import asyncio
import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from openeval.plugins.sandboxes.scratch import Scratch, write_file
from openeval.plugins.sandboxes.shell import Shell
from openeval.unstable import NOT_FOUND, BoxLimit, BoxSpec, Log, SandboxError, Serve, Sink, offload

_PATIENCE_S = 3
_RELAY_PORT = 61417


class ShellBox(ABC):
    workspace: str
    inputs: str
    home: str
    control: str
    """Where commands see the scratch's `control` folder, which they cannot write."""
    python = "python3"
    """What runs the relay."""

    def __init__(self, spec: BoxSpec) -> None:
        self.spec = spec
        self.origin: Mapping[str, str] = {}
        self.peaks: dict[BoxLimit, int] = {}
        self._shell: Shell | None = None
        self._server: asyncio.Server | None = None
        self._has_relay = False

    @abstractmethod
    def lay_out(self) -> None:
        """Set the paths above, and put in the scratch what `launch` needs. It runs in a thread."""

    @abstractmethod
    def launch(self) -> tuple[list[str], Mapping[str, str]]:
        """The argv that starts the shell, and its variables."""

    @abstractmethod
    async def clean_up(self, ended: bool) -> None:
        """Kill what cutting the lifeline did not. `ended` says whether the shell obeyed it."""

    async def before_start(self) -> None:
        """Make ready what each start needs anew."""
        return

    async def after_start(self, shell: Shell) -> None:
        """Take note of a shell that has started, and has run no command yet."""
        return

    async def after_command(self, shell: Shell) -> None:
        """Raise `SandboxError` if the command that just ended cannot stand."""
        return

    async def __aenter__(self) -> Self:
        self.scratch = Scratch()
        self.folder = self.scratch.workspace
        try:
            for name, data in self.spec.inputs.items():
                write_file(self.scratch.inputs / name, data)
            await offload(self.lay_out)
        except BaseException:
            self.scratch.remove()
            raise
        return self

    async def __aexit__(self, *error: object) -> None:
        try:
            await self.stop()
        finally:
            if self._server:
                self._server.close()
            await offload(self.scratch.remove)

    async def start(self) -> None:
        if self._shell and not self._shell.has_ended:
            return
        await self.stop()
        await self.before_start()
        # Podman leaves a file where it was started when a container runs out of memory.
        self._shell, said = await Shell.start(*self.launch(), self.scratch.path), Log(2000)
        if await self._shell.run("true", said.write, said.write):
            raise SandboxError(f"The sandbox did not start: {said.text.strip()}")
        await self.after_start(self._shell)
        if self._has_relay:
            await self._start_relay()

    async def run(
        self,
        argv: Sequence[str],
        stdout: Sink,
        stderr: Sink,
        *,
        cwd: str = "",
        env: Mapping[str, str] = {},
        stdin: bytes = b"",
    ) -> int:
        source = "/dev/null"
        if stdin:
            (self.scratch.control / "stdin").write_bytes(stdin)
            source = f"{self.control}/stdin"
        steps = [["cd", f"{self.workspace}/{cwd}"]]
        steps += [["export", f"{name}={value}"] for name, value in env.items()]
        command = " && ".join(map(shlex.join, [*steps, ["exec", *argv]]))
        if "\0" in command:
            raise SandboxError("A command cannot hold a NUL character.")
        try:
            await self.start()
            assert self._shell is not None
            shell = self._shell
            code = await shell.run(f"{command} <{shlex.quote(source)}", stdout, stderr)
            await self.after_command(shell)
            return code
        except BaseException:
            await self.stop()
            raise

    async def listen(self, serve: Serve) -> int | None:
        """Have `serve` answer a port in the box, and return that port.

        A box has no route to the host, so a relay inside carries a port to a Unix socket.
        """
        await self.start()
        with _short_name(self.scratch.control) as control:
            self._server = await asyncio.start_unix_server(serve, f"{control}/host")
        write_file(
            self.scratch.control / "relay", Path(__file__).with_name("relay.py").read_bytes()
        )
        self._has_relay = await self._start_relay()
        return _RELAY_PORT if self._has_relay else None

    async def _start_relay(self) -> bool:
        assert self._shell is not None
        relay = [f"{self.control}/relay", str(_RELAY_PORT), f"{self.control}/host"]
        command = shlex.join([self.python, "-I", "-S", *relay])
        said = Log(500)
        code = await self._shell.run(f"{command} </dev/null", said.write, said.write)
        if code:
            await self.after_command(self._shell)
        # Otherwise an agent would fail for want of its model, and be judged for it.
        if code not in (0, NOT_FOUND):
            raise SandboxError(f"The sandbox cannot reach the host's meter: {said.text.strip()}")
        return code == 0

    async def stop(self) -> None:
        if self._shell:
            ended = await self._shell.close(_PATIENCE_S)
            await self.clean_up(ended)
            self._shell = None


@contextmanager
def _short_name(folder: Path) -> Iterator[str]:
    """Yield a short path to a folder.

    A socket's path holds about 100 bytes, and a temporary folder's may be longer.
    """
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        alias = f"/proc/self/fd/{descriptor}"
        yield alias if os.path.isdir(alias) else str(folder)
    finally:
        os.close(descriptor)
