"""A recording as a person reads it. The viewer shows these texts, and `search` looks in them."""

from openeval.core.codec import Json
from openeval.core.recording.model import Message, Recording, ToolCall
from openeval.core.text import as_text


def shown_items(recording: Recording) -> tuple[list[Message | ToolCall], int | None]:
    """Return the messages and tool calls, and which is the response.

    A prompt or a response that no message stands for is added, with that word as its id.
    """
    items = [
        item
        for item in recording.items
        if isinstance(item, ToolCall) or (isinstance(item, Message) and item.text)
    ]
    if recording.prompt and not any(isinstance(i, Message) and i.role == "user" for i in items):
        items.insert(0, Message("prompt", "prompt", recording.prompt))
    if not (response := recording.response):
        return items, None
    for index in reversed(range(len(items))):
        item = items[index]
        if isinstance(item, Message) and item.role == "assistant" and item.text == response:
            return items, index
    return [*items, Message("response", "assistant", response)], len(items)


def tool_fields(call: ToolCall) -> list[tuple[str, Json]]:
    """Return those of a call's `input`, `error` and `output` that it has."""
    fields = (
        ("input", call.raw_input if call.input is None else call.input),
        ("error", None if call.error == call.content else call.error),
        ("output", call.content),
    )
    return [each for each in fields if each[1] is not None]


def readable(value: Json) -> str:
    """Write a tool's input or output. Text is as it is at any depth, where JSON would escape it."""
    try:
        return value if isinstance(value, str) else _lines(value)
    except RecursionError:  # One such value must not stop a search of the whole store.
        return as_text(value)


def _lines(value: Json) -> str:
    if isinstance(value, dict) and value:
        if len(value) == 2 and value.get("type") == "text" and "text" in value:
            return _lines(value["text"])
        fields = ((key, _nested(inner)) for key, inner in value.items())
        return "\n".join([key + (":\n" if "\n" in text else ": ") + text for key, text in fields])
    return "\n".join(map(_lines, value)) if isinstance(value, list) and value else as_text(value)


def _nested(value: Json) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return "{" + ", ".join([f"{key}: {_nested(inner)}" for key, inner in value.items()]) + "}"
    return f"[{', '.join(map(_nested, value))}]" if isinstance(value, list) else as_text(value)
