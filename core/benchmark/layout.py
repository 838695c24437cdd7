"""Which files a benchmark folder has."""

import os
from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from openeval.core.benchmark.cases import CASE_FILES
from openeval.core.errors import InputError
from openeval.core.events.ids import clean_id
from openeval.core.recording.file_trees import files_under, is_litter

CONTROL_FILES = ("controls.csv", "controls.jsonl")
NO_BENCHMARK = (
    "This is no folder with a benchmark.toml, a judge or evals/. `openeval init` writes one, and "
    "--benchmark names another."
)


@dataclass(frozen=True)
class EvalFolder:
    """A folder under `evals/` that holds a prompt, cases, settings or a judge."""

    id: str
    path: Path
    known: dict[str, Path]
    """The files that mean something to us, by their name in lower case."""
    others: list[Path]
    """The rest, less `workspace/` and other evals: what a code judge reads by default."""

    def inputs(self, trees: Sequence[str]) -> list[Path]:
        """Return the `others`, less those in the folders that the workspace is made of."""
        starts = [self.path / name for name in trees]
        return [path for path in self.others if not any(map(path.is_relative_to, starts))]


def require_benchmark(root: Path) -> None:
    """Refuse a folder that is no benchmark, cheaply, before any lock or folder is made."""
    names = (name.lower() for name in (os.listdir(root) if root.is_dir() else ()))
    if not any(name == "evals" or name.startswith(("benchmark.", "judge.")) for name in names):
        raise InputError(NO_BENCHMARK, root.resolve())


def known_files(folder: Path, *names: Container[str]) -> dict[str, Path]:
    """Return a folder's files that have one of these names in any case, by lower-case name."""
    known: dict[str, Path] = {}
    for entry in sorted(os.listdir(folder)):
        if entry.lower() in known:
            raise InputError(f"{known[entry.lower()].name} is here too. Keep one.", folder / entry)
        if any(entry.lower() in each for each in names):
            known[entry.lower()] = folder / entry
    return known


def eval_folders(
    root: Path, judge_files: Container[str], suffixes: Collection[str]
) -> list[EvalFolder]:
    """Return the folders under `evals/`, by id. `suffixes` are those of settings files."""
    names = {"prompt.md", *CASE_FILES, *(f"eval.{each}" for each in suffixes)}
    home = root / "evals"
    if home.is_dir() and (stray := known_files(home, names, judge_files)):
        path = next(iter(stray.values()))
        raise InputError("Move this into an eval's folder, or beside benchmark.toml.", path)
    found = (each for folder in _folders(home) for each in _walk(folder, home, names, judge_files))
    return sorted(found, key=lambda each: (each.id.lower(), each.id))


def _folders(parent: Path) -> list[Path]:
    entries = os.scandir(parent) if parent.is_dir() else ()
    return [Path(entry) for entry in entries if entry.is_dir() and not is_litter(entry.name)]


def _walk(folder: Path, home: Path, *names: Container[str]) -> Iterator[EvalFolder]:
    known = known_files(folder, *names, CONTROL_FILES)
    others = [
        path
        for entry in os.scandir(folder)
        if entry.is_file()
        and not is_litter(entry.name)
        and (path := Path(entry)) not in known.values()
    ]
    for inner in _folders(folder):
        if inner.name != "workspace" or not known:
            nested = list(_walk(inner, home, *names))
            yield from nested
            if known and not nested:
                others += files_under(inner)
    if known:
        # Some file systems spell an accent as two characters, and an id must not depend on that.
        name = normalize("NFC", folder.relative_to(home).as_posix())
        yield EvalFolder(clean_id(name), folder, known, others)
