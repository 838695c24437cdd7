"""Turns the cases that `evaluate` is given into evals with prompts."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from openeval.core.benchmark.cases import ids_of, read_rows
from openeval.core.benchmark.conversation import Conversation, conversation_of
from openeval.core.benchmark.frame_rows import rows_of_frame
from openeval.core.benchmark.rows import Row, checked
from openeval.core.benchmark.templates import CaseData, require_double_braces
from openeval.core.codec import Json, dumps, loads
from openeval.core.errors import InputError
from openeval.core.packed import packed

Cases = str | os.PathLike[str] | Iterable[Mapping[str, Any] | str]

_PROMPT_COLUMNS = ("prompt", "input", "question", "instruction", "messages")


class Case(NamedTuple):
    """One eval of an `evaluate`."""

    eval: str
    told: Conversation
    row: dict[str, Json]


def read_cases(
    cases: Cases, template: str | None, system: str, id: str | None, group: str
) -> Sequence[Case]:
    """Return every case with its prompt, or raise `InputError` before any is run."""
    given = enumerate(_rows(cases, template), 1)
    rows = packed(checked(Row(dict(row), number, "row"), None) for number, row in given)
    if not rows:
        raise InputError("There are no cases.")
    template = template or _only_prompt(rows[0].values)
    require_double_braces(template, rows[0].values)

    def case(name: str, row: Row) -> Case:
        try:
            prompt = conversation_of(template, row.values, system)
        except InputError as error:
            raise InputError(f"In the case '{name}': {error.message}") from None
        return Case(f"{group}/{name}" if group else name, prompt, row.values)

    return packed(map(case, ids_of(rows, template, id, None), rows))


def _rows(cases: Cases, template: str | None) -> Iterable[dict[str, Json]]:
    if isinstance(cases, str | os.PathLike):
        return read_rows(Path(cases), template or "")
    if hasattr(cases, "iloc"):
        return rows_of_frame(cases)
    if isinstance(cases, Mapping) or not isinstance(cases, Iterable):
        raise InputError("The cases must be a list of mappings, a data frame or a file's path.")
    return (_row(number, each) for number, each in enumerate(cases, 1))


def _row(number: int, case: object) -> dict[str, Json]:
    if isinstance(case, str):
        return {"prompt": case}
    if not isinstance(case, Mapping) or not case:
        raise InputError(f"Case {number} must be a mapping with values, and is {case!r:.80}.")
    try:
        row: dict[str, Json] = loads(dumps(dict(case)))
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"Case {number} must hold only plain JSON values: {error}.") from None
    return row


def _only_prompt(row: dict[str, Json]) -> str:
    found = [name for name in _PROMPT_COLUMNS if name in CaseData(row)]
    if len(found) != 1:
        raise InputError(
            f'Say what the function is asked, as in prompt="{{{{{next(iter(found or row))}}}}}". '
            f"The cases have: {', '.join(row)}."
        )
    return f"{{{{{found[0]}}}}}"
