"""The `docker` and `podman` sandboxes, which take nearly the same command line."""

import asyncio
import os
import re
import secrets
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from openeval import Sandbox
from openeval.plugins.sandboxes.limited import LimitedBox
from openeval.plugins.sandboxes.shell import Shell, lifeline
from openeval.plugins.sandboxes.usage import Processes
from openeval.unstable import BoxLimit, BoxSpec, Log, OverLimit, SandboxError

DEFAULT_IMAGE = "openeval-runtime"
_CPUS, _ULIMIT, _ANSWER_S = 2, 16384, 60
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")
_NO_CPUS = (
    "Docker cannot limit `cpus` here. Rootless Docker needs cgroup delegation for that: set "
    "`Delegate=cpu cpuset io memory pids` for systemd's user@.service. Or take `cpus` out."
)
_CGROUPS = "/sys/fs/cgroup"
_COUNTERS: list[tuple[str, BoxLimit, str, str]] = [
    ("memory", "memory_mib", "memory.events", "oom"),
    ("memory", "memory_mib", "memory/memory.oom_control", "oom_kill"),
    ("pids", "processes", "pids.events", "max"),
    ("pids", "processes", "pids/pids.events", "max"),
]
"""A controller, its limit, and the file and line that count refusals, in each kind of cgroups."""

_FACTS = {
    "docker": '{{json .SecurityOptions}} {{if .CPUCfsQuota}}"cpu"{{end}} '
    '{{if .MemoryLimit}}"memory"{{end}} {{if .PidsLimit}}"pids"{{end}}',
    "podman": "{{json .Host.CgroupsVersion}} {{json .Host.CgroupControllers}}",
}


class Engine(Sandbox):
    isolates = has_images = builds_images = True

    def __init__(self, name: str) -> None:
        self.name = name
        self._facts: str | None = None
        self._ids: dict[str, str] = {}

    def ask(self, *arguments: str) -> str:
        try:
            done = subprocess.run(
                [self.name, *arguments], capture_output=True, text=True, timeout=_ANSWER_S
            )
        except subprocess.TimeoutExpired:
            raise SandboxError(f"{self.name} did not answer in {_ANSWER_S} s.") from None
        if done.returncode:
            raise SandboxError(done.stderr.strip().rpartition("\n")[2])
        return done.stdout.strip()

    @property
    def facts(self) -> str:
        """Whether it is rootless, and which resources it can limit."""
        if self._facts is None:
            self._facts = self.ask("info", "--format", _FACTS[self.name])
        return self._facts

    @property
    def command(self) -> list[str]:
        """The engine's command.

        Podman prefers crun, which refuses hosts that mix both versions of cgroups.
        """
        path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])
        needs_runc = '"v1"' in self.facts and shutil.which("runc", path=path)
        return [self.name, "--runtime=runc"] if needs_runc else [self.name]

    def image_id(self, image: str | None) -> str:
        image = image or DEFAULT_IMAGE
        if image not in self._ids:
            self._ids[image] = self.ask("image", "inspect", "--format", "{{.Id}}", "--", image)
        return self._ids[image]

    def build_problem(self) -> str | None:
        if shutil.which(self.name) is None:
            package = "docker.io" if self.name == "docker" else self.name
            return f"Install it, as with `apt install {package}`."
        try:
            _ = self.facts
        except SandboxError as error:
            return f"It does not answer. Is it running? It said: {error}"
        return None

    def problem(self, image: str | None) -> str | None:
        if problem := self.build_problem():
            return problem
        try:
            self.image_id(image)
        except SandboxError:
            return f"It has no image '{image or DEFAULT_IMAGE}'. Run `openeval image`."
        return None

    def open(self, spec: BoxSpec) -> "Container":
        return Container(spec, self)

    def build(self, image: str | None, root: Path, verification: bool) -> tuple[str, str]:
        image = image or DEFAULT_IMAGE
        own = root / ("verification.Dockerfile" if verification else "Dockerfile")
        recipe = own if own.is_file() else None
        if recipe is None and image.partition(":")[0] in (DEFAULT_IMAGE, "openeval-verification"):
            recipe = Path(__file__).with_name("image") / "Dockerfile"
        action = ["pull", "--", image]
        if recipe:
            action = ["build", "--tag", image, "--file", str(recipe), str(recipe.parent)]
        if subprocess.run([*self.command, *action], stdout=2, check=False).returncode:
            raise SandboxError(
                f"`{self.name} {action[0]}` failed for '{image}'. It says why above."
            )
        self._ids.pop(image, None)
        return image, self.image_id(image)


