"""Checks the rules that span a benchmark's files: each eval has a judge, and each id one owner."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from openeval.core.benchmark.case_graders import refuse_taken_ids
from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.stored_cases import StoredCases
from openeval.core.codec import ReadBlob
from openeval.core.errors import InputError
from openeval.core.text import read_text

_NO_JUDGE = (
    "This eval has no judge. Add judge.md, judge.py or judge.ts. To compare the answer with a "
    'target, add [judges.correct] with use = "match" to benchmark.toml.'
)


def check_folders(
    definition: Definition,
    places: Mapping[str, Path],
    cases: Mapping[str, Path],
    read_blob: ReadBlob,
) -> None:
    """Raise `InputError` at the first fault. Each folder has a place, and may have `cases`."""
    for name, folder in definition.folders.items():
        judges, place = definition.judges(definition.lineage(name)).items(), places[name]
        if folder.prompt and not judges:
            raise InputError(_NO_JUDGE, place)
        owners = _owners(((c.id, j) for j, ref in judges for c in ref.criteria or ()), place)
        _owners(((tag.id, judge) for judge, ref in judges for tag in ref.tags), place)
        if folder.case_criteria:
            refuse_taken_ids(folder, owners, cases[name])
        _refuse_hidden_judge(definition, name, places)
    _refuse_hidden_cases(definition, cases, read_blob)


def _refuse_hidden_judge(definition: Definition, name: str, places: Mapping[str, Path]) -> None:
    """Refuse a judge's file in `evals/shared/` that would have the name of the benchmark's own."""
    if name.startswith("shared/") and "shared" in (lineage := definition.lineage(name)):
        counted = definition.judges(lineage).values()
        for judge in definition.folders["shared"].judges:
            if (path := places["shared"] / judge.kind).is_file() and judge not in counted:
                message = f"For {name}, the benchmark's own judge is also 'shared/{judge.kind}'."
                raise InputError(f"{message} Rename this folder.", path)


def _refuse_hidden_cases(
    definition: Definition, cases: Mapping[str, Path], read_blob: ReadBlob
) -> None:
    """Refuse a case that has the id of an eval in a folder below, since only one could run."""
    ids_in = cache(lambda address: StoredCases(read_blob(address)))
    for name, folder in definition.folders.items():
        for outer in definition.lineage(name)[1:] if folder.prompt else ():
            if not (
                definition.folders[outer].prompt and (address := definition.folders[outer].cases)
            ):
                continue
            inner = name[len(outer) + 1 :]
            own = (f"{inner}/{case}" for case in ids_in(folder.cases)) if folder.cases else [inner]
            if case := next(filter(ids_in(address).__contains__, own), None):
                message = f"The case '{case}' has the id of an eval in the folder {name}."
                raise InputError(f"{message} Rename one.", cases[outer])


def _owners(declared: Iterable[tuple[str, str]], folder: Path) -> dict[str, str]:
    """Return the judge of each id, or raise `InputError` if one has two."""
    owners: dict[str, str] = {}
    for name, judge in declared:
        if (first := owners.setdefault(name, judge)) != judge:
            message = f"Both {first} and {judge} declare '{name}'. An id belongs to one judge."
            if not (path := folder / first).is_file():
                raise InputError(message, folder)
            raise InputError(message, path, read_text(path).partition(name)[0].count("\n") + 1)
    return owners
