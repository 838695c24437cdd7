"""Gives one shape to the messages of Responses, Gemini, Bedrock, LangChain and ShareGPT."""

import json

from openeval.core.codec import Json
from openeval.core.recording.content_parts import first_of

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "bot", "chatbot"), "assistant"),
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation", "function_response", "ipython"), "tool"),
    **dict.fromkeys(("function_call", "tool_call"), "call"),
    "reasoning": "reasoning",
}
"""Each known speaker → ours. A `call` or `reasoning` message holds nothing else."""

_LANGCHAIN_CLASSES = ("system", "human", "ai", "tool", "function")
_ITEM_FIELDS = ("type", "id", "call_id", "status", "name", "error")
_RESULT_FIELDS = ("output", "outputs", "result", "results")


def with_roles(item: Json) -> list[dict[str, Json]] | None:
    """Return a message, or a model's whole reply, as messages that have a `role`.

    Anything else gives None. The role is the source's own, and may be unknown.
    """
    if isinstance(item, list | tuple) and len(item) == 2 and isinstance(item[0], str):
        return [{"role": item[0], "content": item[1]}] if item[0].lower() in ROLES else None
    if not isinstance(item, dict):
        return None
    if isinstance(item.get("role"), str):
        return [item]
    if isinstance(speaker := first_of(item, "from", "speaker"), str):
        return [item | {"role": speaker}]
    if (message := _langchain(item)) is not None:
        return [message]
    if (reply := _reply(item)) is not None:
        return reply
    if isinstance(item.get("parts"), list) and len(item) == 1:
        return [item | {"role": "user"}]  # Gemini's default.
    return _responses_item(item)


def is_message(item: Json) -> bool:
    """Tell whether a value is a chat message from a known speaker, or a model's whole reply."""
    return bool(_speakers(item))


def is_reply(item: Json) -> bool:
    """Tell whether a value is something that a model said or did."""
    return not _speakers(item).isdisjoint(("assistant", "call"))


def _speakers(item: Json) -> set[str]:
    roles = (each["role"].strip().lower() for each in with_roles(item) or ())
    return {ROLES[role] for role in roles if role in ROLES}


def calls_in(content: Json) -> Json:
    """Return the calls that a ShareGPT `function_call` message holds as JSON text."""
    try:
        calls = json.loads(content) if isinstance(content, str) else content
    except (RecursionError, ValueError):
        calls = None
    calls = calls if isinstance(calls, list) else [calls]
    is_named = all(isinstance(call, dict) and call.keys() & {"name", "function"} for call in calls)
    return calls if is_named else [{"name": "unknown", "arguments": content}]


def _langchain(item: dict[str, Json]) -> dict[str, Json] | None:
    """Read a message as `model_dump`, `messages_to_dict` or `dumpd` writes it."""
    kind, path = item.get("type"), item.get("id")
    if kind == "constructor" and isinstance(path, list) and path:
        kind = path[-1]
    kind = str(kind).lower().removesuffix("chunk").removesuffix("message")
    fields = first_of(item, "kwargs", "data") or item
    if not isinstance(fields, dict) or "content" not in fields:
        return None
    if kind == "chat" and isinstance(fields.get("role"), str):
        return fields
    if kind not in (*_LANGCHAIN_CLASSES, "user", "assistant"):
        return None
    extra = fields.get("additional_kwargs")
    message = (extra if isinstance(extra, dict) else {}) | fields | {"role": kind}
    lists = fields.get("tool_calls"), fields.get("invalid_tool_calls")
    if calls := [call for each in lists if isinstance(each, list) for call in each]:
        message["tool_calls"] = [_named(call) for call in calls]
        # The provider's own blocks repeat the calls.
        if isinstance(content := fields["content"], list):
            ids = [call["id"] for call in calls if isinstance(call, dict) and call.get("id")]
            message["content"] = [part for part in content if not _is_one_of(part, ids)]
    elif isinstance(extra, dict):
        message["tool_calls"] = extra.get("tool_calls")
    return message


def _named(call: Json) -> Json:
    """Name a call that LangChain could not parse."""
    return call | {"name": call.get("name") or "unknown"} if isinstance(call, dict) else call


def _is_one_of(part: Json, ids: list[Json]) -> bool:
    return isinstance(part, dict) and first_of(part, "call_id", "id") in ids


def _reply(body: dict[str, Json]) -> list[dict[str, Json]] | None:
    """Read the body of an API's reply. Of several choices, the first is the answer."""
    choices, output = first_of(body, "choices", "candidates"), body.get("output")
    if isinstance(choices, list) and choices and isinstance(choice := choices[0], dict):
        said = first_of(choice, "message", "content")
        if isinstance(said, dict):
            return [said | {"role": "assistant"}]
        if choice.keys() & {"finish_reason", "finishReason"}:
            return [{"role": "assistant", "content": choice.get("text")}]
    if "promptFeedback" in body or (body.get("object") == "response" and not output):
        return [{"role": "assistant", "content": None}]
    if isinstance(output, dict) and isinstance(output.get("message"), dict):
        return [output["message"] | {"role": "assistant"}]
    if isinstance(output, list) and output and "type" not in body:
        items = [each if isinstance(each, dict) else {} for each in output]
        if any(each.get("type") in ("message", "reasoning", "function_call") for each in items):
            return [one for each in items for one in _output_item(each)]
    return None


def _output_item(item: dict[str, Json]) -> list[dict[str, Json]]:
    if isinstance(item.get("role"), str):
        return [item]
    # Without content, an unknown item leaves a gap.
    return _responses_item(item) or [{"role": "reasoning", "type": item.get("type")}]


def _responses_item(item: dict[str, Json]) -> list[dict[str, Json]] | None:
    """Read an item of OpenAI's Responses that is no message: a thought, a call or a result."""
    kind, call_id = item.get("type"), first_of(item, "call_id", "id")
    if not isinstance(kind, str):
        return None
    if kind == "reasoning":
        return [{"role": "reasoning", "content": item.get("content") or item.get("summary")}]
    result = {
        "role": "tool",
        "tool_call_id": call_id,
        "content": item.get("error") or first_of(item, *_RESULT_FIELDS),
        "is_error": bool(item.get("error")) or item.get("status") == "failed",
    }
    if kind.endswith("_call_output"):
        return [result]
    if not kind.endswith("_call"):
        return None
    rest = {k: v for k, v in item.items() if k not in (*_ITEM_FIELDS, *_RESULT_FIELDS)}
    given = first_of(item, "arguments", "input", "action")
    call = {
        "id": call_id,
        "name": item.get("name") or kind.removesuffix("_call"),
        "arguments": rest if given is None else given,
    }
    # A tool that the provider runs itself has no `call_id`, and its item holds its result.
    is_hosted = "call_id" not in item and kind != "function_call"
    return [{"role": "tool_call", "content": [call]}, *[result] * is_hosted]
