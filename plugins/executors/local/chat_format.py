"""OpenAI's Chat Completions, to and from our turns and replies, so that any model can serve it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from openeval import Call, InputError, Json, ModelError, Reply, ToolSpec, Turn

_SETTINGS = {
    **{name: name for name in ("temperature", "top_p", "seed", "max_tokens", "logit_bias")},
    **{name: name for name in ("presence_penalty", "frequency_penalty")},
    "max_completion_tokens": "max_tokens",
    "reasoning_effort": "thinking",
}
_UNSERVED = ("logprobs", "top_logprobs", "functions", "audio", "web_search_options")
_JSON_TOOL = "respond"
_IN_JSON = "Give your answer as one JSON object, with nothing around it."
_FENCED = re.compile(r"(?s)```(?:json)?(.*)```")


@dataclass(frozen=True)
class ChatRequest:
    """What a library asked for. The arguments of a call to `json_tool` are the answer's text."""

    turns: list[Turn]
    tools: list[ToolSpec]
    must_call: bool
    settings: dict[str, Json]
    wants_json: bool
    json_tool: str | None
    is_stream: bool


def read_request(body: bytes) -> ChatRequest:
    """Read a request, or raise `InputError` for one that cannot be served as it is."""
    try:
        return _read(json.loads(body))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"ctx.model_url got a malformed chat request: {error!r}") from None


def question_of(body: bytes) -> str:
    """Return what a request shares with its retries, which may differ in their settings."""
    with suppress(ValueError, LookupError, TypeError):
        request = json.loads(body)
        return repr([request["messages"], request.get("tools"), request.get("response_format")])
    return repr(body)


def _read(request: Json) -> ChatRequest:
    request = {key: value for key, value in request.items() if value is not None}
    unserved = [key for key in _UNSERVED if request.get(key)] + ["n"] * (request.get("n", 1) > 1)
    if unserved:
        raise InputError(f"ctx.model_url does not serve `{unserved[0]}`.")
    settings = {ours: request[name] for name, ours in _SETTINGS.items() if name in request}
    if settings.get("thinking") == "none":
        settings["thinking"] = False
    if stop := request.get("stop"):
        settings["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    choice = request.get("tool_choice", "auto")
    named = choice["function"]["name"] if isinstance(choice, dict) else None
    functions = [tool["function"] for tool in request.get("tools", ()) if choice != "none"]
    tools = [
        ToolSpec(each["name"], each.get("description") or "", each.get("parameters") or {})
        for each in functions
        if named in (None, each["name"])
    ]
    turns, must_call = list(_turns(request["messages"])), bool(tools) and choice != "auto"
    form, json_tool = request.get("response_format") or {"type": "text"}, None
    if form["type"] not in ("text", "json_object", "json_schema"):
        raise InputError(f"ctx.model_url does not serve the `response_format` {form['type']!r}.")
    if wants_json := form["type"] != "text" and not must_call:
        if schema := (form.get("json_schema") or form).get("schema"):
            json_tool, must_call = _JSON_TOOL, True
            while any(tool.name == json_tool for tool in tools):
                json_tool += "_"
            tools.append(ToolSpec(json_tool, "Give your answer.", schema))
        elif turns[0].role == "system":
            turns[0] = replace(turns[0], text=f"{turns[0].text}\n\n{_IN_JSON}")
        else:
            turns.insert(0, Turn("system", _IN_JSON))
    is_stream = bool(request.get("stream"))
    return ChatRequest(turns, tools, must_call, settings, wants_json, json_tool, is_stream)


def _turns(messages: list[Json]) -> Iterator[Turn]:
    made: dict[str, Call] = {}
    for message in messages:
        role, content = message["role"], message.get("content") or ""
        if not isinstance(content, str):
            if other := next((part["type"] for part in content if part["type"] != "text"), None):
                raise InputError(f"ctx.model_url serves text, and not `{other}`.")
            content = "\n".join(part["text"] for part in content)
        calls = tuple(
            Call(each["id"], each["function"]["name"], each["function"]["arguments"])
            for each in message.get("tool_calls") or ()
        )
        made |= {call.id: call for call in calls}
        answers = made[message["tool_call_id"]] if role == "tool" else None
        yield Turn("system" if role == "developer" else role, content, calls, answers)


def as_completion(reply: Reply, asked: ChatRequest) -> Json:
    """Write a reply as the body of a chat completion."""
    text, calls = reply.text, [call for call in reply.calls if call.name != asked.json_tool]
    if asked.wants_json and not calls:
        text = _json_object(reply.calls[0].arguments if reply.calls else text)
    message: Json = {"role": "assistant", "content": text or None}
    if calls:
        message["tool_calls"] = [
            {"index": index, "id": call.id, "type": "function", "function": _function(call)}
            for index, call in enumerate(calls)
        ]
    finish = "length" if reply.finish == "length" else "tool_calls" if calls else "stop"
    used = reply.usage
    sent = sum(filter(None, [used.input, used.cache_read, used.cache_write]))
    made = sum(filter(None, [used.output, used.reasoning]))
    return {
        "id": "judge",
        "object": "chat.completion",
        "created": 0,
        "model": reply.model or "judge",
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": sent, "completion_tokens": made, "total_tokens": sent + made},
    }


def _json_object(text: str) -> str:
    """Return the JSON object that a text is, less any code fence, or raise `ModelError`."""
    bare = (fenced[1] if (fenced := _FENCED.fullmatch(text.strip())) else text).strip()
    with suppress(ValueError):
        if isinstance(json.loads(bare), dict):
            return bare
    raise ModelError("The judge model's reply is not the JSON object that was asked for.")


def _function(call: Call) -> Json:
    return {"name": call.name, "arguments": call.arguments}


def as_stream(completion: Json) -> bytes:
    """Write a completion as a stream of one chunk."""
    choice = dict(completion["choices"][0])
    choice["delta"] = choice.pop("message")
    chunk = completion | {"object": "chat.completion.chunk", "choices": [choice]}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode()
