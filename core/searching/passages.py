"""The texts of a recording and of a judgment, and the passages in them that match a query."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from openeval.core.codec import Json, loads
from openeval.core.recording.model import Message, Recording, ToolCall
from openeval.core.recording.reading import readable, shown_items, tool_fields
from openeval.core.searching.query import Query
from openeval.core.text import as_text

PASSAGE_CHARACTERS = 2000
"""Matches that start within this of a passage's first belong to that passage."""
REASON = "reason"


class Found(NamedTuple):
    """A passage: the first match in some stretch of a text."""

    item: str
    """The id of a message or a tool call, or for a reason that of its criterion or tag."""
    part: str
    """A message's role; `tool name`, `tool input`, `tool error` or `tool output`; or `reason`."""
    text: str
    start: int
    end: int


def in_recording(query: Query, recording: Recording) -> list[Found]:
    """Return the passages in a recording's messages and tool calls, in order."""
    found: list[Found] = []
    for item in shown_items(recording)[0]:
        if isinstance(item, Message):
            found += _in_text(query, item.id, item.role, item.text)
        else:
            found += _in_call(query, item)
    return found


def in_reasons(query: Query, detail: bytes) -> list[Found]:
    """Return the passages in the reasons of a stored `JudgeDetail`."""
    fields = loads(detail)
    return [
        found
        for name, given in (*fields.get("scores", {}).items(), *fields.get("tags", {}).items())
        if "reason" in given
        for found in _in_text(query, name, REASON, given["reason"])
    ]


def _in_call(query: Query, call: ToolCall) -> list[Found]:
    found = _in_text(query, call.id, "tool name", call.name)
    for label, value in tool_fields(call):
        for text in _spellings(value, with_json='"' in query.text):
            if passages := _in_text(query, call.id, f"tool {label}", text):
                found += passages
                break
    return found


def _spellings(value: Json, with_json: bool) -> Iterator[str]:
    """Yield a value as the viewer shows it, then in the other forms that someone may look for."""
    yield readable(value)
    if not isinstance(value, str):
        if with_json:
            yield as_text(value)
    elif value[:1] in "{[" and "\\" in value:  # Tools often answer in JSON, with escapes.
        with suppress(ValueError, RecursionError):
            yield readable(loads(value.encode()))


def _in_text(query: Query, item: str, part: str, text: str) -> list[Found]:
    if not (spans := query.spans(text, PASSAGE_CHARACTERS)):
        return []
    if (shown := query.shown(text)) != text:
        spans = query.spans(shown, PASSAGE_CHARACTERS)
    return [Found(item, part, shown, start, end) for start, end in spans]
