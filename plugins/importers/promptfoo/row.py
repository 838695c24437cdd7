"""One promptfoo result as a recording with its scores."""

import json
from dataclasses import replace

from openeval import (
    ImportedRun,
    InputError,
    Json,
    Message,
    Recorder,
    Usage,
    as_text,
    record_messages,
)
from openeval.plugins.importers.promptfoo.names import variables
from openeval.plugins.importers.promptfoo.scores import row_scores
from openeval.plugins.importers.promptfoo.tool_calls import record_tool_calls
from openeval.unstable import EvalRunState, finish_gaps, reply_state

_NOT_AN_ERROR = (None, 0, 1)
"""The values of `failureReason` for a pass and for a failed assertion."""
_BLOCKS = {"text": "text", "thinking": "thinking", "tool_use": "input"}
"""Each type of content block, with a key that it always has."""


def read_row(row: Json, slot: ImportedRun) -> ImportedRun:
    """Fill a slot with a row's recording, state and scores."""
    recorder, response = _asked(as_text(row["prompt"].get("raw") or "")), row.get("response") or {}
    asked = [item for item in recorder.items if isinstance(item, Message)]
    prompt = next((each.text for each in reversed(asked) if each.role == "user"), "")
    output, before = response.get("output"), len(recorder.items)
    reply = None if output is None else _reply(output)
    record_tool_calls(recorder, row, reply)
    if reply:
        record_messages(recorder, [reply])
    # The prompt may hold example answers, which are not the response.
    said = (item for item in recorder.items[before:] if isinstance(item, Message))
    answer = next((each.text for each in said if each.role == "assistant"), "")
    _note_gaps(recorder, response)
    state, error = _outcome(recorder, row, response)
    _account(recorder, row, response, state == "failed")
    metadata = (row.get("testCase") or {}).get("metadata") or {}
    return replace(
        slot,
        recording=recorder.finish(prompt=prompt, response=answer, data=metadata | variables(row)),
        state=state,
        error=error,
        scores=row_scores(row),
    )


def _outcome(recorder: Recorder, row: Json, response: Json) -> tuple[EvalRunState, str | None]:
    """Return how a row ended, and the error if its provider or promptfoo was at fault."""
    # A failed assertion sets `error` too. Version 2 gives no reason, but then nothing was graded.
    ungraded = row.get("error") and not row.get("gradingResult") and not row.get("failureReason")
    if row.get("failureReason") not in _NOT_AN_ERROR or response.get("error") or ungraded:
        return "failed", as_text(row.get("error") or response.get("error") or "")
    if response.get("isRefusal") and (response.get("guardrails") or {}).get("flaggedInput"):
        return "blocked", "The provider's filter refused the prompt."
    finish = as_text(response.get("finishReason") or "stop").lower()
    for gap in finish_gaps(finish):
        recorder.gap(gap)
    state = reply_state(finish) or "completed"
    ended_early = state in ("failed", "blocked")
    return state, f"The provider ended the answer with '{finish}'." if ended_early else None


def _note_gaps(recorder: Recorder, response: Json) -> None:
    for medium in ("images", "audio", "video"):
        if response.get(medium):
            recorder.gap(f"The answer has {medium} that only the source holds.")
    if len((response.get("metadata") or {}).get("redteamHistory") or ()) > 1:
        recorder.gap("The attack took several turns, and only the source holds the others.")


def _asked(raw: str) -> Recorder:
    """Record a prompt, which is chat messages in JSON, or else plain text."""
    recorder = Recorder()
    try:
        record_messages(recorder, json.loads(raw))
    except (InputError, RecursionError, ValueError):
        recorder = Recorder()
        recorder.say("user", raw)
    return recorder


def _reply(output: Json) -> Json:
    """An output is text, tool calls, a message that has calls, or JSON that the model wrote."""
    if isinstance(output, dict) and output.get("tool_calls"):
        return output | {"role": "assistant"}
    if isinstance(output, list) and output and all(isinstance(each, dict) for each in output):
        if all(isinstance(each.get("function"), dict) for each in output):
            return {"role": "assistant", "tool_calls": output}
        kinds = [as_text(each.get("type", "")) for each in output]
        blocks = [_BLOCKS.get(kind) in each for kind, each in zip(kinds, output, strict=True)]
        if set(kinds) <= set(_BLOCKS) or (all(kinds) and any(blocks)):
            return {"role": "assistant", "content": output}
    return {"role": "assistant", "content": as_text(output)}


def _account(recorder: Recorder, row: Json, response: Json, failed: bool) -> None:
    activity, usage = recorder.activity, response.get("tokenUsage") or {}
    activity.requests.update(["started", "failed" if failed else "succeeded"])
    sent, output = usage.get("prompt"), usage.get("completion")
    if response.get("cached"):
        recorder.gap("The answer came from promptfoo's cache, which keeps no time or token counts.")
        activity.complete = False
    elif row.get("latencyMs") is not None:
        activity.elapsed.append((0, float(row["latencyMs"])))
    # promptfoo writes a cost of 0 where it knows no price.
    cost = float(response.get("cost") or row.get("cost") or 0) or None
    if sent is None or output is None or not sent + output:
        activity.usage.append(Usage(cost_usd=cost))
        return
    details = usage.get("completionDetails") or {}
    read = details.get("cacheReadInputTokens") or (
        not response.get("cached") and usage.get("cached")
    )
    read = min(int(read or 0), int(sent))
    write = min(int(details.get("cacheCreationInputTokens") or 0), int(sent) - read)
    reasoning = min(int(details.get("reasoning") or 0), int(output))
    activity.usage.append(
        Usage(int(sent) - read - write, int(output) - reasoning, reasoning, read, write, cost)
    )
