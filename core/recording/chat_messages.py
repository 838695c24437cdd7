"""Chat-completions messages as a recording."""

import json
import re

from openeval.core.codec import Json
from openeval.core.errors import InputError
from openeval.core.recording.model import check_size
from openeval.core.recording.recorder import Recorder
from openeval.core.text import as_text

_ROLES = {"developer": "system", "human": "user", "ai": "assistant", "model": "assistant"}
_THINKING = re.compile(r"\s*<think>(.*?)(?:</think>\s*|\Z)", re.DOTALL)
_CLOSING_TAG = "</think>"
_IN_A_SENTENCE = re.compile(r"[\w,:] </think> +[a-z(]|</think>[.,;:!?)]+(\s|\Z)")
_MEDIA = ("image", "audio", "video", "file", "document")


def record_messages(recorder: Recorder, messages: Json) -> None:
    """Add a list of chat messages, with their tool calls and results, to a recorder.

    Keys that are not part of the format, such as rewards, are left out. Raises `InputError` for
    an empty list, or a message without a known role.
    """
    if not isinstance(messages, list) or not messages:
        raise InputError("'messages' must be a list of chat messages, and not empty.")
    for number, message in enumerate(messages, 1):
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            raise InputError(f"Message {number} needs a 'role'.")
        role = message["role"].strip().lower()
        role = _ROLES.get(role, role)
        content = message.get("content")
        if role in ("tool", "function"):
            text = content_text(recorder, content)
            failed = message.get("is_error") or message.get("status") == "error"
            recorder.answer(message.get("tool_call_id"), text, text if failed else None)
        elif role == "assistant":
            _assistant(recorder, message)
        elif role in ("system", "user"):
            if text := content_text(recorder, content):
                recorder.say(role, text)
            _tool_blocks(recorder, content)
        else:
            raise InputError(
                f"Message {number} has the role '{role}'. Use system, user, assistant or tool."
            )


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
    """Return the text of a string or a list of parts. Reasoning becomes its own message."""
    if not isinstance(content, list):
        return "" if content is None else as_text(content)
    texts = []
    for part in content:
        kind = str(part.get("type", "")) if isinstance(part, dict) else ""
        if kind in ("reasoning", "thinking", "redacted_thinking"):
            thought = part.get("summary") if part.get("redacted") else part.get(kind)
            if thought := thought or part.get("text"):
                recorder.say("reasoning", as_text(thought))
        elif medium := next((name for name in _MEDIA if name in kind), None):
            recorder.gap(f"The text '[{medium}]' stands for content that only the source holds.")
            texts.append(f"[{medium}]")
        elif kind and "text" in part:
            texts.append(as_text(part["text"]))
        elif kind not in ("tool_use", "tool_result"):
            texts.append(as_text(part))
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


def _assistant(recorder: Recorder, message: Json) -> None:
    text = content_text(recorder, message.get("content") or message.get("refusal"))
    thought = message.get("reasoning_content") or message.get("reasoning")
    inline, text = split_reasoning(text)
    if thought and as_text(thought).strip() != inline:
        recorder.say("reasoning", as_text(thought))
    if inline:
        recorder.say("reasoning", inline)
    recorder.say("assistant", text)
    legacy = [message["function_call"]] if message.get("function_call") else []
    for call in message.get("tool_calls") or legacy:
        function = call.get("function", call) if isinstance(call, dict) else None
        if not isinstance(function, dict) or "name" not in function:
            raise InputError("A tool call needs a 'function' with a 'name'.")
        arguments = function.get("arguments", function.get("args"))
        record_call(recorder, str(function["name"]), arguments, call.get("id"))
    _tool_blocks(recorder, message.get("content"))


def _tool_blocks(recorder: Recorder, content: Json) -> None:
    for part in content if isinstance(content, list) else ():
        kind = part.get("type") if isinstance(part, dict) else None
        if kind == "tool_use":
            recorder.call(str(part.get("name")), part.get("input"), part.get("id"))
        elif kind == "tool_result":
            text = content_text(recorder, part.get("content"))
            recorder.answer(part.get("tool_use_id"), text, text if part.get("is_error") else None)
