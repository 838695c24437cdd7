"""The `bubblewrap` sandbox: the host's system programs, read-only, in new namespaces."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from functools import cache
from itertools import count, islice
from math import ceil
from pathlib import Path

from openeval import Sandbox
from openeval.plugins._shared.programs import installation, links_from, with_interpreters
from openeval.plugins.sandboxes.limited import LimitedBox
from openeval.plugins.sandboxes.private import env_files, project_around
from openeval.plugins.sandboxes.shell import lifeline
from openeval.unstable import BoxSpec

_ISOLATION = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"]
_SETTINGS = ["alternatives", "ld.so.cache", "ssl/certs", "pki/tls/certs", "pki/ca-trust", "fonts"]
_PATH = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin"]
_SYSTEM_PYTHON = "/usr/bin/python3"
_TURNS = count(os.getpid())
_APPARMOR_SIGNS = ("setting up uid map: Permission denied", "RTM_NEWADDR: Operation not permitted")
_APPARMOR_FIX = (
    "On Ubuntu 24.04 and later, AppArmor forbids them. Give bwrap an AppArmor profile that allows "
    "`userns`, or run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`. "
)


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    isolates, has_images = True, False

    def problem(self, image: str | None) -> str | None:
        if sys.platform != "linux":
            return "It runs only on Linux."
        program = shutil.which("bwrap")
        if program is None:
            return "Install it with `apt install bubblewrap` or `dnf install bubblewrap`."
        return _refusal(program)

    def open(self, spec: BoxSpec) -> "BubblewrapBox":
        return BubblewrapBox(spec)


@cache
def _refusal(program: str) -> str | None:
    trial = [program, *_ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"]
    tried = subprocess.run([*trial, "true"], capture_output=True, text=True, check=False)
    if tried.returncode:
        fix = _APPARMOR_FIX if any(sign in tried.stderr for sign in _APPARMOR_SIGNS) else ""
        return f"It needs unprivileged user namespaces. {fix}It said: {tried.stderr.strip()}"
    return None


class BubblewrapBox(LimitedBox):
    def lay_out(self) -> None:
        self.python = _SYSTEM_PYTHON
        if not os.path.exists(_SYSTEM_PYTHON):
            self.python = os.path.realpath(sys.executable)
        programs = [each for name in self.spec.programs for each in with_interpreters(name)]
        programs = [each for each in programs if str(each) not in self.spec.sources]
        system = map(Path, [*_SYSTEM, *(f"/etc/{name}" for name in _SETTINGS)])
        shared: list[Path] = []
        links: list[Path] = []
        for path in filter(Path.exists, system):
            (links if path.is_symlink() and len(path.parts) == 2 else shared).append(path)
        private = _private([*self.spec.hidden, os.getcwd(), tempfile.gettempdir()], shared)
        for file in (
            each for start in (*programs, Path(self.python)) for each in links_from(start)
        ):
            around = [path for path in (*shared, *links, *private) if file.is_relative_to(path)]
            if not around or max(around) not in (*shared, *links):
                folders = installation(file)
                (links if file.is_symlink() and not folders else shared).extend(folders or [file])
        self._mounts = self.plan_mounts(shared, links, private)
        targets = [mount.target for mount in self._mounts if not mount.writable]
        self._links = [link for link in links if not any(map(link.is_relative_to, targets))]
        own = (str(program.parent) for program in programs if str(program.parent) not in _PATH)
        self._path = ":".join([*dict.fromkeys(own), *_PATH])
        for name, text in self._identity().items():
            (self.scratch.path / name).write_text(text)

    def _identity(self) -> dict[str, str]:
        """Stand-ins for the files of /etc that name the host's people and machines."""
        return {
            "passwd": f"candidate:x:{os.getuid()}:{os.getgid()}::{self.home}:/bin/sh\n",
            "group": f"candidate:x:{os.getgid()}:\n",
            "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
        }

    def launch(self) -> tuple[list[str], Mapping[str, str]]:
        argv = [shutil.which("bwrap") or "bwrap", *_ISOLATION, "--hostname", "sandbox"]
        argv += ["--proc", "/proc", "--dev", "/dev"]
        for mount in self._mounts:
            kind = "--bind" if mount.writable else "--ro-bind"
            argv += [kind, str(mount.source), str(mount.target)]
        for link in self._links:
            argv += ["--symlink", os.readlink(link), str(link)]
        for name in self._identity():
            argv += ["--ro-bind", str(self.scratch.path / name), f"/etc/{name}"]
        argv += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", self.workspace]
        argv += lifeline("-1", _process_cap(self.most_processes))
        if self.spec.cpus:
            argv = [shutil.which("taskset") or "taskset", "-c", _cores(self.spec.cpus), *argv]
        # bwrap's own variables can be read inside, as those of process 1, so it gets no others.
        return argv, {"PATH": self._path, "HOME": self.home, "LANG": "C.UTF-8"}

    async def clean_up(self, ended: bool) -> None:
        """Every process of the namespace dies with bwrap."""


def _private(own: list[str], system: list[Path]) -> list[Path]:
    """List the projects that hold the user's `own` paths inside the system's folders."""
    paths = [Path(os.path.realpath(each)) for each in own]
    found: list[Path] = []
    for folder in system:
        for path in (path for path in paths if path.is_relative_to(folder)):
            above = (each for each in (path, *path.parents) if each.is_relative_to(folder))
            found += filter(None, [project_around(path, folder), *env_files(above, deep=False)])
    return found


def _cores(cpus: float) -> str:
    """List the cores for one box. Boxes take them in turn, so as not to crowd the same ones."""
    usable = sorted(os.sched_getaffinity(0))
    taken = islice(_TURNS, min(ceil(cpus), len(usable)))
    return ",".join(str(usable[turn % len(usable)]) for turn in list(taken))


def _process_cap(most: int) -> str:
    """Return the script that has the kernel refuse more processes, which it never does to root."""
    # Before Linux 5.14 it would count all the user's processes, and not just those of the box.
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (5, 14):
        return ":"
    return f"{{ ulimit -u {most} || ulimit -p {most}; }} 2>/dev/null"  # The second is dash's.
