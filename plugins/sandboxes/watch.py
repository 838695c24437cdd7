"""Holds a running box to its limits, by measuring it again and again.

Without cgroups the kernel limits only the address space of single processes, which Node, Go and
Java reserve far more of than they use. Nor has an ordinary user a quota for a folder.
"""

import asyncio
import shutil
from collections.abc import Callable, Mapping
from math import ceil
from pathlib import Path
from threading import Event, Lock, Thread
from time import monotonic, sleep, thread_time

from openeval.plugins.sandboxes.usage import Memory, Processes, disk_bytes
from openeval.unstable import BoxLimit, OverLimit, SandboxError, offload

_MIB = 1 << 20
_FASTEST_MIB_S = 4096
_LEAST_PAUSE_S, _MOST_PAUSE_S = 0.02, 0.25
_CHEAP_S, _BEARABLE_S, _REST_PER_WORK = 0.002, 0.05, 50


class Watch:
    """Kills a box that passes a limit. The nearer it is to one, the more often it is measured.

    It works in threads of its own, so that neither a busy event loop nor a large folder delays it.
    """

    def __init__(
        self,
        limits: Mapping[BoxLimit, int],
        peaks: dict[BoxLimit, int],
        processes: Processes | None,
        folders: list[Path],
        check_cgroups: Callable[[Processes], None],
        on_fault: Callable[[], None],
    ) -> None:
        """It raises the `peaks` as it goes, and calls `on_fault` in the event loop."""
        self._limits, self._peaks, self._processes = limits, peaks, processes
        self._disk, self._on_fault = _Disk(folders, processes), on_fault
        self._check_cgroups = check_cgroups
        self._loop, self._closed = asyncio.get_running_loop(), Event()
        self.fault: SandboxError | None = None
        """Why it killed the box."""
        self._checks = [self._check_disk, *([self._check_processes] if processes else [])]
        self._locks = {check: Lock() for check in self._checks}
        for check in self._checks:
            Thread(target=self._repeat, args=[check], daemon=True).start()

    async def check(self) -> None:
        """Measure now, since a command may have been quicker than the pauses."""
        self._disk.hurry()
        await offload(lambda: list(map(self._attempt, self._checks)))

    async def close(self) -> None:
        """Stop measuring."""
        self._closed.set()
        while any(lock.locked() for lock in self._locks.values()):
            await asyncio.sleep(_LEAST_PAUSE_S)
        processes, self._processes = self._processes, None
        if processes:
            processes.close()

    def _repeat(self, check: Callable[[], float]) -> None:
        room_mib = float(min(self._limits["memory_mib"], self._limits["workspace_mib"]))
        while not self._closed.wait(_pause_s(room_mib)):
            room_mib = self._attempt(check)

    def _attempt(self, check: Callable[[], float]) -> float:
        """Carry out a check, and return the MiB that it found to be left."""
        with self._locks[check]:
            if self._closed.is_set():
                return 0
            try:
                return check()
            except SandboxError as fault:
                self._kill(fault)
            except Exception as error:  # A box must never go on unwatched.
                self._kill(SandboxError(f"The sandbox could not be measured: {error!r}"))
            return 0

    def _kill(self, fault: SandboxError) -> None:
        self.fault = self.fault or fault
        if self._processes:
            self._processes.kill()
        self._loop.call_soon_threadsafe(self._on_fault)
        self._closed.set()

    def _check_processes(self) -> float:
        assert self._processes is not None
        self._check_cgroups(self._processes)
        count, memory = self._processes.count_and_memory()
        self._spend("processes", count)
        files = self._processes.nameless_bytes(in_memory=True)
        # The quick figures count shared pages once for each process. Even the slow ones count a
        # process twice in the moment that it starts a program, so they have to agree over a pause.
        for pause_s in (0, _LEAST_PAUSE_S):
            if _total_mib(memory, files) > self._limits["memory_mib"]:
                sleep(pause_s)
                memory = {pid: self._processes.share_of(pid) or old for pid, old in memory.items()}
        return self._spend("memory_mib", _total_mib(memory, files))

    def _check_disk(self) -> float:
        self._disk.update(self._limits["workspace_mib"] * _MIB)
        return self._spend("workspace_mib", self._disk.used / _MIB) - self._disk.growth / _MIB

    def _spend(self, limit: BoxLimit, used: float) -> float:
        """Note an amount, and return what is left of its limit, or raise `OverLimit`."""
        self._peaks[limit] = max(self._peaks.get(limit, 0), ceil(used))
        if used > self._limits[limit]:
            raise OverLimit(limit, self._limits[limit])
        return self._limits[limit] - used


def _pause_s(room_mib: float) -> float:
    return min(max(room_mib / _FASTEST_MIB_S, _LEAST_PAUSE_S), _MOST_PAUSE_S)


def _total_mib(memory: Mapping[str, Memory], files: int) -> float:
    """Add up a box's memory.

    Files in memory may be mapped too, and are then among the shared pages.
    """
    private = sum(each.private for each in memory.values())
    return (private + max(files, sum(each.shared for each in memory.values()))) / _MIB


class _Disk:
    """The space that a box's folders take. Large ones are walked seldom, unless the disk fills."""

    def __init__(self, folders: list[Path], processes: Processes | None) -> None:
        self._folders, self._processes, self._due = folders, processes, 0.0
        self._first_free = self._last_free = self._free()
        self._work_s, self._is_wanted = 0.0, False
        self.used = 0
        self.growth = 0
        """What anyone has written to the same disk since `used` was measured."""

    def _free(self) -> int:
        return shutil.disk_usage(self._folders[0]).free

    def hurry(self) -> None:
        """Make a walk due, unless it is slow. Empty files take nothing from the free space."""
        if self._work_s < _BEARABLE_S:
            self._is_wanted = True

    def update(self, most: int) -> None:
        """Measure again if that is cheap, or due, or if the folders may have passed `most`."""
        free, start = self._free(), thread_time()
        self.growth = max(self._last_free - free, 0)
        is_wanted, self._is_wanted = self._is_wanted, False
        if not is_wanted and monotonic() < self._due and self.used + self.growth <= most:
            return
        deleted = self._processes.nameless_bytes(in_memory=False) if self._processes else 0
        listed, is_whole = disk_bytes(self._folders)
        self.used, self.growth, self._last_free = listed + deleted, 0, free
        work = self._work_s = thread_time() - start
        self._due = monotonic() + (work > _CHEAP_S) * work * _REST_PER_WORK
        if not is_whole and self.used <= most < self._first_free - free:
            raise SandboxError(
                "The disk filled by more than workspace_mib while the sandbox had a folder that "
                "cannot be read."
            )
