"""Whole processes, timed with their children."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

OPENEVAL = Path(sys.executable).with_name("openeval")


class Usage(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    """Of the largest process."""


def timed(*command, cwd=None, env=None):
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": errors}
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd, env=os.environ | (env or {}), **quiet
        )
        _, status, used = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - start, status
        errors.seek(0)
        assert status == 0, (command, errors.read().decode())
    return Usage(used.ru_utime + used.ru_stime, wall, used.ru_maxrss / 1024)


def median(measure, runs):
    """`measure` sets up afresh, and returns a `Usage`."""
    return Usage(
        *(
            sorted(column)[runs // 2]
            for column in zip(*(measure() for _ in range(runs)), strict=True)
        )
    )
