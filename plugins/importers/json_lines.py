"""Reads JSONL a line at a time, so that one bad line spoils no other."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from openeval import InputError, Json, parse_json
from openeval.unstable import MAX_RECORD_BYTES, open_utf8

_OPENS_AN_OBJECT = re.compile(rb'(?m)^(\xef\xbb\xbf)?[ \t]*\{[ \t]*"')
_LINES_TO_SNIFF = 20


class Line(NamedTuple):
    number: int
    raw: bytes
    value: dict[str, Json]


def json_lines(path: Path) -> Iterator[Line | InputError]:
    with open_utf8(path) as file:
        for number, raw in enumerate(iter(lambda: file.readline(MAX_RECORD_BYTES), b""), 1):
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
                yield Line(number, raw, value)


def first_lines(path: Path, head: bytes) -> Iterator[dict[str, Json]]:
    """The objects on a file's first few lines, which tell its format."""
    if _OPENS_AN_OBJECT.search(head):
        with suppress(InputError):  # Damage is for reading to report.
            lines = islice(json_lines(path), _LINES_TO_SNIFF)
            yield from (line.value for line in lines if isinstance(line, Line))
