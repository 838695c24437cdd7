"""Which files of the host a program needs: itself, its links, and its installation."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

SITE_NAMES = ("site-packages", "dist-packages")
_INSTALLED = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
_MOST_LINKS = 20


def find_program(name: str) -> Path | None:
    """Find a program on the PATH. A version manager's shim stands for what it would start."""
    if os.path.isabs(name):
        return Path(name) if os.path.isfile(name) else None
    return None if "/" in name else _on_path(name, os.environ.get("PATH", os.defpath))


@cache
def _on_path(name: str, path: str) -> Path | None:
    for folder in filter(os.path.isabs, path.split(os.pathsep)):
        if found := shutil.which(name, path=folder):
            program = _behind_shim(Path(found)) if Path(folder).name == "shims" else Path(found)
            if program:
                return program
    return None


def _behind_shim(shim: Path) -> Path | None:
    """Find the program that a shim would start.

    pyenv, rbenv, asdf and mise all keep shims in a folder of their name, and answer `which`.
    """
    home = shim.parent.parent
    manager = shutil.which(home.name.lstrip("."), path=home / "bin") or home.name.lstrip(".")
    with suppress(OSError, subprocess.SubprocessError):
        asked = subprocess.run([manager, "which", shim.name], capture_output=True, check=True)
        return Path(os.fsdecode(asked.stdout.strip()))
    return None


def with_interpreters(name: str) -> Iterator[Path]:
    """The program, then the one that its `#!` line names."""
    if program := find_program(name):
        yield program
        with suppress(OSError), program.open("rb") as file:
            line = re.match(rb"#!\s*(?:\S*/env\s+(?:-S\s+)?)?(\S+)", file.read(512))
            if line and (interpreter := find_program(os.fsdecode(line[1]))):
                yield interpreter


def links_from(program: Path) -> Iterator[Path]:
    """Every name on the way to the real file, which comes last."""
    for _ in range(_MOST_LINKS):
        yield program
        if not program.is_symlink():
            break
        program = Path(os.path.normpath(program.parent / os.readlink(program)))
    yield program.resolve()


def installation(file: Path) -> list[Path]:
    """The folders that a file is installed with. Never a whole prefix, which may hold secrets."""
    if "node_modules" in file.parts:
        return [Path(*file.parts[: file.parts.index("node_modules") + 1])]
    prefix = file.parent.parent
    is_own = prefix not in (Path.home(), Path.home() / ".local", Path("/"))
    if file.parent.name == "bin" and (prefix / "lib").is_dir() and is_own:
        own = [prefix / name for name in _INSTALLED if (prefix / name).exists()]
        added = (path for site in site_folders(file) for path in path_entries(site))
        return own + [path for path in added if path.name in SITE_NAMES and path.is_dir()]
    return []


def site_folders(program: Path) -> list[Path]:
    """Where the Python that is installed beside a program has its packages."""
    return list(program.parent.parent.glob("lib/python*/site-packages"))


def path_entries(site: Path) -> list[Path]:
    """The folders that `.pth` files add: editable projects, or another environment's packages."""
    lines = (line for file in sorted(site.glob("*.pth")) for line in file.read_bytes().splitlines())
    return [Path(line) for line in map(os.fsdecode, lines) if os.path.isabs(line)]
