"""Reads JSON and tool calls as models write them. Only a spelling with one meaning is read."""

import json
import re
from collections.abc import Sequence

from openeval.core.codec import Json
from openeval.core.models.types import Call, ToolSpec

WRITTEN = "written"
"""The id of a call that was read from a reply's text, and so is unknown to the server."""

_WRAPPERS = (
    re.compile(r"```\w*(.*)```", re.DOTALL),
    re.compile(r"<tool_call>(.*?)(?:</tool_call>)?", re.DOTALL),
    re.compile(r"(?:<\|tool_call\|>|<\|python_tag\|>|\[TOOL_CALLS\])(.*)", re.DOTALL),
)
_INVOCATION = re.compile(r"([\w.-]+)\s*\((.*)\);?", re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(r'("(?>(?:[^"\\]|\\.)*)"?)|,(?=\s*[\]}])', re.DOTALL)
_BACKSLASH = re.compile(r"""\\(["\\/bfnrt']|u[0-9a-fA-F]{4})?""")


def read_json(text: str) -> Json:
    """Parse JSON that may be in a fence, or have raw line ends in strings, or trailing commas.

    A backslash that begins no escape, as in LaTeX, is itself. Raises `ValueError` for anything
    else, such as JSON amid prose, or a key with two values.
    """
    bare = _STRING_OR_LAST_COMMA.sub(lambda found: _escaped(found[1] or ""), _unwrapped(text))
    try:
        return json.loads(bare, strict=False, object_pairs_hook=_object)
    except RecursionError:
        raise ValueError("It nests too deeply.") from None


def _escaped(string: str) -> str:
    return _BACKSLASH.sub(lambda found: found[0] if found[1] else r"\\", string)


def _object(pairs: list[tuple[str, Json]]) -> dict[str, Json]:
    made: dict[str, Json] = {}
    for key, value in pairs:
        if made.setdefault(key, value) is not value and made[key] != value:
            raise ValueError(f"'{key}' has two values")
    return made


def written_calls(text: str, tools: Sequence[ToolSpec]) -> tuple[Call, ...]:
    """Return the calls of `tools` that are the whole of `text`, or none.

    An object that names no tool is the arguments of the first that knows a key of it.
    """
    names = [tool.name for tool in tools]
    invoked = _INVOCATION.fullmatch(_unwrapped(text))
    if invoked and invoked[1] in names:
        return (Call(WRITTEN, invoked[1], invoked[2]),)
    try:
        written = read_json(text)
    except ValueError:
        return ()
    objects = written if isinstance(written, list) else [written]
    if not all(isinstance(each, dict) for each in objects):
        return ()
    named = [call for each in objects for call in _named(each, names)]
    if not named and len(objects) == 1:
        knowing = (
            t for t in tools if objects[0].keys() & t.parameters.get("properties", {}).keys()
        )
        named = [(next(knowing, tools[0]).name, objects[0])]
    return tuple(Call(WRITTEN, name, json.dumps(arguments)) for name, arguments in named)


def _named(written: dict[str, Json], names: list[str]) -> list[tuple[str, Json]]:
    """Read `{"name": tool, "arguments": …}`, or `{tool: arguments}`."""
    if written.get("name") in names:
        return [(written["name"], written.get("arguments", written.get("parameters", {})))]
    return [(name, given) for name, given in written.items() if name in names and given]


def _unwrapped(text: str) -> str:
    text = text.strip()
    for wrapper in _WRAPPERS:
        if inner := wrapper.fullmatch(text):
            text = inner[1].strip()
    return text
