"""The texts of a recording and of a judgment, and the passages in them that match a query."""

from contextlib import suppress
from typing import NamedTuple

from openeval.core.codec import Json, loads
from openeval.core.recording.model import Message, Recording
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
    occurs = query.occurs
    for item in shown_items(recording)[0]:
        if isinstance(item, Message):
            if occurs(item.text):
                found += _in_text(query, item.id, item.role, item.text)
            continue
        if occurs(item.name):
            found += _in_text(query, item.id, "tool name", item.name)
        for label, value in tool_fields(item):
            if occurs(text := readable(value)) or (
                (text := _respelt(value, query)) and occurs(text)
            ):
                found += _in_text(query, item.id, f"tool {label}", text)
    return found


def in_reasons(query: Query, detail: bytes) -> list[Found]:
    """Return the passages in the reasons of a stored `JudgeDetail`."""
    fields = loads(detail)
    return [
        found
        for name, given in (*fields.get("scores", {}).items(), *fields.get("tags", {}).items())
        if query.occurs(given.get("reason", ""))
        for found in _in_text(query, name, REASON, given["reason"])
    ]


def _respelt(value: Json, query: Query) -> str:
    """Return a tool's value in a form that the viewer does not show, but someone may look for."""
    if not isinstance(value, str):
        return as_text(value) if '"' in query.text else ""
    if value[:1] in "{[" and "\\" in value:  # Tools often answer in JSON, with escapes.
        with suppress(ValueError, RecursionError):
            return readable(loads(value.encode()))
    return ""


def _in_text(query: Query, item: str, part: str, text: str) -> list[Found]:
    shown = query.shown(text)
    return [Found(item, part, shown, *span) for span in query.spans(shown, PASSAGE_CHARACTERS)]
