"""Reads JSONL, or a JSON array, a record at a time, so that one bad record spoils no other."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from openeval import InputError, Json, parse_json
from openeval.plugins._shared.json_stream import JsonStream
from openeval.unstable import MAX_RECORD_BYTES, Bookmark, head_of, open_text, open_utf8

_OPENS_AN_OBJECT = re.compile(rb'(?m)^(\xef\xbb\xbf)?[ \t]*\{[ \t]*"')
_OPENS_AN_ARRAY = re.compile(rb'(\xef\xbb\xbf)?\s*\[\s*\{\s*"')
_LINES_TO_SNIFF = 20
_SKIPPED_AT_ONCE = 1 << 20


class Line(NamedTuple):
    """One record, with the line that it starts on and its own bytes."""

    number: int
    raw: bytes
    value: dict[str, Json]
    end: int = 0
    """In JSONL, the bytes up to its line feed, if it has one."""


START = Bookmark(0, 0, 0)


def json_lines(path: Path, after: Bookmark = START) -> Iterator[Line | InputError]:
    """Yield each object of a file, or the error of a record that is none."""
    return _elements(path) if _OPENS_AN_ARRAY.match(head_of(path)) else _lines(path, after)


def _elements(path: Path) -> Iterator[Line | InputError]:
    with open_text(path) as file:
        stream = JsonStream(file, path)
        for _ in stream.elements("[", "]"):
            each = stream.value("")
            if isinstance(each.value, dict):
                yield Line(each.line, each.text.encode(), each.value)
            else:
                yield InputError("Each element must be a JSON object.", path, each.line)
        stream.end()


def _lines(path: Path, after: Bookmark) -> Iterator[Line | InputError]:
    with open_utf8(path) as file:
        end = 0
        while skipped := file.read(min(after.size - end, _SKIPPED_AT_ONCE)):
            end += len(skipped)
        lines = iter(lambda: file.readline(MAX_RECORD_BYTES), b"")
        for number, raw in enumerate(lines, after.lines + 1):
            end += len(raw)
            if len(raw) == MAX_RECORD_BYTES:
                raise InputError(
                    f"A line holds at most {MAX_RECORD_BYTES >> 20} MiB.", path, number
                )
            if not raw.removeprefix(b"\xef\xbb\xbf").strip():
                continue
            try:
                value = parse_json(raw, path, number)
                if not isinstance(value, dict):
                    raise InputError("Each line must be a JSON object.", path, number)
            except InputError as error:
                yield error
            else:
                yield Line(number, raw, value, end if raw.endswith(b"\n") else 0)


def first_lines(path: Path, head: bytes, most: int = _LINES_TO_SNIFF) -> Iterator[dict[str, Json]]:
    """Yield a file's first few objects, which tell its format."""
    if _OPENS_AN_OBJECT.search(head) or _OPENS_AN_ARRAY.match(head):
        with suppress(InputError):  # Damage is for reading to report.
            lines = islice(json_lines(path), most)
            yield from (line.value for line in lines if isinstance(line, Line))
