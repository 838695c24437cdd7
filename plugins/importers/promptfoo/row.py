"""One promptfoo result as a recording with its scores."""

import json
from collections.abc import Iterator
from dataclasses import replace

from openeval import (
    ImportedRun,
    ImportedScore,
    InputError,
    Json,
    Message,
    Recorder,
    Usage,
    as_text,
    record_messages,
)
from openeval.plugins.importers.promptfoo.names import variables

_EXECUTION_ERROR = 2
_BLOCKS = ("text", "thinking", "tool_use")


def read_row(row: Json, slot: ImportedRun) -> ImportedRun:
    recorder, response = _asked(as_text(row["prompt"].get("raw") or "")), row.get("response") or {}
    asked = [item for item in recorder.items if isinstance(item, Message)]
    prompt = next((each.text for each in reversed(asked) if each.role == "user"), "")
    output, before = response.get("output"), len(recorder.items)
    if output is not None:
        record_messages(recorder, [_reply(output)])
    # The prompt may hold example answers, which are not the response.
    said = (item for item in recorder.items[before:] if isinstance(item, Message))
    answer = next((each.text for each in said if each.role == "assistant"), "")
    # A failed assertion sets `error` too. Version 2 gives no reason, but then nothing was graded.
    failed = row.get("failureReason") == _EXECUTION_ERROR or bool(
        response.get("error")
        or (row.get("error") and not row.get("gradingResult") and not row.get("failureReason"))
    )
    _account(recorder, row, response, failed)
    metadata = (row.get("testCase") or {}).get("metadata") or {}
    return replace(
        slot,
        recording=recorder.finish(prompt=prompt, response=answer, data=metadata | variables(row)),
        state="failed" if failed else "completed",
        error=as_text(row.get("error") or response.get("error") or "") if failed else None,
        scores=_scores(row),
    )


def _asked(raw: str) -> Recorder:
    """A prompt is chat messages in JSON, or else plain text."""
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
        if all(each.get("type") in _BLOCKS for each in output):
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


def _scores(row: Json) -> dict[str, ImportedScore]:
    """promptfoo has already combined the assertions, so they give reasons and are not counted."""
    grading = row.get("gradingResult") or {}
    components = list(_components(grading))
    if not grading or (not components and grading.get("reason") == "No assertions"):
        return {}
    reasons: dict[str, list[str]] = {}
    for each in components:
        rule = each.get("assertion") or (each.get("metadata") or {}).get("assertionSet") or {}
        reasons.setdefault(rule.get("metric", ""), []).append(as_text(each.get("reason") or ""))
    reason = as_text(grading.get("reason") or "")
    scores = {
        "success": ImportedScore(row.get("success"), reason),
        "score": ImportedScore(row.get("score"), reason),
    }
    for name, value in (row.get("namedScores") or {}).items():
        why = "\n".join(dict.fromkeys(reasons.get(name, ())))
        scores[f"metric {name}" if name in ("success", "score") else name] = ImportedScore(
            value, why
        )
    for each in (grading, *components):
        if (each.get("metadata") or {}).get("graderError"):
            unresolved = ImportedScore(None, f"promptfoo's grader failed: {each.get('reason')}")
            return dict.fromkeys(scores, unresolved)
    return scores


def _components(result: Json) -> Iterator[Json]:
    for component in filter(None, result.get("componentResults") or ()):
        yield component
        yield from _components(component)
