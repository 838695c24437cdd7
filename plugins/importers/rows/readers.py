"""Reads rows from each of the ways in which a file may hold them."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeAlias

from openeval import InputError, Json, parse_json
from openeval.plugins._shared.json_stream import JsonStream
from openeval.plugins.importers.json_lines import Line, json_lines
from openeval.plugins.importers.records import joined, read_object, unpacked_name
from openeval.plugins.importers.rows.conversations import as_messages
from openeval.plugins.importers.rows.fields import Fields
from openeval.plugins.importers.rows.layouts import ROW_LISTS, WRAPPERS
from openeval.unstable import Shape, dumps, encode_text, head_of, open_text, text_rows

Rows: TypeAlias = Iterator[Line | InputError]
RowsReader: TypeAlias = Callable[[Path, dict[str, Json]], Rows]
"""Yields a file's rows, and puts what else the file holds in the dict."""
_THREADS = ("conversation_id", "session_id", "thread_id", "chat_id")
OPENS_LISTS = re.compile(rb"\s*\[\s*\[")


def table_rows(path: Path, column: str) -> Rows:
    """Yield the rows of CSV or TSV, whose header is the line that has `column`."""
    delimiters = "\t" if unpacked_name(path).suffix.lower() == ".tsv" else ",;\t|"
    with open_text(path) as file:
        lines = (re.sub(r"\r\n?", "\n", line) for line in file)
        for row, number, _ in text_rows(lines, path, Shape(column, needs_key=True), delimiters):
            yield Line(number, dumps(row), row)


def line_rows(path: Path, header: dict[str, Json]) -> Rows:
    """Yield the lines of JSONL, or the elements of one array."""
    return json_lines(path)


def whole_object(path: Path, header: dict[str, Json]) -> Rows:
    """Yield a JSON object as one row."""
    value, raw = read_object(path)
    yield Line(1, raw, value)


def one_conversation(path: Path, header: dict[str, Json]) -> Rows:
    """Yield, as one row, a file with a message on each line."""
    lines: list[Line] = []
    for line in json_lines(path):
        if isinstance(line, InputError):
            raise line
        if lines and Fields(line.value).first(_THREADS) != Fields(lines[0].value).first(_THREADS):
            problem = "This message starts another conversation. Give each a row with `messages`."
            raise InputError(problem, path, line.number)
        lines.append(line)
    yield Line(1, joined([line.raw for line in lines]), {"messages": [e.value for e in lines]})


def column_rows(path: Path, header: dict[str, Json]) -> Rows:
    """Yield the rows of a JSON object that has a member for each column."""
    for row in transposed(read_object(path)[0]):
        yield Line(1, dumps(row), row)


def transposed(table: dict[str, Json]) -> list[dict[str, Json]]:
    """Return the rows of an object that has a member for each column, as pandas writes it."""
    columns = [
        [*each.values()] if isinstance(each, dict) and all(map(str.isdecimal, each)) else each
        for each in table.values()
    ]
    sizes = {
        len(each) if isinstance(each, list) and not as_messages(each) else 0 for each in columns
    }
    if len(sizes) > 1 or not any(sizes) or len(columns) < 2:
        return []
    return [dict(zip(table, cells, strict=True)) for cells in zip(*columns, strict=True)]


def message_lists(path: Path, header: dict[str, Json]) -> Rows:
    """Yield a row for each list of messages, be it a line or an element of one array."""
    with open_text(path) as file:
        if OPENS_LISTS.match(head_of(path)):
            stream = JsonStream(file, path)
            for _ in stream.elements("[", "]"):
                each = stream.value("")
                yield Line(each.line, encode_text(each.text), {"messages": each.value})
            stream.end()
            return
        for number, text in enumerate(file, 1):
            try:
                if text.strip():
                    messages = parse_json(text, path, number)
                    yield Line(number, encode_text(text), {"messages": messages})
            except InputError as error:
                yield error


def nested_rows(path: Path, header: dict[str, Json]) -> Rows:
    """Yield the rows in the lists of one object, and put its other members in `header`."""
    with open_text(path) as file:
        stream = JsonStream(file, path)
        yield from _members(stream, path, header, WRAPPERS)
        stream.end()


def _members(
    stream: JsonStream, path: Path, header: dict[str, Json], wrappers: tuple[str, ...]
) -> Rows:
    for _ in stream.elements("{", "}"):
        key = stream.key()
        if key in wrappers and stream.peek() == "{":
            yield from _members(stream, path, header, ())
        elif key in ROW_LISTS and stream.peek() == "[":
            for each in (stream.value(key) for _ in stream.elements("[", "]")):
                if isinstance(each.value, dict):
                    yield Line(each.line, encode_text(each.text), each.value)
                else:
                    yield InputError(f"Each of '{key}' must be a JSON object.", path, each.line)
        else:
            header[key] = stream.value(key).value
