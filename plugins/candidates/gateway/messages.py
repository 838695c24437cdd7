"""The requests and replies of the three APIs, as chat messages."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeAlias

from openeval import Json, as_text
from openeval.plugins.candidates.gateway.wire import CHAT, CONVERSING, RESPONSES

Gap: TypeAlias = Callable[[str], None]

_PLAIN_PARTS = (
    *("text", "input_text", "output_text", "thinking", "redacted_thinking", "reasoning"),
    *("image", "image_url", "input_image", "input_audio", "file", "input_file", "document"),
    "tool_use",
)
_CALLS = {
    "custom_tool_call": "input",
    "shell_call": "action",
    "local_shell_call": "action",
    "apply_patch_call": "operation",
    "computer_call": "action",
}
"""The Responses items that ask the agent to act, and the field that says what to do."""
_SERVER_CALLS = {
    "web_search_call": ("action", "results"),
    "file_search_call": ("queries", "results"),
    "code_interpreter_call": ("code", "outputs"),
    "mcp_call": ("arguments", "output"),
}
"""Those that the provider carries out, and the fields of their input and result."""


def asked_messages(api: str, request: Json, gap: Gap) -> list[Json]:
    """Return all the messages of a request, with its system prompt."""
    system = request.get("system") or request.get("instructions")
    first = [_said("system", system)] if system else []
    if api != RESPONSES:
        return [_readable(each, gap) for each in (*first, *request["messages"])]
    given = request.get("input") or []
    items = [_said("user", given)] if isinstance(given, str) else given
    return [message for item in (*first, *items) for message in _from_item(item, gap)]


def reply_messages(api: str, documents: Sequence[Json], gap: Gap) -> list[Json]:
    """Return the messages of a reply, given as one body or as the events of a stream."""
    if api == RESPONSES:
        output = documents[-1].get("response", documents[-1])["output"]
        return [message for item in output for message in _from_item(item, gap)]
    return [_readable(_chat(documents, gap) if api == CHAT else _blocks(documents), gap)]


def is_blank_opening(api: str, request: Json, documents: Sequence[Json]) -> bool:
    """Tell whether a conversation's first reply holds nothing. A later one may rightly."""
    if api not in CONVERSING or request.get("previous_response_id") or request.get("conversation"):
        return False
    unread: list[str] = []
    with suppress(LookupError, TypeError, AttributeError, ValueError):
        if _has_content(reply_messages(api, documents, unread.append)) or unread:
            return False
        return all(m["role"] != "assistant" for m in asked_messages(api, request, unread.append))
    return False


def _has_content(value: Json) -> bool:
    if isinstance(value, dict):
        value = [each for name, each in value.items() if name not in ("role", "type")]
    return any(map(_has_content, value)) if isinstance(value, list) else bool(value)


def _said(role: str, content: Json, **more: Json) -> Json:
    return {"role": role, "content": content, **more}


def _use(call_id: str | None, name: str, given: Json) -> Json:
    return {"type": "tool_use", "id": call_id, "name": name, "input": given}


def _result(call_id: str | None, content: Json, has_failed: bool) -> Json:
    text = as_text(content)
    return {"type": "tool_result", "tool_use_id": call_id, "content": text, "is_error": has_failed}


def _unknown(kind: str, gap: Gap) -> list[Json]:
    gap(f"The traffic with the model had content of the type '{kind}', which is left out.")
    return []


def _readable(message: Json, gap: Gap) -> Json:
    """Return a message with only such parts and calls as `record_messages` reads."""
    content, calls = message.get("content"), message.get("tool_calls") or ()
    if isinstance(content, list):
        content = [each for part in content for each in _from_part(part, gap)]
    if message.get("audio"):
        _unknown("audio", gap)
    known = [each for call in calls for each in _from_call(call, gap)]
    return {**message, "content": content, "tool_calls": known}


def _from_call(call: Json, gap: Gap) -> list[Json]:
    kind = call.get("type") or "function"
    if kind == "custom":
        return [
            {"id": call.get("id"), "name": call[kind]["name"], "arguments": call[kind]["input"]}
        ]
    return [call] if kind == "function" else _unknown(kind, gap)


