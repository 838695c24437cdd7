"""Our turns and replies, to and from Pydantic AI's."""

import json
import re
from collections.abc import Sequence
from dataclasses import fields

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    NativeToolCallPart,
    NativeToolReturnPart,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from openeval import Call, Json, Reply, Turn
from openeval.plugins.models.usage import usage_of
from openeval.unstable import WRITTEN, finish_gaps, reply_state, split_reasoning

_SURROGATE = re.compile("[\ud800-\udfff]")
_PARTS = {"text": TextPart, "thinking": ThinkingPart, "tool-call": ToolCallPart}
_REPLAYED = _PARTS | {
    "builtin-tool-call": NativeToolCallPart,
    "builtin-tool-return": NativeToolReturnPart,
}


def as_messages(turns: Sequence[Turn], has_tools: bool) -> list[ModelMessage]:
    """Write turns as the library's messages. Without tools, calls and results become text."""
    messages: list[ModelMessage] = []
    for turn in turns:
        if turn.role == "assistant":
            messages.append(_response(turn, has_tools))
            continue
        text = _sendable(turn.text)
        part: ModelRequestPart = UserPromptPart(text)
        if turn.role == "system":
            part = SystemPromptPart(text)
        elif turn.answers and has_tools and turn.answers.id != WRITTEN:
            part = ToolReturnPart(turn.answers.name, text, turn.answers.id)
        if messages and isinstance(messages[-1], ModelRequest):
            messages[-1].parts = [*messages[-1].parts, part]
        else:
            messages.append(ModelRequest([part]))
    return messages


def _response(turn: Turn, has_tools: bool) -> ModelResponse:
    parts: list[ModelResponsePart]
    if turn.native:
        sendable = ({k: _sendable(v) for k, v in part.items()} for part in turn.native["parts"])
        parts = [_REPLAYED[part["part_kind"]](**part) for part in sendable]
    else:
        parts = [TextPart(_sendable(turn.text))] if turn.text else []
        parts += [ToolCallPart(call.name, call.arguments, call.id) for call in turn.calls]
    if not has_tools:
        parts = [
            TextPart(f"{part.tool_name}({part.args_as_json_str()})")
            if isinstance(part, ToolCallPart)
            else part
            for part in parts
        ]
    return ModelResponse(parts, provider_name=turn.native and turn.native["provider"])


def _sendable(value: Json) -> Json:
    """Replace lone surrogates.

    A lone surrogate has no UTF-8 form, and providers refuse its escape.
    """
    return (
        _SURROGATE.sub("\ufffd", value) if isinstance(value, str) and not value.isascii() else value
    )


def as_reply(response: ModelResponse) -> Reply:
    """Read the library's response."""
    remarks, said = _commentary_and_answer(response)
    thought, text = split_reasoning(said)
    if response.thinking:
        text = text.lstrip("\n")  # The gap after the reasoning is the template's, not the answer's.
    calls = tuple(
        Call(
            c.tool_call_id,
            c.tool_name,
            c.args if isinstance(c.args, str) else json.dumps(c.args or {}),
        )
        for c in response.tool_calls
    )
    finish = _finish(response)
    if finish == "content_filter":
        text, calls = _refusal(response, text), ()
    native = native_of([p for p in response.parts if p.part_kind in _PARTS], response.provider_name)
    return Reply(
        text,
        calls,
        "\n\n".join(filter(None, dict.fromkeys([response.thinking, remarks, thought]))),
        usage_of(response),
        finish,
        native=native,
        model=response.model_name or None,
        gaps=_gaps(response),
    )


def native_of(parts: Sequence[ModelResponsePart], provider: str | None) -> Json:
    """Write the parts of a response as the `native` from which they are sent back."""
    known = (part for part in parts if part.part_kind in _REPLAYED)
    written = [
        {f.name: getattr(part, f.name) for f in fields(part) if f.name != "timestamp"}
        for part in known
    ]
    return {"parts": written, "provider": provider}


def _commentary_and_answer(response: ModelResponse) -> tuple[str, str]:
    """What a model remarks on its way is no part of a final answer that follows."""
    texts = [part for part in response.parts if isinstance(part, TextPart)]
    phases = [((part.provider_details or {}).get("phase"), part.content) for part in texts]
    if {"commentary", "final_answer"} != {phase for phase, _ in phases}:
        return "", response.text or ""
    remarks = "\n\n".join(text for phase, text in phases if phase == "commentary")
    return remarks, "".join(text for phase, text in phases if phase == "final_answer")


def _finish(response: ModelResponse) -> str | None:
    """Return why a reply ended. The library knows only the words of each API's own maker."""
    state = reply_state((response.provider_details or {}).get("finish_reason"))
    if state == "blocked":
        return "content_filter"
    return "length" if state == "truncated" else response.finish_reason


def _refusal(response: ModelResponse, text: str) -> str:
    """The model's own words of refusal. What a filter lets through of an answer is no answer."""
    details = response.provider_details or {}
    # Anthropic ends both alike, and its `refusal` is the provider's explanation.
    if details.get("finish_reason") == "refusal":
        return text
    return str(details.get("refusal") or "")


def note_unread(response: ModelResponse, kinds: Sequence[str]) -> None:
    """Add the types of some parts that were not read to a response, or to a stream of one."""
    details = response.provider_details or {}
    response.provider_details = details | {"unread": [*details.get("unread", ()), *kinds]}


def _gaps(response: ModelResponse) -> tuple[str, ...]:
    details = response.provider_details or {}
    unmapped = details.get("unmapped", {}).get("content_parts", ())
    kinds = [part.get("type") if isinstance(part, dict) else None for part in unmapped]
    kinds += details.get("unread", ())
    kinds += [part.part_kind for part in response.parts if part.part_kind not in _PARTS]
    unknown = () if response.finish_reason else finish_gaps(details.get("finish_reason"))
    return unknown + tuple(
        f"The model's reply had a part of the type '{kind}', which is left out." for kind in kinds
    )
