"""Which files a benchmark folder has."""

import os
import re
from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

from openeval.core.benchmark.cases import CASE_FILES, FRAME_FILES, ROW_SUFFIXES
from openeval.core.benchmark.misnamed import is_named_in, refuse_misnamed, refuse_unclaimed
from openeval.core.benchmark.templates import placeholders
from openeval.core.errors import InputError
from openeval.core.events.ids import clean_id
from openeval.core.recording.file_trees import files_under, is_litter
from openeval.core.text import read_text

CONTROL_FILES = tuple(f"controls.{suffix}" for suffix in ROW_SUFFIXES)
_MAY_BE_DATA = {*CASE_FILES[2:], *FRAME_FILES, *CONTROL_FILES[2:]}
"""Names that a judge's own data often has too, such as `cases.json` for the tests that it runs."""
_CASES_TABLE = re.compile(r"(?m)^[ \t]*(\[\s*cases\s*\]|cases\s*[=:.])")
_CODE = (".py", ".ts", ".js", ".mjs")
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

    @property
    def settings_files(self) -> list[Path]:
        """Its `eval.*` files."""
        return _settings_among(self.known)

    def inputs(self, trees: Sequence[str], cases: Sequence[Path] = ()) -> list[Path]:
        """Return the `others`, less its `cases`, its system message and the workspace's folders."""
        starts = [self.path / name for name in trees]
        if "prompt.md" in self.known:
            starts += known_files(self.path, ["system.md"]).values()
        inputs = (path for path in self.others if not any(map(path.is_relative_to, starts)))
        return [path for path in inputs if all(path.resolve() != each.resolve() for each in cases)]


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
    shared = list(known_files(root, judge_files).values())
    wanted = (names, FRAME_FILES, judge_files)
    found = [each for inner in _folders(home) for each in _walk(inner, home, shared, *wanted)]
    settings = [path for each in found for path in each.settings_files]
    for name, path in known_files(home, names, judge_files).items() if home.is_dir() else ():
        if name not in CASE_FILES or not is_named_in(path, settings):
            raise InputError("Move this into an eval's folder, or beside benchmark.toml.", path)
    return sorted(found, key=lambda each: (each.id.lower(), each.id))


def _settings_among(known: dict[str, Path]) -> list[Path]:
    return [path for name, path in known.items() if name.startswith("eval.")]


def _is_judges(name: str, known: dict[str, Path], code: list[Path]) -> bool:
    """Tell whether a file that may hold cases or controls is only a judge's data."""
    prompt = known.get("prompt.md")
    if name not in (*CASE_FILES, *FRAME_FILES) or known.keys() & CASE_FILES[:2]:
        return is_named_in(known[name], code)
    has_table = any(_CASES_TABLE.search(read_text(path)) for path in _settings_among(known))
    if has_table and not is_named_in(known[name], code):
        return False
    if not prompt:
        return is_named_in(known[name], code)
    system = known_files(prompt.parent, ["system.md"]).values()
    if any(placeholders(read_text(path)) for path in (prompt, *system)):
        return False
    if is_named_in(known[name], code):
        return True
    raise InputError(
        "The prompt reads no {{key}}, so these may not be its cases. Add a placeholder to the "
        "prompt, or give this file another name.",
        known[name],
    )


def _folders(parent: Path) -> list[Path]:
    entries = os.scandir(parent) if parent.is_dir() else ()
    return [Path(entry) for entry in entries if entry.is_dir() and not is_litter(entry.name)]


def _walk(
    folder: Path, home: Path, above: list[Path], *names: Container[str]
) -> Iterator[EvalFolder]:
    """Yield the evals at and under a folder. `above` are the known files of those around it."""
    known = known_files(folder, *names, CONTROL_FILES)
    code = [path for path in (*above, *known.values()) if path.name.lower().startswith("judge.")]
    files = [Path(e) for e in os.scandir(folder) if e.is_file() and not is_litter(e.name)]
    code += (path for path in files if path.suffix in _CODE)
    is_data = known.keys() <= _MAY_BE_DATA and any(p.name.lower() == "prompt.md" for p in above)
    # Text comes first: beside it, a workbook is what it was saved from.
    for name in sorted(known.keys() & _MAY_BE_DATA, key=lambda name: (name in FRAME_FILES, name)):
        is_original = name in FRAME_FILES and not known.keys().isdisjoint(CASE_FILES)
        if is_data or is_original or _is_judges(name, known, code):
            del known[name]
    others = [path for path in files if path not in known.values()]
    if not is_data:
        refuse_misnamed(others, known, [*code, *_settings_among(known)])
        refuse_unclaimed(others, code)
    for inner in _folders(folder):
        if known and inner.name.lower() == "workspace" and not (folder / "workspace").is_dir():
            raise InputError("A candidate gets only a folder named 'workspace'. Rename it.", inner)
        if inner.name != "workspace" or not known:
            nested = list(_walk(inner, home, [*above, *known.values()], *names))
            yield from nested
            if known and not nested:
                others += files_under(inner)
    if known:
        # Some file systems spell an accent as two characters, and an id must not depend on that.
        name = normalize("NFC", folder.relative_to(home).as_posix())
        yield EvalFolder(clean_id(name), folder, known, others)
