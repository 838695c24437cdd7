"""Checks the rules that span a benchmark's files: each eval has a judge, and each id one owner."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from openeval.core.benchmark.case_graders import refuse_taken_ids
from openeval.core.benchmark.definition import Definition
from openeval.core.errors import InputError
from openeval.core.text import read_text

_NO_JUDGE = (
    "This eval has no judge. Add judge.md, judge.py or judge.ts. To compare the answer with a "
    'target, add [judges.correct] with use = "match" to benchmark.toml.'
)


def check_folders(
    definition: Definition, places: Mapping[str, Path], cases: Mapping[str, Path]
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
