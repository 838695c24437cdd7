"""Our records as OpenEval's `JudgeContext` shows them. A migrated run shows its originals."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from openeval import Json, JudgeContext, ToolCall, parse_json
from openeval.plugins._shared.typescript.parents import session_of
from openeval.plugins._shared.typescript.spelling import camel_case
from openeval.unstable import FileEntry, NativeEvent, decode_text

OWN_METRICS = ("cost", "tools", "timing")
"""The metrics whose keys we spell differently. Other names are an imported source's, and stay."""


def is_migrated(ctx: JudgeContext) -> bool:
    return "manifest" in ctx.recording.origin and "evidence" in ctx.recording.origin


def camel_keys(value: Json) -> Json:
    if isinstance(value, list | tuple):
        return [camel_keys(each) for each in value]
    if not isinstance(value, Mapping):
        return value
    return {
        camel_case(key): {tool: camel_keys(counts) for tool, counts in each.items()}
        if key == "by_name"
        else camel_keys(each)
        for key, each in value.items()
    }


def iso_time(microseconds: float) -> str:
    time = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=microseconds)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def evidence(ctx: JudgeContext) -> Json:
    """Return the reference to a run's evidence.

    A recording lives in the store, so no folder holds it.
    """
    if is_migrated(ctx):
        return ctx.recording.origin["evidence"]
    return {"directory": None, "hash": ctx.evidence.address}


def metrics(ctx: JudgeContext) -> dict[str, Json]:
    measured = {
        name: camel_keys(value) if name in OWN_METRICS else value
        for name, value in ctx.recording.metrics.items()
    }
    return {"version": 1, "scope": "candidate", "evidence": evidence(ctx), **measured}


def run(ctx: JudgeContext, measured: Json) -> Json:
    if (own := ctx.run) is None:
        return None
    if is_migrated(ctx) and own.native:
        return {"metrics": measured} | parse_json(ctx.evidence.read_blob(own.native), own.id)
    started, elapsed = own.started_at, own.elapsed_ms
    ended = started + 1000 * elapsed if started and elapsed is not None else None
    timeout_s = own.limits.get("timeout_s")
    given = {
        "evalId": own.eval,
        "model": own.model,
        "repetition": own.repetition,
        "prompt": ctx.prompt,
        "imageId": ctx.recording.origin.get("image_id"),
        "timeoutMs": timeout_s and timeout_s * 1000,
        "maxCostUSD": own.limits.get("max_cost_usd"),
        "earlyStop": own.stopped_early,
    }
    record = {
        "id": own.id,
        "slotId": f"{own.eval}:{own.model}:{own.repetition}",
        "state": own.state,
        "startedAt": iso_time(started) if started else None,
        "completedAt": iso_time(ended) if ended else None,
        "elapsedMs": elapsed,
        "input": _known(given),
        "evidence": evidence(ctx),
        "session": {"sessionId": session_of(ctx.recording)},
        "metrics": measured,
        "error": own.error and decode_text(ctx.evidence.read_blob(own.error)),
        "replaces": own.replaces,
    }
    return _known(record)


def tool_call(ctx: JudgeContext, call: ToolCall) -> Json:
    """Return a call in OpenEval's shape.

    `id` is what a citation names: OpenEval's own id for a migrated call, else ours.
    """
    fields = {
        "id": (call.call_id or call.id) if is_migrated(ctx) else call.id,
        "sessionID": session_of(ctx.recording, call),
        "name": call.name,
        "assistantMessageId": call.assistant_message_id,
        "status": call.status,
        "startedAt": call.started_at,
        "rawInput": call.raw_input,
        "input": call.input,
        "content": call.content,
        "error": call.error,
        "executed": call.executed,
        "completedAt": call.completed_at,
        "durationMs": call.duration_ms,
    }
    return _known(fields)


def event(item: NativeEvent) -> Json:
    sequence = int(item.id) if item.id.isdecimal() else item.id
    return {"sequence": sequence, "time": item.time, "event": item.event}


def file(entry: FileEntry) -> dict[str, Json]:
    return _known({key: getattr(entry, key) for key in ("path", "bytes", "sha256", "symlink")})


def _known(fields: Mapping[str, Json]) -> dict[str, Json]:
    """Drop the null values, since an optional key is absent in OpenEval's shapes."""
    return {key: value for key, value in fields.items() if value is not None}
