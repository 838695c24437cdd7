"""Reads a cases file, which has one eval a row, and gives each row its id."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from openeval.core.benchmark.frame_rows import parquet_rows, rows_of_frame, workbook_rows
from openeval.core.benchmark.json_rows import json_rows
from openeval.core.benchmark.rows import CaseRow, Row, Shape
from openeval.core.benchmark.table_rows import text_rows
from openeval.core.benchmark.templates import CaseData, placeholders, values_read
from openeval.core.codec import Json, address_of, dumps
from openeval.core.errors import InputError, suggestion
from openeval.core.events.ids import clean_id
from openeval.core.text import read_text

__all__ = ["CaseRow", "ids_of", "read_rows", "rows_of_frame"]

ROW_SUFFIXES = tuple(
    f"{kind}{gz}" for gz in ("", ".gz") for kind in ("csv", "jsonl", "tsv", "json")
)
CASE_FILES = tuple(f"cases.{suffix}" for suffix in ROW_SUFFIXES)
FRAME_FILES = ("cases.parquet", "cases.parquet.gz", "cases.xlsx", "cases.xlsx.gz")
"""Beside one of `CASE_FILES`, these are taken for what it was saved from."""

_HASH_CHARS = 12
_LINE = re.compile(r".*\n|.+")
"""A `StringIO` would copy the text, at four bytes a character."""
_ANSWERS = ("answer", "correct", "gold", "label", "target", "class", "expected")
"""A column such as `label_id` names no case, since a corrected target would change it."""


def read_rows(path: Path, prompt_template: str = "") -> list[CaseRow]:
    """Return the rows of a CSV, TSV, JSON, JSONL, Parquet or .xlsx file, which may be gzipped.

    The template's placeholders help to find a header under titles, or a list deep in an object.
    Raises `InputError`, with the file and the row, for what cannot be read.
    """
    shape = Shape(reads=[name for name, _ in placeholders(prompt_template)])
    return [row.values for row in numbered_rows(path, shape)]


def kind_of(name: str) -> str:
    """Return the ending of a file's name that tells its format, such as `csv`."""
    return name.lower().removesuffix(".gz").rpartition(".")[2]


def is_binary(name: str) -> bool:
    """Tell whether a file of this name holds its cases in another form than text."""
    return kind_of(name) in ("parquet", "xlsx")


def numbered_rows(path: Path, shape: Shape) -> Iterator[Row]:
    """Yield the rows of a file, each with its place."""
    kind = kind_of(path.name)
    if kind not in ("csv", "tsv", "json", "jsonl", "ndjson", "parquet", "xlsx"):
        message = "Cases are read from .csv, .tsv, .json, .jsonl, .parquet or .xlsx. Save it so."
        raise InputError(message, path)
    if shape.columns and kind not in ("csv", "tsv", "xlsx"):
        raise InputError("This file names its columns. Remove `columns` under [cases].", path)
    if shape.rows is not None and kind in ("csv", "tsv", "parquet"):
        raise InputError("This file is one table. Remove `rows` under [cases].", path)
    if kind == "parquet":
        return parquet_rows(path)
    if kind == "xlsx":
        return workbook_rows(path, shape)
    if kind in ("csv", "tsv"):
        lines = (line[0] for line in _LINE.finditer(read_text(path)))
        return text_rows(lines, path, shape, "\t" if kind == "tsv" else ",;\t|")
    return json_rows(read_text(path), path, shape)


def ids_of(
    rows: Sequence[Row], template: str, column: str | Literal[False] | None, path: Path | None
) -> list[str]:
    """Return each row's id. It keeps no row, so they may be packed.

    The id is in `column`, or else in `id`, or else in a `*_id`, `uid` or `key` that is unique.
    Failing those, or with False for `column`, it is a hash of the values that the template reads.
    Raises `InputError`, with the row's place, for an id that is missing or repeated.
    """
    if column is None:
        column = naming_column(rows) or False
    if column is False:
        return _hashes(rows, template, path)
    places: dict[str, int] = {}
    hint = "Or, under [cases], set `id` to another column, or to false for ids of our making."
    for at, row in enumerate(rows):
        if not (case := _id_in(row, column)):
            near = "" if column in CaseData(row.values) else f" {suggestion(column, row.values)}"
            problem = f"This case needs an '{column}': text or a whole number.{near}"
            raise row.error(f"{problem} {hint}", path)
        if case in places:
            problem = f"The id '{case}' is also on {rows[places[case]].place}. Change one."
            raise row.error(f"{problem} {hint}", path)
        places[case] = at
    return list(places)


def _id_in(row: Row, column: str) -> str:
    value = row.values[column] if column in row.values else CaseData(row.values).get(column)
    return clean_id(str(value).strip()) if type(value) in (str, int) else ""


def naming_column(rows: Sequence[Row]) -> str | None:
    """Return the column that names the rows by default, if there is one."""
    # Sorted, since the rows of JSON may each have their keys in another order.
    shapes = sorted({tuple(row.values) for row in rows})
    keys = dict.fromkeys(key for shape in shapes for key in shape)
    if own := next((key for key in keys if key.lower() == "id"), None):
        return own
    for key in keys:
        name = key.lower()
        if name in ("uid", "key") or (name.endswith("_id") and not name.startswith(_ANSWERS)):
            ids = {_id_in(row, key) for row in rows}
            if len(ids - {""}) == len(rows):
                return key
    return None


def _hashes(rows: Sequence[Row], template: str, path: Path | None) -> list[str]:
    """Make each row an id from what the template reads of it.

    Rows that read alike are numbered in the order of their other values, and not the file's.
    """
    ids = []
    for row in rows:
        try:
            read = values_read(template, row.values) or _sorted(row)
        except InputError as error:
            raise row.error(error.message, path) from None
        ids.append(address_of(dumps(read))[:_HASH_CHARS])
    counts, seen = Counter(ids), Counter[str]()
    alike = ((dumps(_sorted(row)), at) for at, row in enumerate(rows) if counts[ids[at]] > 1)
    for _, at in sorted(alike):
        seen[digest := ids[at]] += 1
        if seen[digest] > 1:
            ids[at] = f"{digest}-{seen[digest]}"
    return ids


def _sorted(row: Row) -> list[Json]:
    return [[key, row.values[key]] for key in sorted(row.values)]
