"""Reads a cases file, which has one eval a row. A table's text is never retyped."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

from openeval.core.codec import Json
from openeval.core.errors import InputError
from openeval.core.events.ids import clean_id
from openeval.core.text import MAX_FILE_BYTES, parse_json, read_text

ROW_SUFFIXES = tuple(
    f"{kind}{gz}" for gz in ("", ".gz") for kind in ("csv", "jsonl", "tsv", "json")
)
CASE_FILES = tuple(f"cases.{suffix}" for suffix in ROW_SUFFIXES)
CaseRow = dict[str, Json]

_TITLE_ROWS = 20
_BETWEEN_ELEMENTS = re.compile(r"[\s,]*")


def read_cases(path: Path) -> dict[str, tuple[int, CaseRow]]:
    """Return each row by its id, with its line."""
    cases: dict[str, tuple[int, CaseRow]] = {}
    for line, row in read_rows(path, "id"):
        value = next((value for key, value in row.items() if key.lower() == "id"), None)
        case = clean_id(str(value).strip()) if type(value) in (str, int) else ""
        if not case:
            raise InputError("This case needs an 'id': text or a whole number.", path, line)
        if case in cases:
            raise InputError(f"The id '{case}' is also on line {cases[case][0]}.", path, line)
        cases[case] = line, row
    if not cases:
        raise InputError("The file holds no case. Add a row, or delete the file.", path, 1)
    return cases


def read_rows(path: Path, column: str) -> Iterator[tuple[int, CaseRow]]:
    """Yield the rows of JSONL, a JSON array, or a table whose header is the row with `column`."""
    text, name = read_text(path), path.name.lower().removesuffix(".gz")
    if name.endswith((".csv", ".tsv")):
        return _csv_rows(text, path, column, "\t" if name.endswith(".tsv") else ",;\t|")
    if re.match(r"\s*\{\s*\n", text):
        raise InputError("The file must be a JSON array of objects, or an object a line.", path, 1)
    return _array_rows(text, path) if re.match(r"\s*\[", text) else _json_rows(text, path)


def _array_rows(text: str, path: Path) -> Iterator[tuple[int, CaseRow]]:
    line, counted, end, decoder = 1, 0, text.index("[") + 1, json.JSONDecoder()
    for row in parse_json(text, path):
        gap = _BETWEEN_ELEMENTS.match(text, end)
        start = gap.end() if gap else end
        line, counted = line + text.count("\n", counted, start), start
        end = decoder.raw_decode(text, start)[1]
        yield line, _checked(row, "element", path, line)


def _checked(row: Json, what: str, path: Path, line: int) -> CaseRow:
    if not isinstance(row, dict):
        raise InputError(f"Each {what} must be a JSON object.", path, line)
    _check_keys(list(row), path, line)
    return row


def _json_rows(text: str, path: Path) -> Iterator[tuple[int, CaseRow]]:
    for line, source in enumerate(text.split("\n"), 1):
        if source.strip():
            row = parse_json(source.removeprefix("\ufeff"), path, line)
            yield line, _checked(row, "line", path, line)


def _csv_rows(text: str, path: Path, column: str, delimiters: str) -> Iterator[tuple[int, CaseRow]]:
    lines = io.StringIO(text).readlines()
    line, delimiter, header = _header(lines, path, column, delimiters)
    _check_keys([name for name in header if name], path, line)
    csv.field_size_limit(MAX_FILE_BYTES)
    # Spaces belong to a value, unless the header shows that they follow every separator.
    spaced = lines[line - 1].count(f"{delimiter} ") == lines[line - 1].count(delimiter) > 0
    reader = csv.reader(lines[line:], delimiter=delimiter, strict=True, skipinitialspace=spaced)
    start = line
    try:
        for cells in reader:
            first, line = line + 1, start + reader.line_num
            if not any(cell.strip() for cell in cells):
                continue
            if delimiter == "\t" and _is_ambiguous(cells, lines[first - 1 : line], header, column):
                raise InputError(
                    f"A quote here and one on line {line} may be plain text, or may enclose one "
                    'value that holds tabs. If they are text, write "Hi as """Hi". Otherwise '
                    "save the table as CSV.",
                    path,
                    first,
                )
            if len(cells) == 1 < len(list(filter(None, header))):
                message = f"This line has no {delimiter!r}, so it is no row. Remove or complete it."
                raise InputError(message, path, first)
            row = dict(zip(header, cells + [""] * len(header), strict=False))
            unnamed = (cell for i, cell in enumerate(cells) if i >= len(header) or not header[i])
            if any(cell.strip() for cell in unnamed):
                raise InputError(
                    f"This row has a value in a column without a name. Name the column, or put "
                    f"quotes around text that holds {delimiter!r}.",
                    path,
                    first,
                )
            row.pop("", None)
            yield first, row
    except csv.Error as error:
        raise InputError(
            f"A quote is misplaced or never closed: {error}.", path, line + 1
        ) from None


def _is_ambiguous(cells: list[str], lines: list[str], header: list[str], column: str) -> bool:
    """Tell whether a row with quoted tabs would also be valid rows if its quotes were text.

    Spreadsheets quote a TSV's values, and many other programs never do.
    """
    if not any("\t" in cell for cell in cells):
        return False
    key = [name.lower() for name in header].index(column)
    rows = [text.rstrip("\r\n").split("\t") for text in lines if text.strip()]
    return all(
        max(key, 1) < len(row) <= len(header) and row[key].strip() and '"' not in row[key]
        for row in rows
    )


def _header(
    lines: list[str], path: Path, column: str, delimiters: str
) -> tuple[int, str, list[str]]:
    for line, text in enumerate(lines[:_TITLE_ROWS], 1):
        splits = [
            (
                delimiter,
                [
                    name.strip()
                    for name in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
                ],
            )
            for delimiter in delimiters
        ]
        fitting = [split for split in splits if column in map(str.lower, split[1])]
        if fitting:
            return line, *max(fitting, key=lambda split: len(split[1]))
    raise InputError(f"The table needs a header row with a column '{column}'.", path, 1)


def _check_keys(keys: list[str], path: Path, line: int) -> None:
    lowered = [key.lower() for key in keys]
    if len(set(lowered)) < len(keys):
        twice = next(key for key in lowered if lowered.count(key) > 1)
        raise InputError(f"'{twice}' is here twice. Keys ignore letter case.", path, line)
