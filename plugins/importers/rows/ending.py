"""How the conversation in a row ended."""

import re

from openeval import Json, Message, Recording, as_text
from openeval.plugins.importers.rows.fields import Fields, given
from openeval.unstable import EvalRunState, finish_gaps, reply_state

_ERRORS = ("error", "exception", "info.error")
_REASONS = (
    *("finish_reason", "stop_reason", "done_reason", "choices.0.finish_reason"),
    *("candidates.0.finishReason", "promptFeedback.blockReason", "incomplete_details.reason"),
)
METADATA = ("response_metadata", "kwargs.response_metadata", "data.response_metadata")
"""Where a LangChain message keeps what its provider said."""
_OUTAGE = re.compile(
    r"\b(429|50[0234]|529)\b|rate.?limit|overloaded|quota|too many requests|service.?unavailable"
    r"|api\w*.?error|connection.?(error|reset|refused)",
    re.IGNORECASE,
)


def error_of(row: Json) -> Json:
    """Return what a line gives as its error, if anything."""
    return next(filter(None, (given(row, name) for name in _ERRORS)), None)


def ending(row: Json, recording: Recording, reasons: list[str]) -> tuple[EvalRunState, str | None]:
    """Return the state of a line's run, and its error."""
    if (error := error_of(row)) and not _is_case_data(error, recording):
        return "failed", as_text(error)
    return finish_state(reasons)


def finish_reasons(row: Fields, messages: Json, reply: Json) -> list[str]:
    """Return the finish reasons of a row's reply, of its last message, and its own."""
    places = [Fields(reply), Fields(Fields(messages).at("-1")), row]
    places += [Fields(metadata) for place in places if (metadata := place.first(METADATA))]
    objects = (place for place in places if isinstance(place.value, dict))
    found = (place.at(path) for place in objects for path in place.possible(_REASONS))
    return [each.lower() for each in found if isinstance(each, str)]


def finish_state(reasons: list[str]) -> tuple[EvalRunState, str | None]:
    """Return the state that some finish reasons give a run, and its error."""
    reason = next((e for e in reasons if reply_state(e) not in (None, "completed")), "")
    state = reply_state(reason) or "completed"
    return state, f"The reply ended with '{reason}'." if state in ("failed", "blocked") else None


def finish_gaps_of(reasons: list[str]) -> list[str]:
    """Return the gaps that a row leaves when none of its finish reasons is known."""
    return [] if any(map(reply_state, reasons)) else [g for e in reasons for g in finish_gaps(e)]


def _is_case_data(error: Json, recording: Recording) -> bool:
    """Tell whether `error` is part of the task, such as a message to debug."""
    if not recording.shows_work:
        return False
    if isinstance(error, str) and error in recording.prompt:
        return True
    last = recording.items[-1]
    is_answered = isinstance(last, Message) and last.role == "assistant" and last.text.strip()
    return bool(is_answered) and isinstance(error, str) and not _OUTAGE.search(error)
