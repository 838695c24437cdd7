"""What tells one benchmark from another, read from a folder or from a stored definition."""

import glob
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from openeval.core.benchmark.cases import CASE_FILES, FRAME_FILES, is_binary
from openeval.core.benchmark.contracts import FileJudges
from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.extension_tables import read_files
from openeval.core.benchmark.layout import (
    CONTROL_FILES,
    eval_folders,
    known_files,
    require_benchmark,
)
from openeval.core.benchmark.prompt_files import named_cases
from openeval.core.codec import Address, Json, ReadBlob, address_of, decode_text, encode_text
from openeval.core.errors import InputError, OpenEvalError
from openeval.core.events.ids import derived_id
from openeval.core.extensions.registry import Registry
from openeval.core.text import head_of, read_bytes, read_text

_MOST_LOGS = 20
_TABLES = (*CASE_FILES, *FRAME_FILES)


class Task(NamedTuple):
    """What one eval folder asks: its prompt, and the lines of its cases."""

    prompt: Address | None
    cases: frozenset[str]


@dataclass(frozen=True)
class Outline:
    """The parts of a benchmark that its copies share."""

    name: str
    is_named: bool = False
    """Whether the settings give the name. Otherwise it may be the folder's."""
    models: frozenset[str] = frozenset()
    tasks: Mapping[str, Task] = field(default_factory=dict)
    files: frozenset[Address] = frozenset()
    """The contents of its settings and judges, and of the other files of its evals."""
    logs: frozenset[str] = frozenset()
    """A digest of the start of each of its first listed logs."""

    @property
    def is_blank(self) -> bool:
        """Whether nothing in it tells one benchmark from another."""
        return not (self.name or self.models or self.tasks or self.files)


def has_benchmark(root: Path) -> bool:
    """Tell whether a folder holds any of a benchmark's files."""
    try:
        require_benchmark(root)
    except InputError:
        return False
    return True


def outline_of_folder(root: Path, registry: Registry) -> Outline:
    """Read a folder, and run none of its files. A faulty file hides only what it would say."""
    outline, judges = Outline(root.resolve().name), FileJudges(registry)
    suffixes = [each.name for each in registry.all("loaders")]
    files: list[Path] = []
    tasks = {}
    with suppress(OpenEvalError, OSError):
        settings = read_files(root, registry, run_code=False).values
        if name := settings.get("name"):
            outline = replace(outline, name=str(name), is_named=True)
        models = frozenset(map(str, _as_list(settings.get("models"))))
        outline = replace(outline, models=models, logs=_logs(root, settings.get("recordings")))
    with suppress(OpenEvalError, OSError):
        files += known_files(root, judges, [f"benchmark.{each}" for each in suffixes]).values()
        named = named_cases(root, registry, run_code=False)
        for found in eval_folders(root, judges, suffixes):
            files += (path for name, path in found.known.items() if name not in CONTROL_FILES)
            prompt = found.known.get("prompt.md")
            tables = [found.known[each] for each in _TABLES if each in found.known]
            cases = [_cases(each) for each in ([named[found.id]] if found.id in named else tables)]
            if prompt or cases:
                tasks[found.id] = Task(_address(prompt) if prompt else None, _lines(cases))
    return replace(outline, tasks=tasks, files=frozenset(map(_address, files)))


def outline_of_definition(definition: Definition, read_blob: ReadBlob) -> Outline:
    """Read what a benchmark run has adopted. Its logs are not part of that."""
    tables = {
        str(path.parent).removeprefix("evals/"): name
        for name in definition.files
        if (path := PurePosixPath(name)).name.lower() in _TABLES
    }
    tables |= {
        name: each.cases_file for name, each in definition.folders.items() if each.cases_file
    }
    cases = {
        folder: address if is_binary(name) else decode_text(read_blob(address))
        for folder, name in tables.items()
        if (address := definition.files.get(name))
    }
    tasks = {
        name: Task(folder.prompt, _lines([cases.get(name, "")]))
        for name, folder in definition.folders.items()
        if folder.prompt or name in cases
    }
    files = frozenset(definition.files.values())
    return Outline(definition.name, models=frozenset(definition.models), tasks=tasks, files=files)


def _as_list(setting: Json) -> list[Json]:
    return setting if isinstance(setting, list) else []


def _logs(root: Path, recordings: Json) -> frozenset[str]:
    listed = (each.get("path") if isinstance(each, dict) else each for each in _as_list(recordings))
    names = (
        name
        for pattern in map(str, listed)
        for each in (pattern, f"{pattern}/**")
        for name in glob.glob(each, root_dir=root, recursive=True)
    )
    files = [root / name for name in sorted(set(names)) if (root / name).is_file()]
    # A log that has grown keeps its start.
    return frozenset(derived_id("log", address_of(head_of(each))) for each in files[:_MOST_LOGS])


def _text(path: Path) -> str:
    with suppress(OpenEvalError):
        return read_text(path)
    return ""


def _cases(path: Path) -> str:
    """Return a cases file's text. A file that has none is known by its address."""
    with suppress(OpenEvalError):
        return address_of(read_bytes(path)) if is_binary(path.name) else read_text(path)
    return ""


def _address(path: Path) -> Address:
    return address_of(encode_text(_text(path)))


def _lines(texts: list[str]) -> frozenset[str]:
    return frozenset(line for text in texts for line in text.split("\n") if line)
