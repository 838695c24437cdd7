"""The calls that an agent made on its way to an answer, which promptfoo keeps as metadata."""

from openeval import Json, Recorder, ToolCall, as_text
from openeval.unstable import first_of, record_call


def record_tool_calls(recorder: Recorder, row: Json, reply: Json) -> None:
    """Record a row's `metadata.toolCalls`, less those that its `reply` holds as well."""
    listed = _listed(row)
    in_reply = _call_ids(reply or {})
    for call in listed if isinstance(listed, list) else [listed]:
        given = call if isinstance(call, dict) else {}
        function = given["function"] if isinstance(given.get("function"), dict) else given
        if not (name := first_of(function, "name", "toolName", "tool")):
            recorder.gap("A tool call is in an unknown shape, so only the source holds it.")
        elif given.get("id") not in in_reply:
            _record(recorder, as_text(name), function, given)


def _listed(row: Json) -> Json:
    """A row's metadata merges the provider's with the test's, whose calls are not the agent's."""
    provider, merged, test = (
        (each or {}).get("metadata") or {}
        for each in (row.get("response"), row, row.get("testCase"))
    )
    return provider.get("toolCalls") or ("toolCalls" not in test and merged.get("toolCalls")) or []


def _call_ids(reply: Json) -> list[Json]:
    blocks = reply["content"] if isinstance(reply.get("content"), list) else []
    parts = [*(reply.get("tool_calls") or ()), *blocks]
    return [part["id"] for part in parts if isinstance(part, dict) and part.get("id")]


def _record(recorder: Recorder, name: str, function: Json, call: Json) -> None:
    arguments = first_of(function, "input", "arguments", "args", "parameters")
    record_call(recorder, name, arguments, call.get("id"))
    recorded = recorder.items[-1]
    assert isinstance(recorded, ToolCall)
    recorded.session_id = call.get("parentToolUseId")
    recorded.content = first_of(call, "output", "result")
    if call.get("is_error") or call.get("error"):
        recorded.status, recorded.error = "failed", call.get("error") or recorded.content or ""
    elif recorded.content is not None:
        recorded.status = "succeeded"