class Container(LimitedBox):
    def __init__(self, spec: BoxSpec, engine: Engine) -> None:
        super().__init__(spec)
        self._engine, self._name = engine, ""

    def lay_out(self) -> None:
        image = self.spec.image or DEFAULT_IMAGE
        self.origin = {"image": image, "image_id": self._engine.image_id(image)}
        self._mounts, self._flags = self.plan_mounts(()), self._resources()

    def _resources(self) -> list[str]:
        spec, facts, is_docker = self.spec, self._engine.facts, self._engine.name == "docker"
        limits = {
            "cpu": f"--cpus={spec.cpus or min(_CPUS, os.cpu_count() or 1)}",
            "memory": f"--memory={spec.memory_mib}m",
            "pids": f"--pids-limit={self.most_processes}",
        }
        controllers = [name for name in limits if f'"{name}"' in facts]
        self.has_cgroups = {"memory", "pids"} <= set(controllers)
        self._counters = [
            (limit, f"{_CGROUPS}/{file}", line)
            for name, limit, file, line in _COUNTERS
            if name in controllers
        ]
        flags = [limits[name] for name in controllers]
        # Both engines would hand on the user's proxy settings, which may hold passwords.
        if not is_docker:
            own = ["--http-proxy=false", "--read-only-tmpfs=false", "--user=0"]
            return [*flags, *_ulimits(), *own]
        flags += [f"--env={each}=" for name in _PROXIES for each in (name, name.upper())]
        if spec.cpus and "cpu" not in controllers:
            raise SandboxError(_NO_CPUS)
        # Whoever writes the workspace must be this user, which under a rootless engine is root.
        is_mapped = "rootless" in facts or sys.platform == "win32"
        return [*flags, "--user=0" if is_mapped else f"--user={os.getuid()}:{os.getgid()}"]

    def launch(self) -> tuple[list[str], Mapping[str, str]]:
        self._name = f"openeval-{secrets.token_hex(8)}"
        argv = [*self._engine.command, "run", "--rm", "--interactive", f"--name={self._name}"]
        argv += ["--pull=never", "--log-driver=none", "--network=none", "--read-only"]
        argv += ["--cap-drop=ALL", "--security-opt=no-new-privileges"]
        argv += ["--security-opt=label=disable", *self._flags]
        for mount in self._mounts:
            fields = ["type=bind", _field("source", mount.source), _field("target", mount.target)]
            argv += ["--mount", ",".join(fields if mount.writable else [*fields, "readonly"])]
        shell, *arguments = lifeline("-1")
        argv += [f"--env=HOME={self.home}", "--env=LANG=C.UTF-8", f"--workdir={self.workspace}"]
        return [*argv, f"--entrypoint={shell}", self.origin["image_id"], *arguments], os.environ

    def check_cgroups(self, processes: Processes) -> None:
        for limit, file, line in self._counters:
            self._check_counter(limit, line, processes.read(f"1/root{file}").decode())

    async def after_command(self, shell: Shell) -> None:
        await super().after_command(shell)
        # The watch cannot see into a virtual machine, so its counters are read from inside.
        for limit, file, line in () if self.is_in_sight else self._counters:
            said = Log(4000)
            await shell.run(f"cat {file}", said.write, Log(0).write)
            self._check_counter(limit, line, said.text)

    def _check_counter(self, limit: BoxLimit, line: str, said: str) -> None:
        if re.search(rf"(?m)^{line} [1-9]", said):
            raise OverLimit(limit, self.limits[limit])

    async def clean_up(self, ended: bool) -> None:
        for action in () if ended else (["kill"], ["rm", "--force"]):
            command = [self._engine.name, *action, self._name]
            await asyncio.to_thread(subprocess.run, command, capture_output=True)


def _field(name: str, path: Path) -> str:
    """Quote a field of `--mount`, which is a line of CSV."""
    return '"{}={}"'.format(name, str(path).replace('"', '""'))


def _ulimits() -> list[str]:
    """Return the flags that limit open files and processes.

    Podman's defaults are more than many hosts grant.
    """
    if sys.platform != "linux":
        return []
    import resource

    kinds = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
    granted = {name: resource.getrlimit(kind)[1] for name, kind in kinds.items()}
    return [
        f"--ulimit={name}={most if 0 < most < _ULIMIT else _ULIMIT}"
        for name, most in granted.items()
    ]
