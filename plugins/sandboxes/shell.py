"""The one process that a box starts: a POSIX shell, which takes its commands on stdin.

That pipe is also the box's lifeline. When it closes, on purpose or because the runner was killed,
everything inside is killed.
"""

import asyncio
import os
import secrets
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from openeval.unstable import Sink

_KILLED = 137


def lifeline(victims: str, first: str = ":") -> list[str]:
    """The shell's argv. `victims` is `-1` in a PID namespace, else `0`, its process group.

    It runs the script `first` before any command. The traps let it outlast a command that signals
    its whole group, as `trap 'kill 0' EXIT` does.
    """
    kill, signals = f"kill -s KILL -- {victims} 2>/dev/null", "HUP INT TERM"
    feed = f"{{ trap '' {signals}; echo 'trap : {signals}'; cat; {kill}; }}"
    return ["sh", "-c", f"{first}; trap : {signals}; {feed} | {{ trap : {signals}; sh; {kill}; }}"]


class Shell(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self._mark = b"\x01" + secrets.token_hex(8).encode()
        self._sinks: dict[int, Sink] = {}
        self._held = {1: b"", 2: b""}
        self._result: asyncio.Future[int] | None = None
        self._ended = asyncio.Event()

    @classmethod
    async def start(
        cls, argv: Sequence[str], env: Mapping[str, str], cwd: Path | None = None
    ) -> "Shell":
        # In its own session, it does not get the terminal's Ctrl-C.
        loop = asyncio.get_running_loop()
        return (await loop.subprocess_exec(cls, *argv, env=env, cwd=cwd, start_new_session=True))[1]

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    async def run(self, command: str, stdout: Sink, stderr: Sink) -> int:
        """Run a command, and return its exit code.

        Its output ends where the mark and the exit code appear, on both streams.
        """
        if self.has_ended:
            return _KILLED
        mark = f"printf '\\001{self._mark[1:].decode()}%03d' $code"
        line = f"({command}); code=$?; {mark}; {mark} >&2\n"
        self._sinks = {1: stdout, 2: stderr}
        self._result = asyncio.get_running_loop().create_future()
        self._stdin.write(line.encode("utf-8", "surrogateescape"))
        try:
            return await self._result
        finally:
            self._sinks = {}

    def cut(self) -> None:
        """Cut the lifeline."""
        if not self._stdin.is_closing():
            self._stdin.abort()

    async def close(self, patience_s: float) -> bool:
        """Cut the lifeline, and wait for the end. Returns whether that was enough."""
        self.cut()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._ended.wait(), patience_s)
        if not (ended := self.has_ended) and sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.get_pid(), signal.SIGKILL)
                await self._ended.wait()
        self._process.close()
        return ended

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        stdin = transport.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        self._process, self._stdin = transport, stdin

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd not in self._sinks or self._result is None or self._result.done():
            return  # Background processes may write while no command runs.
        output, mark, rest = (self._held[fd] + data).partition(self._mark)
        sink, self._held[fd] = self._sinks[fd], b""
        if len(rest) >= 3:
            del self._sinks[fd]
        elif mark:
            self._held[fd] = mark + rest
        elif (start := output.rfind(self._mark[:1], -len(self._mark))) >= 0:
            output, self._held[fd] = output[:start], output[start:]
        try:
            sink(output)
            if not self._sinks:
                self._result.set_result(int(rest[:3]))
        except Exception as error:
            self._result.set_exception(error)

    def process_exited(self) -> None:
        self._ended.set()
        # Its last words may still be in the pipes, which an escaped child can hold open.
        asyncio.get_running_loop().call_later(0.2, self.connection_lost, None)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._result and not self._result.done():
            self._result.set_result(_KILLED)
