"""Writes a draw as a table for people to fill in, and reads it however they have saved it."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from openeval.core.benchmark.cases import is_binary, kind_of, numbered_rows
from openeval.core.benchmark.rows import Row, Shape, checked
from openeval.core.benchmark.table_rows import text_rows
from openeval.core.errors import InputError
from openeval.core.events.secrets import mask_keys
from openeval.core.reporting.cells import LONGEST_CELL, literal_cell
from openeval.core.text import as_text, escape_controls, one_line, read_text
from openeval.store.labels.exhibits import Exhibit, Part
from openeval.store.labels.tasks import Task, requirement

_COLUMNS = (
    *("number", "eval_run", "eval", "model", "criterion", "requirement"),
    *("prompt", "case", "response", "label", "note", "labelled_by", "done_by", "wording"),
)
_NEEDED = ("eval_run", "criterion", "label")
_SHAPE = Shape("eval_run", needs_key=True, reads=_NEEDED)
_CUT = "\n[… cut here. The viewer's Label page has more …]\n"
_LEAST_ROOM = 200


class SheetRow(NamedTuple):
    """What a row of a filled table says, as text."""

    eval_run: str
    criterion: str
    label: str
    note: str
    wording: str
    requirement: str
    labelled_by: str
    source: Row


def read_sheet(path: Path) -> Iterator[SheetRow]:
    """Yield the rows in which a label or a note is written."""
    # Excel calls a table with tabs a .txt.
    if kind_of(path.name) in ("txt", "tab"):
        rows = text_rows(io.StringIO(read_text(path)), path, _SHAPE, "\t,;")
    else:
        rows = numbered_rows(path, _SHAPE)
    for row in rows:
        values = {key.strip().lower(): value for key, value in checked(row, path).values.items()}
        if missing := [name for name in _NEEDED if name not in values]:
            raise row.error(f"The table has no column '{missing[0]}'.", path)
        cells = (values.get(name) for name in SheetRow._fields[:-1])
        texts = ("" if each is None else as_text(each).strip().removeprefix("'") for each in cells)
        eval_run, criterion, label, note, wording, asked, person = texts
        if label or note:
            yield SheetRow(eval_run, criterion, label, note, wording, asked, one_line(person), row)


def require_replaceable(path: Path) -> None:
    """Refuse a path that holds anything but a table of ours that nobody has written in."""
    if is_binary(path.name) or kind_of(path.name) in ("tsv", "json", "jsonl"):
        raise InputError("The table is written as CSV. Give it a name that ends in .csv.", path)
    if not path.parent.is_dir():
        raise InputError("Its folder does not exist.", path)
    if path.exists() and not (path.is_file() and _is_untouched(path)):
        raise InputError(
            "This file exists and may hold labels, so it is kept. Give --output a new name.", path
        )


def _is_untouched(path: Path) -> bool:
    try:
        text = read_text(path)
        is_ours = text.partition("\n")[0] == ",".join(_COLUMNS)
        rows = text_rows(io.StringIO(text), path, _SHAPE, ",")
        return not text or (
            is_ours and not any(r.values["label"] or r.values["note"] for r in rows)
        )
    except InputError:
        return False


def write_sheet(path: Path, tasks: Iterable[tuple[Task, Exhibit]], secrets: Sequence[str]) -> None:
    """Write a row for each criterion of each task. The file appears whole, and is its owner's."""
    with TemporaryDirectory(prefix=".openeval-sample-", dir=path.parent) as scratch:
        draft = Path(scratch, path.name)
        draft.touch(0o600)
        # Excel needs the BOM to read UTF-8. A program that keeps it spoils only `number`.
        with draft.open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(_COLUMNS)
            rows = (row for each in tasks for row in _rows(*each, secrets))
            writer.writerows((number, *row) for number, row in enumerate(rows, 1))
        draft.replace(path)


def _rows(task: Task, exhibit: Exhibit, secrets: Sequence[str]) -> Iterator[Iterable[str]]:
    run = task.run
    prompt, case, response = (
        _joined([each._replace(text=mask_keys(each.text, secrets)) for each in parts], plain)
        for parts, plain in (
            (exhibit.prompt, "user"),
            (exhibit.case, None),
            (exhibit.work, "assistant"),
        )
    )
    for criterion in task.criteria:
        people = sorted(each.actor for each in task.labels if each.criterion == criterion.id)
        asked = requirement(criterion, exhibit.contexts.get(criterion.id, ()))
        texts = [run.id, run.eval, run.model, criterion.id, asked, prompt, case, response]
        texts += ("", "", "", ", ".join(people), task.marks.get(criterion.id, ""))
        yield [literal_cell(mask_keys(each, secrets)) for each in texts]


def _joined(parts: Sequence[Part], plain: str | None) -> str:
    """Fit parts into a cell by cutting the longest. One with the title `plain` stands alone."""
    if [each.title for each in parts] == [plain]:
        return _cut(escape_controls(parts[0].text), LONGEST_CELL)
    texts = [escape_controls(f"[{each.title}]\n{each.text}") for each in parts]
    sizes, room, longest = sorted(map(_size, texts)), LONGEST_CELL - 2 * len(texts), LONGEST_CELL
    for done, size in enumerate(sizes):
        if size * (len(sizes) - done) > room:
            longest = max(room // (len(sizes) - done), _LEAST_ROOM)
            break
        room -= size
    return _cut("\n\n".join(_cut(each, longest) for each in texts), LONGEST_CELL)


def _size(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _cut(text: str, longest: int) -> str:
    """Cut the middle, since an answer often comes last."""
    if _size(text) <= longest:
        return text
    units, kept = text.encode("utf-16-le"), (longest - len(_CUT)) // 2 * 2
    return _CUT.join(each.decode("utf-16-le", "ignore") for each in (units[:kept], units[-kept:]))