def _from_part(part: Json, gap: Gap) -> list[Json]:
    if isinstance(part, str):
        return [{"type": "text", "text": part}]
    kind = str(part.get("type"))
    if kind == "refusal":
        return [{"type": "text", "text": part["refusal"]}]
    if kind == "tool_result":
        return [part | {"content": _readable(part, gap)["content"]}]
    if kind.endswith("_tool_use"):
        return [_use(part["id"], part["name"], part.get("input"))]
    if kind.endswith("_tool_result"):
        content = part.get("content")
        is_error = isinstance(content, dict) and str(content.get("type")).endswith("_error")
        return [_result(part["tool_use_id"], content, is_error or bool(part.get("is_error")))]
    return [part] if kind in _PLAIN_PARTS else _unknown(kind, gap)


def _from_item(item: Json, gap: Gap) -> list[Json]:
    kind = item.get("type") or ("message" if "role" in item else "item_reference")
    name, call_id = item.get("name") or kind.removesuffix("_call"), item.get("call_id")
    has_failed = item.get("status") == "failed" or bool(item.get("error"))
    if kind == "message":
        return [_readable(item, gap)]
    if kind == "item_reference":
        return [_said("assistant", "")]  # It stands for a part of an earlier reply.
    if kind == "reasoning":
        thought = "\n".join(each["text"] for each in item.get("content") or item.get("summary", ()))
        return [_said("assistant", "", reasoning=thought)] if thought else []
    if kind == "function_call":
        call = {"id": call_id, "name": name, "arguments": item.get("arguments")}
        return [_said("assistant", "", tool_calls=[call])]
    if kind in _CALLS:
        return [_said("assistant", [_use(call_id, name, item.get(_CALLS[kind]))])]
    if kind in _SERVER_CALLS:
        given, found = map(item.get, _SERVER_CALLS[kind])
        result = _result(item.get("id"), item.get("error") or found or "", has_failed)
        return [_said("assistant", [_use(item.get("id"), name, given), result])]
    if kind.removesuffix("_output") in (*_CALLS, "function_call"):
        output = item.get("output")
        has_parts = kind in ("function_call_output", "custom_tool_call_output")
        content = output if has_parts else as_text(output or "")
        answered = call_id or item.get("id")
        return [_readable(_said("tool", content, tool_call_id=answered, is_error=has_failed), gap)]
    return _unknown(kind, gap)


def _chat(documents: Sequence[Json], gap: Gap) -> Json:
    texts = dict.fromkeys(("content", "refusal", "reasoning_content", "reasoning"), "")
    calls: dict[int, Json] = {}
    choices = [choice for each in documents for choice in each.get("choices") or ()]
    if any(each.get("index") for each in choices):
        gap("A reply of the model had several choices, and all but the first are left out.")
    for choice in (each for each in choices if not each.get("index")):
        if choice.get("message"):
            return choice["message"] | {"role": "assistant"}
        delta = choice.get("delta") or {}
        texts = {name: text + (delta.get(name) or "") for name, text in texts.items()}
        for part in delta.get("tool_calls") or ():
            call = calls.setdefault(part.get("index", len(calls)), {"name": "", "arguments": ""})
            call["id"] = part.get("id") or call.get("id")
            for name in ("name", "arguments"):
                call[name] += (part.get("function") or {}).get(name) or ""
    return {"role": "assistant", **texts, "tool_calls": list(calls.values())}


def _blocks(documents: Sequence[Json]) -> Json:
    blocks: dict[int, Json] = {}
    for event in documents:
        if event["type"] == "message":
            return _said("assistant", event["content"])
        if event["type"] == "content_block_start":
            blocks[event["index"]] = dict(event["content_block"])
        elif event["type"] == "content_block_delta":
            block = blocks[event["index"]]
            for name in event["delta"].keys() & {"text", "thinking", "partial_json"}:
                block[name] = block.get(name, "") + event["delta"][name]
    for block in blocks.values():
        if block.get("partial_json"):
            block["input"] = json.loads(block["partial_json"])
    return _said("assistant", list(blocks.values()))
