"""The files that make up a command's agent. They are fingerprinted, and readable in its box."""

import ast
import glob
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from openeval import InputError, Json
from openeval.plugins._shared.programs import (
    SITE_NAMES,
    installation,
    path_entries,
    site_folders,
    with_interpreters,
)
from openeval.unstable import files_under, private_paths

BENCHMARK = "{benchmark}"
SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".jar")
_MOST_FILES, _MOST_BYTES = 20_000, 256 << 20


def sources_of(command: Json, settings: Mapping[str, Json], root: Path) -> list[Path]:
    """List a command's `sources`, the files in its argv, and the local Python that they import."""
    given, root = root, root.resolve()
    argv = [word.replace(BENCHMARK, str(root)) for word in command["argv"]]
    named = set(_named_files(command, root))
    found = named | _local_imports(argv, named)
    for pattern in command.get("sources", ()):
        matches = list(_matches(pattern.removeprefix(f"{BENCHMARK}/"), root))
        if not matches:
            raise InputError(f"The command's source '{pattern}' matches no file.")
        found.update(matches)
    secret = {(root / name).resolve() for name in ("benchmark.toml", "benchmark.ts")}
    secret.update(private_paths(root, settings["judge"].get("inputs", ())))
    real = {path: path.resolve() for path in found}
    files = [path for path in found if secret.isdisjoint([real[path], *real[path].parents])]
    if len(files) > _MOST_FILES or sum(path.stat().st_size for path in files) > _MOST_BYTES:
        raise InputError(
            f"A command's sources can be at most {_MOST_FILES:,} files and {_MOST_BYTES >> 20} "
            "MiB. List data that need not be fingerprinted as `readable` under [candidate]."
        )
    return [given / os.path.relpath(path, root) for path in files]


def _matches(pattern: str, root: Path) -> Iterator[Path]:
    """Yield the files that a glob matches.

    Hidden files, such as .env, and installed packages count only where they are spelled out.
    """
    for name in glob.iglob(pattern, root_dir=root, recursive=True):
        path = Path(os.path.normpath(root / name))
        if name == pattern and path.is_file():
            yield path
        elif path.is_file() or not pattern.endswith("**"):
            yield from (f for f in files_under(path) if not (_is_installed(f) or _is_store(f)))


def _is_installed(file: Path) -> bool:
    if {"node_modules", "__pycache__", "pyvenv.cfg", *SITE_NAMES}.intersection(file.parts):
        return True
    return file.parent.name in ("bin", "Scripts") and (file.parents[1] / "pyvenv.cfg").exists()


def _is_store(file: Path) -> bool:
    """Whether it is a store that `--store` put among the sources, or one of its side files."""
    return os.path.exists(re.sub(r"-(wal|shm|locks(/[^/]*)?)$", "", file.as_posix()) + "-locks")


def _has_shebang(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as opened:
        return opened.read(2) == b"#!"
    return False


def _named_files(command: Json, root: Path) -> Iterator[Path]:
    """Yield the files that a command's argv names.

    Scripts wherever they are, and without `sources` the benchmark's other files too.
    """
    for number, word in enumerate(command["argv"]):
        is_own = BENCHMARK in word
        word = word[word.index(BENCHMARK) :].replace(BENCHMARK, str(root)) if is_own else word
        path = Path(os.path.normpath(word))
        if not os.path.isabs(path) or _is_installed(path):
            continue
        if not os.path.isfile(path):
            if is_own and path.suffix in SCRIPTS:
                raise InputError(f"The command names {path}, which does not exist.")
            continue
        is_script = path.suffix in SCRIPTS or (
            number == 0 and _has_shebang(path) and not installation(path.resolve())
        )
        is_data = "sources" not in command and not path.name.startswith(".")
        if is_script or (is_own and (number == 0 or is_data)):
            yield path


def _local_imports(argv: list[str], named: Iterable[Path]) -> set[Path]:
    """Whole modules and packages that lie beside a script, or are installed as editable."""
    programs = list(with_interpreters(argv[0]))
    scripts = [path for path in named if path.suffix == ".py"]
    if len(programs) > 1 and programs[1].name.startswith("python"):
        scripts.append(programs[0])
    homes = [path.parent for path in scripts if not _is_installed(path)]
    editable: dict[str, str] = {}
    for site in (site for each in programs for site in site_folders(each)):
        homes += (path for path in path_entries(site) if path.name not in SITE_NAMES)
        editable |= _setuptools_mapping(site)
    waiting = {name for script in scripts for name in _imported(script)}
    waiting |= {name.partition(".")[0] for flag, name in pairwise(argv) if flag == "-m"}
    seen, found = {"openeval"}, set()
    while waiting := waiting - seen:
        seen.add(name := waiting.pop())
        places = [Path(editable[name])] if name in editable else [home / name for home in homes]
        for file in (file for place in places for file in _module_files(place)):
            found.add(file)
            waiting |= _imported(file) if file.suffix == ".py" else set()
    return found


def _module_files(place: Path) -> list[Path]:
    if (single := place.with_name(f"{place.name}.py")).is_file():
        return [single]
    is_package = place.name not in sys.stdlib_module_names and any(place.rglob("*.py"))
    return list(files_under(place)) if is_package else []


def _imported(file: Path) -> set[str]:
    try:
        nodes = list(ast.walk(ast.parse(file.read_bytes())))
    except (SyntaxError, ValueError):
        return set()  # Running it will say what is wrong.
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [n.module for n in nodes if isinstance(n, ast.ImportFrom) and n.module and not n.level]
    return {name.partition(".")[0] for name in names}


def _setuptools_mapping(site: Path) -> dict[str, str]:
    """Return where setuptools' editable packages are.

    For a package that is not under `src/`, setuptools writes a finder and no path.
    """
    mapping: dict[str, str] = {}
    for finder in site.glob("__editable___*_finder.py"):
        if found := re.search(r"(?m)^MAPPING\b.*?= (\{.*\})$", finder.read_text("utf-8")):
            mapping |= ast.literal_eval(found[1])
    return mapping
