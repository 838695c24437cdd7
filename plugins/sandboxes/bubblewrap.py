"""The `bubblewrap` sandbox: the host's system programs, read-only, in new namespaces."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from openeval import Sandbox
from openeval.plugins._shared.programs import installation, links_from, with_interpreters
from openeval.plugins.sandboxes.mounts import IsolatedBox
from openeval.plugins.sandboxes.shell import lifeline
from openeval.unstable import BoxSpec

_ISOLATION = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store"]
_SETTINGS = ["alternatives", "ld.so.cache", "ssl/certs", "pki/tls/certs", "pki/ca-trust", "fonts"]
_PATH = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin"]
_SYSTEM_PYTHON = "/usr/bin/python3"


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
        return f"It needs unprivileged user namespaces. It said: {tried.stderr.strip()}"
    return None


class BubblewrapBox(IsolatedBox):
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
        for file in (
            each for start in (*programs, Path(self.python)) for each in links_from(start)
        ):
            if not any(map(file.is_relative_to, (*shared, *links))):
                folders = installation(file)
                (links if file.is_symlink() and not folders else shared).extend(folders or [file])
        self._mounts = self.plan_mounts(shared, links)
        targets = [mount.target for mount in self._mounts]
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
        argv += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        for mount in self._mounts:
            kind = "--bind" if mount.writable else "--ro-bind"
            argv += [kind, str(mount.source), str(mount.target)]
        for link in self._links:
            argv += ["--symlink", os.readlink(link), str(link)]
        for name in self._identity():
            argv += ["--ro-bind", str(self.scratch.path / name), f"/etc/{name}"]
        argv += ["--remount-ro", "/", "--chdir", self.workspace, *lifeline("-1")]
        # bwrap's own variables can be read inside, as those of process 1, so it gets no others.
        return argv, {"PATH": self._path, "HOME": self.home, "LANG": "C.UTF-8"}

    async def clean_up(self, ended: bool) -> None:
        """Every process of the namespace dies with bwrap."""
