"""What passes between an agent and its model, in the three APIs that agents use.

They are OpenAI's Chat Completions and Responses, and Anthropic's Messages. A reply comes as a list
of documents: the events of a stream, or one body.
"""

import json
from collections.abc import Sequence

from openeval import Json, Usage

CHAT, RESPONSES, MESSAGES = "chat/completions", "responses", "messages"
METERED = (CHAT, RESPONSES, MESSAGES, "completions", "embeddings")
FREE = ("messages/count_tokens",)


def usage_of(api: str, documents: Sequence[Json]) -> Usage:
    used: dict[str, Json] = {}
    for each in documents:
        counts = (each.get("response") or each.get("message") or each).get("usage") or {}
        used |= {name: count for name, count in counts.items() if count is not None}
    sent = used.get("prompt_tokens", used.get("input_tokens"))
    made = used.get("completion_tokens", used.get("output_tokens"))
    made = 0 if api == "embeddings" else made
    if sent is None or made is None:
        return Usage()
    if api == MESSAGES:
        read, written = (used.get(f"cache_{kind}_input_tokens", 0) for kind in ("read", "creation"))
        return Usage(sent, made, 0, read, written)
    before = used.get("prompt_tokens_details") or used.get("input_tokens_details") or {}
    after = used.get("completion_tokens_details") or used.get("output_tokens_details") or {}
    read, written = before.get("cached_tokens") or 0, before.get("cache_write_tokens") or 0
    thought = min(after.get("reasoning_tokens") or 0, made)
    cost = used["cost"] if isinstance(used.get("cost"), int | float) else None
    return Usage(sent - read - written, made - thought, thought, read, written, cost)


def is_error(document: Json) -> bool:
    """A provider can fail inside a reply whose status was 200."""
    return bool(document.get("error")) or document.get("type") in ("error", "response.failed")


def new_messages(api: str, request: Json, documents: Sequence[Json]) -> list[Json]:
    """As chat messages: what the request adds since the model last spoke, then the reply."""
    if api == RESPONSES:
        given = request.get("input") or []
        given = [{"role": "user", "content": given}] if isinstance(given, str) else given
        asked = [message for item in given for message in _from_item(item)]
        output = documents[-1].get("response", documents[-1])["output"]
        reply = [message for item in output for message in _from_item(item)]
    elif api in (CHAT, MESSAGES):
        asked, reply = request["messages"], [(_chat if api == CHAT else _blocks)(documents)]
    else:
        return []
    if system := request.get("system") or request.get("instructions"):
        asked = asked if request.get("previous_response_id") else [_said("system", system), *asked]
    spoken = [index for index, each in enumerate(asked) if each["role"] == "assistant"]
    return [*asked[spoken[-1] + 1 if spoken else 0 :], *reply]


def _said(role: str, content: Json, **more: Json) -> Json:
    return {"role": role, "content": content, **more}


def _from_item(item: Json) -> list[Json]:
    if item.get("type") == "function_call":
        return [_said("assistant", "", tool_calls=[item | {"id": item["call_id"]}])]
    if item.get("type") == "function_call_output":
        return [_said("tool", item["output"], tool_call_id=item["call_id"])]
    return [item] if "role" in item else []


def _chat(documents: Sequence[Json]) -> Json:
    texts = dict.fromkeys(("content", "refusal", "reasoning_content", "reasoning"), "")
    calls: dict[int, Json] = {}
    choices = (choice for each in documents for choice in each.get("choices") or ())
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
