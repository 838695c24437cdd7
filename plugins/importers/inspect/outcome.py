"""How an Inspect sample ended, and whose doing that was."""

from openeval import Json, Recorder, as_text
from openeval.plugins.importers.inspect.events import events_of
from openeval.unstable import EvalRunState, finish_gaps, reply_state

_LIMITS: dict[str, EvalRunState] = {
    "time": "timed_out",
    "working": "timed_out",
    "cost": "cost_limited",
    "context": "stopped",
    "message": "stopped",
    "token": "stopped",
    "turn": "stopped",
    "custom": "stopped",
}


def outcome(sample: Json, model: str, recorder: Recorder) -> tuple[EvalRunState, str | None]:
    """Return a sample's state, and its error.

    Inspect does not say whose an exception was, so none counts against the candidate.
    """
    if error := sample.get("error"):
        message = as_text(error.get("message", error) if isinstance(error, dict) else error)
        return "blocked" if message.startswith("ModelRefusalError") else "failed", message
    output, limit = sample.get("output") or {}, sample.get("limit")
    stop = (output.get("choices") or [{}])[0].get("stop_reason")
    for gap in () if stop == "unknown" else finish_gaps(stop):
        recorder.gap(gap)
    stopped = reply_state(stop) or "completed"
    if stopped in ("blocked", "failed"):
        return stopped, as_text(output.get("error") or f"The reply ended with '{stop}'.")
    if limit and limit.get("type") == "operator":
        return "failed", "An operator stopped the sample."
    if limit and limit.get("type") not in _LIMITS:
        return "failed", f"The sample met a limit of the unknown type {limit.get('type')!r}."
    state = _LIMITS[limit["type"]] if limit else stopped
    # An agent may swallow its provider's error, or wait out its time limit in retries.
    if stopped == "completed" and state in ("completed", "timed_out"):
        error = output.get("error") or _last_request_error(sample, model)
    return ("failed", as_text(error)) if error else (state, None)


def _last_request_error(sample: Json, model: str) -> Json:
    """Return the error of the last request that the candidate's provider answered, if it failed."""
    error = None
    for event, grading in events_of(sample, "model"):
        cancelled = event.get("pending") or as_text(event.get("error")).startswith("Cancelled")
        if not grading and not cancelled and event.get("model", model) == model:
            error = event.get("error")
    return error
