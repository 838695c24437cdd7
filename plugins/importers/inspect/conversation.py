"""The messages and tool calls of an Inspect sample."""

from collections.abc import Iterable, Iterator

from openeval import Json, Recorder, ToolCall, as_text
from openeval.plugins.importers.inspect.events import all_events, events_of
from openeval.unstable import content_text, record_call, split_reasoning

_ATTACHMENT = "attachment://"
_KNOWN_EVENTS = {
    *("sample_init", "sample_limit", "error", "interrupt", "score", "score_edit"),
    *("model", "tool", "sandbox", "input", "approval", "review", "sentinel", "compaction"),
    *("span_begin", "span_end", "step", "subtask", "anchor", "branch", "checkpoint"),
    *("state", "store", "logger", "info"),
}
"""Those whose part in the conversation is read, or that have none."""
_SIDE = "events"
"""The session of the calls that only the events hold."""


def record_conversation(recorder: Recorder, sample: Json) -> str:
    """Record what was said and done, and return the last thing that the candidate said."""
    attachments, said = sample.get("attachments") or {}, ""
    for message in sample.get("messages") or ():
        text = _message(recorder, resolved(message, attachments) if attachments else message)
        # The input may hold example answers, which are not the candidate's.
        if message["role"] == "assistant" and message.get("source") != "input" and text.strip():
            said = text
    _calls_outside_messages(recorder, sample, attachments)
    for event in all_events(sample):
        if (kind := event.get("event")) not in _KNOWN_EVENTS:
            recorder.gap(f"Only the source holds the events of type '{kind}'.")
    return said


def resolved(value: Json, attachments: Json) -> Json:
    """Replace each reference to an attachment with its content."""
    if isinstance(value, str):
        return (
            attachments.get(value[len(_ATTACHMENT) :], value)
            if value.startswith(_ATTACHMENT)
            else value
        )
    if isinstance(value, dict):
        return {key: resolved(each, attachments) for key, each in value.items()}
    return [resolved(each, attachments) for each in value] if isinstance(value, list) else value


def _message(recorder: Recorder, message: Json) -> str:
    role, content, server_calls = message["role"], message.get("content"), []
    if isinstance(content, list):
        server_calls = [part for part in content if _type(part) == "tool_use"]
        if any(_type(part) == "data" for part in content):
            recorder.gap("A message has a provider's own data, which only the source holds.")
        content = [part for part in content if _type(part) not in ("tool_use", "data")]
    text = content_text(recorder, content)
    if isinstance(message.get("reasoning"), str) and role != "tool":
        recorder.say("reasoning", message["reasoning"])
    inline, text = split_reasoning(text) if role == "assistant" else ("", text)
    if inline:
        recorder.say("reasoning", inline)
    # The provider ran these while it wrote the message, so each comes with its result.
    for call in server_calls:
        name = as_text(call.get("name") or call["tool_type"])
        record_call(recorder, name, call.get("arguments"), call.get("id"))
        recorder.answer(call.get("id"), call.get("result"), call.get("error") or None)
    if role == "tool":
        error = message.get("error") or message.get("tool_error")
        recorder.answer(message.get("tool_call_id"), text, _error_text(error))
        return text
    if role not in ("system", "user", "assistant"):
        recorder.gap(f"A message has the unknown role '{role}'.")
    recorder.say(as_text(role), text)
    for call in message.get("tool_calls") or ():
        recorder.call(as_text(call["function"]), call.get("arguments"), call.get("id"))
    return text


def _type(part: Json) -> Json:
    return part.get("type") if isinstance(part, dict) else None


def _error_text(error: Json) -> Json:
    if isinstance(error, dict) and error:
        return error.get("message") or error.get("type") or as_text(error)
    return error or None


def _calls_outside_messages(recorder: Recorder, sample: Json, attachments: Json) -> None:
    """Record the calls of subagents, and those that a solver dropped from the conversation."""
    recorded = {item.call_id for item in recorder.items if isinstance(item, ToolCall)}
    events = (event for event, grading in events_of(sample, "tool") if not grading)
    for event in _with_nested(events):
        # An agent's `submit` call is taken out of the messages, and is the response.
        if event.get("id") in recorded or event.get("function") == "submit":
            continue
        call = resolved(event, attachments)
        recorder.gap("Some calls are not in the sample's messages. They are listed last.")
        recorder.call(as_text(call["function"]), call.get("arguments"), call.get("id"), _SIDE)
        if not call.get("pending"):
            text = content_text(recorder, call.get("result"))
            recorder.answer(call.get("id"), text, _error_text(call.get("error")))


def _with_nested(events: Iterable[Json]) -> Iterator[Json]:
    """Yield tool events, with those inside them.

    Older logs keep a subagent's events inside the call that ran it.
    """
    for event in events:
        yield event
        nested = event.get("events") or ()
        yield from _with_nested(each for each in nested if each.get("event") == "tool")
