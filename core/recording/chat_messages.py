"""Chat messages as a recording."""

import json
import re

from openeval.core.codec import Json
from openeval.core.errors import InputError
from openeval.core.recording.content_parts import (
    CallPart,
    MediaPart,
    Part,
    ReasoningPart,
    ResultPart,
    TextPart,
    UnknownPart,
    first_of,
    parts_of,
)
from openeval.core.recording.message_shapes import ROLES, calls_in, with_roles
from openeval.core.recording.model import check_size
from openeval.core.recording.recorder import Recorder
from openeval.core.text import as_text

_THINKING = re.compile(r"\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)
_CLOSING_TAG = "</think>"
_IN_A_SENTENCE = re.compile(r"[\w,:] </think> +[a-z(]|</think>[.,;:!?)]+(\s|\Z)")
_CONTENT = ("content", "parts", "refusal", "text", "value")
_THOUGHTS = ("reasoning_content", "reasoning", "thinking")
_CALLS = ("tool_calls", "toolCalls", "function_call", "toolsCalled")


def record_messages(recorder: Recorder, messages: Json) -> None:
    """Add a list of chat messages, with their tool calls and results, to a recorder.

    They may be in the shapes of OpenAI's Chat Completions and Responses, Anthropic, Gemini,
    Bedrock, LangChain or ShareGPT, and one may be an API's whole reply. Keys that are not part of
    the format, such as rewards, are left out. Raises `InputError` for an empty list, or a message
    without a known role.
    """
    if not isinstance(messages, list) or not messages:
        raise InputError("'messages' must be a list of chat messages, and not empty.")
    for number, item in enumerate(messages, 1):
        if (found := with_roles(item)) is None:
            raise InputError(f"Message {number} needs a 'role'.")
        if isinstance(item, dict) and "role" not in item and _has_other_choices(item):
            recorder.gap("A reply has several choices. All but the first are only in the source.")
        for message in found:
            if (role := message["role"].strip().lower()) not in ROLES:
                raise InputError(
                    f"Message {number} has the role '{role}'. Use system, user, assistant or tool."
                )
            _message(recorder, ROLES[role], message)


def _has_other_choices(reply: dict[str, Json]) -> bool:
    choices = first_of(reply, "choices", "candidates")
    return isinstance(choices, list) and len(choices) > 1


def _message(recorder: Recorder, role: str, message: dict[str, Json]) -> None:
    if not message.keys() & {*_CONTENT, *_THOUGHTS, *_CALLS} and len(message) > 1:
        recorder.gap("A message has no content of a known shape, and is left out.")
    content = next(filter(None, map(message.get, _CONTENT)), message.get("content"))
    if role == "tool":
        _tool(recorder, message, content)
    elif role == "call":
        _calls(recorder, calls_in(content))
    elif role == "assistant":
        _assistant(recorder, message, list(parts_of(content)))
    else:
        parts = list(parts_of(content))
        if text := _text(recorder, parts):
            recorder.say(role, text)
        _tool_parts(recorder, parts)


def split_reasoning(text: str) -> tuple[str, str]:
    """Split a reply into its leading reasoning and its answer.

    Reasoning is a `<think>` block at the start, or all before a first `</think>` that nothing
    opened, since some chat templates put the opening tag in the prompt. Other tags stay.
    """
    if block := _THINKING.match(text):
        return block[1].strip(), text[block.end() :]
    before, _, after = text.partition(_CLOSING_TAG)
    if not after or "<think>" in before or _is_mentioned(before, after):
        return "", text
    return before.strip(), after.lstrip()


def _is_mentioned(before: str, after: str) -> bool:
    """Tell whether the closing tag between two texts is in code, in quotes or in a sentence."""
    line, rest = before.rpartition("\n")[2], after.partition("\n")[0]
    is_fenced = before.count("```") % 2 == 1 and "```" in after
    is_quoted = any(line.count(mark) % 2 and mark in rest for mark in '`"')
    is_wrapped = line[-1:] + rest[:1] in ("''", "“”", "‘’", "**", "()", "``")
    around = line[-2:].rjust(2) + _CLOSING_TAG + rest
    in_sentence = _IN_A_SENTENCE.match(around) or _IN_A_SENTENCE.match(around, 2)
    return is_fenced or is_quoted or is_wrapped or bool(in_sentence)


def content_text(recorder: Recorder, content: Json) -> str:
    """Return the text of a message's content. Reasoning becomes its own message.

    Tool calls and results among the parts are the caller's to record. A part of an unknown shape
    leaves a gap.
    """
    return content if isinstance(content, str) else _text(recorder, list(parts_of(content)))


def result_text(recorder: Recorder, content: Json) -> str:
    """Return the text of a tool's result. A tool may return any data, which is kept as JSON."""
    if not isinstance(content, list):
        return "" if content is None else as_text(content)
    parts: list[Part] = []
    for each in content:
        is_data = isinstance(each, dict) and not each.get("type") and len(each) > 1
        for part in [UnknownPart(each)] if is_data else parts_of([each]):
            is_read = isinstance(part, TextPart | ReasoningPart | MediaPart)
            parts.append(part if is_read else TextPart(as_text(each)))
    return _text(recorder, parts)


def _text(recorder: Recorder, parts: list[Part]) -> str:
    texts = []
    # Beside parts that are understood, an unknown one would only spoil the answer.
    is_data = all(isinstance(part, UnknownPart) for part in parts)
    for part in parts:
        match part:
            case TextPart(text):
                texts.append(text)
            case ReasoningPart(text):
                recorder.say("reasoning", text)
            case MediaPart(medium):
                gap = f"The text '[{medium}]' stands for content that only the source holds."
                recorder.gap(gap)
                texts.append(f"[{medium}]")
            case UnknownPart(value):
                name = as_text(value.get("type") or ", ".join(value))[:80]
                fate = "is shown as JSON" if is_data else "is left out"
                recorder.gap(f"Content of an unknown shape ({name}) {fate}.")
                if is_data:
                    texts.append(as_text(value))
    check_size(texts)
    return "\n".join(texts)


def record_call(recorder: Recorder, name: str, arguments: Json, call_id: str | None) -> None:
    """Add a call whose arguments may be a JSON string, valid or not."""
    call = recorder.call(name, arguments, call_id)
    if isinstance(arguments, str):
        call.raw_input = arguments
        try:
            call.input = json.loads(arguments)
        except (RecursionError, ValueError):
            call.input = None


def _assistant(recorder: Recorder, message: Json, parts: list[Part]) -> None:
    text = _text(recorder, parts)
    thought = next(filter(None, map(message.get, _THOUGHTS)), None)
    inline, text = split_reasoning(text)
    if thought and as_text(thought).strip() != inline:
        recorder.say("reasoning", as_text(thought))
    if inline:
        recorder.say("reasoning", inline)
    recorder.say("assistant", text)
    if message.get("audio"):
        recorder.gap("A reply's sound is only in the source.")
    _calls(recorder, next(filter(None, map(message.get, _CALLS)), []))
    _tool_parts(recorder, parts)


def _calls(recorder: Recorder, calls: Json) -> None:
    for call in calls if isinstance(calls, list) else [calls]:
        function = first_of(call, "function", "custom") or call if isinstance(call, dict) else None
        if not isinstance(function, dict) or "name" not in function:
            raise InputError("A tool call needs a 'function' with a 'name'.")
        arguments = first_of(function, "arguments", "args", "input", "inputParameters")
        record_call(recorder, str(function["name"]), arguments, call.get("id"))


def _tool(recorder: Recorder, message: Json, content: Json) -> None:
    parts = list(parts_of(content)) if isinstance(content, list) else []
    if parts and all(isinstance(part, ResultPart) for part in parts):
        _tool_parts(recorder, parts)
    else:
        failed = message.get("is_error") or message.get("status") == "error"
        call_id = first_of(message, "tool_call_id", "toolCallId")
        _tool_parts(recorder, [ResultPart(call_id, content, bool(failed))])


def _tool_parts(recorder: Recorder, parts: list[Part]) -> None:
    for part in parts:
        if isinstance(part, CallPart) and part.is_encoded:
            record_call(recorder, part.name, part.arguments, part.id)
        elif isinstance(part, CallPart):
            recorder.call(part.name, part.arguments, part.id)
        elif isinstance(part, ResultPart):
            text = result_text(recorder, part.content)
            recorder.answer(part.id, text, text if part.failed else None)
