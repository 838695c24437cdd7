"""What a candidate is told: a prompt, with any system message, earlier messages and later turns."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from openeval.core.benchmark.templates import CaseData, fill, placeholders, sole_value, unpacked
from openeval.core.codec import Json, decode_text, dumps
from openeval.core.errors import InputError, suggestion
from openeval.core.recording.chat_messages import record_messages
from openeval.core.recording.model import Message, ToolCall
from openeval.core.recording.recorder import Recorder
from openeval.core.text import as_text

ChatMessage: TypeAlias = dict[str, Json]
"""A message as OpenAI's Chat Completions take it, whose `content` is text."""
PromptPart: TypeAlias = Literal["system", "history", "turns"]
"""What an eval may give beside its prompt: a system message, earlier messages, or later ones."""

_ROLES = ("system", "user", "assistant")
_SPEAKER_KEYS = frozenset({"role", "from"})


class Conversation(NamedTuple):
    """The messages that open a conversation, and the user's later ones."""

    messages: list[ChatMessage]
    turns: list[str]

    @property
    def prompt(self) -> str:
        """The user's last opening message. Some datasets put all in a system message."""
        asked = [each for each in self.messages if each["role"] == "user"] or self.messages
        return str(asked[-1]["content"])

    @property
    def parts(self) -> set[PromptPart]:
        """What it holds beside its prompt."""
        roles = [each["role"] for each in self.messages]
        held: dict[PromptPart, bool] = {
            "system": "system" in roles,
            "history": [role for role in roles if role != "system"] not in ([], ["user"]),
            "turns": bool(self.turns),
        }
        return {part for part in held if held[part]}

    @property
    def text(self) -> str:
        """All of it, for the fingerprint. A prompt alone is its own text."""
        if len(self.messages) == 1 and self.messages[0]["role"] == "user" and not self.turns:
            return self.prompt
        # Editors add and drop a file's last line end unasked.
        *earlier, last = self.messages
        messages = [*earlier, last | {"content": last["content"].rstrip()}]
        return decode_text(dumps({"opening_messages": messages, "later_turns": self.turns}))


def conversation_of(
    template: str,
    row: Mapping[str, Json] | None,
    system: str = "",
    turns_column: str | None = None,
    has_messages: bool = True,
) -> Conversation:
    """Fill `prompt.md` and `system.md` with a case. Raises `InputError` if it does not fit.

    A prompt that reads `turns_column` stands for the first of its turns. Unless `has_messages`,
    a list of messages is filled in as JSON, like any other list.
    """
    turns: list[str] = []
    if turns_column is not None:
        row, turns = _split_turns(template, CaseData(row or {}), turns_column)
    messages = _chat_messages(sole_value(template, row)) if has_messages else []
    messages = messages or [_said("user", fill(template, row))]
    if system and (told := fill(system, row).rstrip()):
        messages.insert(0, _said("system", told))
    return Conversation(messages, turns)


def is_conversation(value: Json) -> bool:
    """Tell a list of chat messages from any other data."""
    return isinstance(value, list) and any(map(_is_message, value))


def _said(role: str, text: str) -> ChatMessage:
    return {"role": role, "content": text}


def _split_turns(template: str, row: CaseData, column: str) -> tuple[CaseData, list[str]]:
    if column not in row:
        raise InputError(f"The case has no '{column}' for its turns. {suggestion(column, row)}")
    value = unpacked(row[column])
    turns = value if isinstance(value, list) else [] if row[column] in ("", None) else [row[column]]
    turns = [_turn(each, number, column) for number, each in enumerate(turns, 1)]
    if not (steps := _steps_into(template, column)):
        return row, turns
    if not turns:
        raise InputError(f"'{column}' holds no message. Add one, or remove the case.")
    if not steps <= {"", "0"}:
        raise InputError(f"A prompt can read only the first of its turns: {{{{{column}[0]}}}}.")
    others = {key: each for key, each in row.items() if key.lower() != column.lower()}
    return CaseData(others | {column: turns[0] if "" in steps else turns}), turns[1:]


def _turn(value: Json, number: int, column: str) -> str:
    if isinstance(value, dict) and value.get("role") == "user":
        value = value.get("content")
    if type(value) not in (str, int, float) or not as_text(value).strip():
        raise InputError(f"Turn {number} of '{column}' must be the text of a user's message.")
    return as_text(value)


@lru_cache(256)
def _steps_into(template: str, column: str) -> set[str]:
    """Return what follows the column in each placeholder that reads it, less punctuation."""
    pattern = re.compile(rf"{re.escape(column)}([.\[].*)?", re.IGNORECASE)
    found = (pattern.fullmatch(name) for name, _ in placeholders(template))
    return {(each[1] or "").strip(".[] ") for each in found if each}


def _chat_messages(value: Json) -> list[ChatMessage]:
    """Return the conversation that a value holds, or none if it is any other data."""
    if not is_conversation(value):
        return []
    if all(_is_plain(each) for each in value):
        messages = [_said(each["role"], each["content"]) for each in value]
    else:
        messages = _normalised(value)
    if not messages or messages[-1]["role"] == "assistant":
        raise InputError(
            "The conversation must end with a message for the model to answer. To leave out a "
            "final answer, add [:-1] to the placeholder."
        )
    return messages


def _is_message(value: Json) -> bool:
    """Tell a chat message from other data that has roles, such as a list of staff."""
    speakers = (str(value.get(key)).lower() for key in _SPEAKER_KEYS if isinstance(value, dict))
    return any(each in (*_ROLES, "human") for each in speakers) and not value.keys().isdisjoint(
        ["content", "parts", "text", "value"]
    )


def _is_plain(message: Json) -> bool:
    is_text = isinstance(message, dict) and isinstance(message.get("content"), str)
    return is_text and message.get("role") in _ROLES and len(message) == 2


def _normalised(messages: list[Json]) -> list[ChatMessage]:
    """Read any shape of message that can be imported. Earlier reasoning is never sent back."""
    record_messages(recorder := Recorder(), messages)
    if gaps := recorder.finish().gaps:
        raise InputError(f"Only text and answered tool calls can be sent to a model. {gaps[0]}")
    read: list[ChatMessage] = []
    for item in recorder.items:
        if isinstance(item, Message) and item.role in _ROLES:
            read.append(_said(item.role, item.text))
        elif isinstance(item, ToolCall):
            if not read or read[-1]["role"] != "assistant":
                read.append(_said("assistant", ""))
            call = item.call_id or item.id
            function = {"name": item.name, "arguments": item.raw_input or as_text(item.input or {})}
            read[-1]["tool_calls"] = [{"id": call, "type": "function", "function": function}]
            read.append(_said("tool", as_text(item.content or "")) | {"tool_call_id": call})
    return read
