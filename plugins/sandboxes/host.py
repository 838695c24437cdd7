"""`sandbox = "none"`: a temporary workspace and a clean environment, and no isolation."""

import asyncio
import os
import shutil
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from openeval import Sandbox
from openeval.plugins.sandboxes.box import ShellBox
from openeval.plugins.sandboxes.shell import lifeline
from openeval.unstable import BoxSpec, Serve, offload

_INHERITED = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ", "TMPDIR", "SYSTEMROOT", "TEMP")
_MARK = "OPENEVAL_BOX"


class NoSandbox(Sandbox):
    name = "none"
    isolates = has_images = False

    def problem(self, image: str | None) -> str | None:
        return None if shutil.which("sh") else "It needs `sh` on the PATH, such as Git's."

    def open(self, spec: BoxSpec) -> "HostBox":
        return HostBox(spec)


class HostBox(ShellBox):
    def lay_out(self) -> None:
        scratch = self.scratch
        self.workspace, self.inputs = scratch.workspace.as_posix(), scratch.inputs.as_posix()
        self.home, self.control = scratch.home.as_posix(), scratch.control.as_posix()

    def launch(self) -> tuple[list[str], Mapping[str, str]]:
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        return lifeline("0"), inherited | {_MARK: self.scratch.path.name}

    async def listen(self, serve: Serve) -> int:
        self._server = await asyncio.start_server(serve, "127.0.0.1", 0)
        port: int = self._server.sockets[0].getsockname()[1]
        return port

    async def clean_up(self, ended: bool) -> None:
        await offload(self._kill_strays)

    def _kill_strays(self) -> None:
        """Kill what the box left running.

        Daemons leave the process group. Where there is a /proc, they are known by the mark.
        """
        mark = f"{_MARK}={self.scratch.path.name}\0".encode()
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if mark in (process / "environ").read_bytes():
                    os.kill(int(process.name), signal.SIGKILL)
