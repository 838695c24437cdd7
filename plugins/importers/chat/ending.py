"""How the conversation on a line of chat JSONL ended."""

import re

from openeval import Json, Message, Recording, as_text
from openeval.plugins.importers.chat.fields import given
from openeval.unstable import EvalRunState, finish_gaps, reply_state

_ERRORS = ("error", "exception", "info.error")
_REASONS = ("finish_reason", "stop_reason", "finishReason", "stopReason", "done_reason")
_OUTAGE = re.compile(
    r"\b(429|50[0234]|529)\b|rate.?limit|overloaded|quota|too many requests|service.?unavailable"
    r"|api\w*.?error|connection.?(error|reset|refused)",
    re.IGNORECASE,
)


def error_of(row: Json) -> Json:
    """Return what a line gives as its error, if anything."""
    return next(filter(None, (given(row, name) for name in _ERRORS)), None)


def ending(row: Json, recording: Recording) -> tuple[EvalRunState, str | None]:
    """Return the state of a line's run, and its error."""
    if (error := error_of(row)) and not _is_case_data(error, recording):
        return "failed", as_text(error)
    reason = next((e for e in _reasons(row) if reply_state(e) not in (None, "completed")), "")
    state = reply_state(reason) or "completed"
    return state, f"The reply ended with '{reason}'." if state in ("failed", "blocked") else None


def ending_gaps(row: Json) -> list[str]:
    """Return the gaps that a line leaves when none of its finish reasons is known."""
    reasons = _reasons(row)
    return [] if any(map(reply_state, reasons)) else [g for e in reasons for g in finish_gaps(e)]


def _reasons(row: Json) -> list[str]:
    places = [*(given(row, "messages") or [])[-1:], row]
    found = (given(each, name) for each in places for name in _REASONS)
    return [each.lower() for each in found if isinstance(each, str)]


def _is_case_data(error: Json, recording: Recording) -> bool:
    """Tell whether `error` is part of the task, such as a message to debug."""
    if not recording.shows_work:
        return False
    if isinstance(error, str) and error in recording.prompt:
        return True
    last = recording.items[-1]
    is_answered = isinstance(last, Message) and last.role == "assistant" and last.text.strip()
    return bool(is_answered) and isinstance(error, str) and not _OUTAGE.search(error)
