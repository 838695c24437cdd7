"""What a sandbox plugin is, and the means to run commands in its boxes."""

import shutil
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeAlias, TypeVar

from openeval.core.benchmark.box_limits import BOX_DEFAULTS, BOX_STATES, INPUT_MIB, BoxLimit
from openeval.core.errors import OpenEvalError
from openeval.core.extensions.options import Configurable
from openeval.core.recording.workspace import FileEntry

if TYPE_CHECKING:
    from asyncio import StreamReader, StreamWriter

Serve: TypeAlias = Callable[["StreamReader", "StreamWriter"], Awaitable[None]]
Sink: TypeAlias = Callable[[bytes], None]
Result = TypeVar("Result")

INPUTS = "/verification"
NOT_FOUND = 127
"""The exit code of a command whose program is missing."""
_LEAST_FREE_BYTES, _SCARCE_BYTES = 64 << 10, 256 << 20


class SandboxError(OpenEvalError):
    """The sandbox itself failed, which says nothing about what ran in it."""


class OverLimit(SandboxError):
    """What ran in a box passed one of its limits, and every process was killed."""

    def __init__(self, limit: BoxLimit, most: int) -> None:
        super().__init__(limit, most)
        self.limit, self.most, self.state = limit, most, BOX_STATES[limit]

    def __str__(self) -> str:
        return f"The sandbox was stopped at its limit of {self.limit} = {self.most}."


@dataclass(frozen=True)
class BoxSpec:
    """What a box may use, and what it may see beside its workspace, all of which is read-only."""

    image: str | None = None
    cpus: float | None = None
    memory_mib: int = BOX_DEFAULTS["memory_mib"]
    programs: Sequence[str] = ()
    """Programs of the host, each of which brings its installation."""
    readable: Sequence[str] = ()
    """Other files and folders of the host."""
    sources: Mapping[str, bytes] = field(default_factory=dict)
    """Frozen copies of the host's files, which appear at their own absolute paths."""
    inputs: Mapping[str, bytes] = field(default_factory=dict)
    """Files for `Box.inputs`, by relative path."""
    hidden: Sequence[str] = ()
    """Paths of the host that do not become readable by lying inside something that is."""
    workspace_mib: int = BOX_DEFAULTS["workspace_mib"]
    """The disk space of all that commands can write to, with what is there at the start."""
    processes: int = BOX_DEFAULTS["processes"]
    """Threads count too."""
    input_mib: int = INPUT_MIB
    """The size of the files that it starts with, which the caller checks with `check_input`."""

    @property
    def limits(self) -> dict[BoxLimit, int]:
        """The limits that commands are held to, by name."""
        return {name: getattr(self, name) for name in BOX_DEFAULTS}

    def check_input(self, entries: Iterable[FileEntry], table: str) -> None:
        """Raise `SandboxError` if a workspace and `inputs` are too large to start with."""
        size = sum(entry.bytes for entry in entries if entry.sha256)
        size += sum(map(len, self.inputs.values()))
        for name, most in {
            "input_mib": self.input_mib,
            "workspace_mib": self.workspace_mib,
        }.items():
            if size > most << 20:
                raise SandboxError(
                    f"The sandbox's files take {size / (1 << 20):,.1f} MiB, which is more than "
                    f"{name} = {most}. Raise it under [{table}]."
                )


class Box(Protocol):
    """One isolated place. It runs one command at a time, and keeps its files until it closes."""

    folder: Path
    """The workspace as the host sees it. Touch it only while the box is stopped."""
    workspace: str
    inputs: str
    home: str
    """These three are as commands see them."""
    origin: Mapping[str, str]
    """Provenance, such as the image's id."""

    @property
    def peaks(self) -> Mapping[BoxLimit, int]:
        """The most that it has been seen to use of each limit. A box need not have this."""
        return {}

    async def start(self) -> None:
        """Start it now, unless it runs. Otherwise the next command does."""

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
        """Run a command, give its output to the sinks as it comes, and return its exit code.

        `cwd` counts from the workspace, and `env` adds to the box's variables. A missing program
        gives 127, and a fault of the box raises `SandboxError`. A limit that was passed since the
        last command raises `OverLimit`. If this is cancelled, or a sink raises, the box stops.
        """

    async def listen(self, serve: Serve) -> int | None:
        """Return a port on the box's own loopback that leads to `serve`, or None if it cannot."""

    async def stop(self) -> None:
        """End every process. The workspace and the home folder stay."""


