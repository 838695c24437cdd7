"""Gives a folder its cases' own criteria, and the judges by which the judge model grades them.

Each part of a long list has a judge of its own, so that it is priced, timed, kept and tried again
like any other judgment.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from openeval.core.benchmark.case_criteria import case_criteria
from openeval.core.benchmark.definition import Folder, JudgeRef, JudgeSpec
from openeval.core.benchmark.own_criteria import OwnRow
from openeval.core.benchmark.rows import Row
from openeval.core.benchmark.withholding import BenchmarkBuffer
from openeval.core.codec import compact, loads
from openeval.core.errors import InputError

GRADER = "cases.criteria"
"""The judge's name in an eval that has no rubric to lend it one: that of the setting."""


def with_case_criteria(
    folder: Folder, column: str, cases: Mapping[str, Row], path: Path, buffer: BenchmarkBuffer
) -> Folder:
    """Read each case's criteria into a folder, from the rows as they are stored: less secrets."""
    assert folder.cases
    found: dict[str, list[OwnRow]] = {}
    stored = loads(buffer.blobs[folder.cases]) if folder.cases in buffer.originals else None
    rows = stored.items() if stored else ((case, row.values) for case, row in cases.items())
    for (case, values), row in zip(rows, cases.values(), strict=True):
        try:
            criteria = case_criteria(values, column)
        except InputError as error:
            raise row.error(f"Case '{case}': {error.message}", path) from None
        found[case] = [
            OwnRow(c.id, c.text, list(c.categories), c.weight, c.optional, c.part, c.in_tree)
            for c in criteria
        ]
    return replace(folder, criteria_column=column, case_criteria=found)


def graders(judge: JudgeRef, folder: Folder, buffer: BenchmarkBuffer) -> Iterator[JudgeRef]:
    """Yield a judge for each part of a folder's longest list. The first keeps what it declares."""
    spec = JudgeSpec(**loads(buffer.original(judge.spec)))
    parts = max(each.part for criteria in folder.case_criteria.values() for each in criteria)
    for part in range(1, parts + 1):
        spec = replace(spec, criteria_column=folder.criteria_column, part=part)
        if part == 1:
            yield replace(judge, spec=buffer.put_json(compact(spec)), part=part)
        else:
            address, name = buffer.put_json(compact(replace(spec, criteria=[]))), judge.kind
            later = replace(judge, spec=address, kind=f"{name}#{part}", part=part)
            yield replace(later, criteria=(), tags=())


def refuse_taken_ids(folder: Folder, owners: Mapping[str, str], path: Path) -> None:
    """Raise `InputError` if a case gives a criterion an id that one of its judges declares."""
    for case, criteria in folder.case_criteria.items() if owners else ():
        if taken := next((each.id for each in criteria if each.id in owners), None):
            message = f"Case '{case}' has the criterion '{taken}', which {owners[taken]} declares."
            raise InputError(f"{message} Change one id.", path)