class Sandbox(Configurable, Protocol):
    """A maker of boxes, chosen by `[candidate] sandbox`."""

    name: str
    isolates: bool
    """`auto` never picks one that does not."""
    has_images: bool
    """Whether a box starts from `BoxSpec.image`, and not from the host's programs."""
    builds_images: bool = False
    """Whether the command `image` can use its `build_problem` and `build`."""

    @abstractmethod
    def problem(self, image: str | None) -> str | None:
        """Return why it cannot run `image` on this machine, with the fix, or None if it can."""

    @abstractmethod
    def open(self, spec: BoxSpec) -> AbstractAsyncContextManager[Box]:
        """Return a context that gives a box as `spec` describes it, and removes it afterwards.

        Raise `SandboxError` if the box cannot be made.
        """

    def build_problem(self) -> str | None:
        """Return why it cannot build on this machine, with the fix, or None if it can."""
        return None

    def build(self, image: str | None, root: Path, verification: bool) -> tuple[str, str]:
        """Build or fetch an image, or its default one, and return the image's name and id.

        `root` is the benchmark's folder, which may hold a recipe for the candidates' image and one
        for that of a `verification`. Raise `SandboxError` if it fails.
        """
        raise SandboxError(f"The sandbox '{self.name}' builds no images.")


class Log:
    """Collects a command's output. Of a flood it keeps the start and the end."""

    def __init__(self, most: int) -> None:
        self._most, self._size, self._kept = most, 0, bytearray()

    def write(self, data: bytes) -> None:
        """Add some output."""
        self._size += len(data)
        self._kept += data
        if (extra := len(self._kept) - self._most) > 0:
            del self._kept[self._most // 2 : self._most // 2 + extra]

    @property
    def is_cut(self) -> bool:
        """Whether the middle was left out."""
        return self._size > self._most

    @property
    def text(self) -> str:
        """The output, with a note where it was cut."""
        cut = f"\n[{self._size - self._most:,} bytes left out]\n" if self.is_cut else ""
        half = self._most // 2
        return (self._kept[:half] + cut.encode() + self._kept[half:]).decode("utf-8", "replace")


async def has_program(box: Box, name: str) -> bool:
    """Return whether a box's shell finds a program."""
    return await succeeds(box, "command -v", name)


async def succeeds(box: Box, command: str, argument: str) -> bool:
    """Return whether a command of a box's shell, given one argument, exits with 0."""
    ignored = Log(0).write
    return await box.run(["sh", "-c", f'{command} "$0"', argument], ignored, ignored) == 0


def require_room(box: Box, said: str = "") -> None:
    """Raise `SandboxError` if the disk under a box is full.

    A command may have removed what filled it, so one that `said` so is believed if room is scarce.
    """
    has_complained = "No space left on device" in said or "Disk quota exceeded" in said
    if shutil.disk_usage(box.folder).free < (
        _SCARCE_BYTES if has_complained else _LEAST_FREE_BYTES
    ):
        raise SandboxError("The host's temporary disk is full. Free some, or set TMPDIR.")


async def offload(work: Callable[..., Result], *arguments: object) -> Result:
    """Do file work in a thread. Cancelling waits for it, so its folder is not removed under it."""
    import asyncio

    running = asyncio.ensure_future(asyncio.to_thread(work, *arguments))
    try:
        return await asyncio.shield(running)
    finally:
        await asyncio.wait([running])
