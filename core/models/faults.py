"""Tells a provider's faults apart, for the client and for the agents' gateway alike."""

import re
from collections.abc import Iterable

from openeval.core.errors import Blocked, ContextOverflow, ModelError, Outage
from openeval.core.models.wallet import Charge
from openeval.core.recording.metrics import Usage

_OVERFLOW = re.compile(
    r"context[ _](size|length|window)|maximum model length|`inputs` tokens|prompt is too long", re.I
)
_FILTER = re.compile(
    r"content[ _](filter|policy|management policy)|ResponsibleAIPolicy|data_inspection_failed"
    r"|Content Exists Risk|\bflagged\b",
    re.I,
)
# OpenRouter answers 403 for one prompt that it blocks. The key is good for the others.
_FORBIDDING_FILTER = re.compile(r"moderation|guardrail", re.I)
# Tokenizers seldom join two of these. Marks and spaces count for nothing, as they merge freely.
_WORD = re.compile(r"[\u3040-\u9fff\uac00-\ud7af]{1,3}|[^\W_]{1,16}")
_SMALLEST_WINDOW, _WINDOW_SLACK = 1024, 4
_GATEWAY_TIMEOUTS, _BAD_GATEWAYS, _QUICK_S = (504, 524), (502, 520), 2


def is_passing(status: int) -> bool:
    """Tell whether a request that failed with this HTTP status may succeed later."""
    return not 400 <= status < 500 or status in (408, 409, 425, 429)


def failure_charge(error: Exception, seconds: float) -> Charge:
    """Return the charge for an attempt that raised after so many seconds. A refusal is free.

    A proxy that timed out has lost a reply, and so has a bad gateway that was slow to say so. A
    quick one has probably reached no model, and an outage brings hundreds. It makes the cost a
    lower bound, and takes nothing from the ceiling.
    """
    status = error.status if isinstance(error, Outage) else None
    if status in _GATEWAY_TIMEOUTS or (status in _BAD_GATEWAYS and seconds >= _QUICK_S):
        return Charge(None)
    return Charge(0, is_unsure=status in _BAD_GATEWAYS)


def prompt_fault(ref: str, status: int | None, said: str) -> ModelError | None:
    """Return the error for a rejection that is about the prompt: a filter's, or its length."""
    is_filter = _FILTER.search(said) or (status == 403 and _FORBIDDING_FILTER.search(said))
    if status in (400, 403, 422, 451) and is_filter:
        return Blocked(f"The provider of {ref} blocked the request: {said}")
    if status == 413 or (status in (400, 422, 500) and _OVERFLOW.search(said)):
        return too_long(ref, said)
    return None


def too_long(ref: str, said: str) -> ContextOverflow:
    """Return the error for a request that a model has no room for."""
    return ContextOverflow(f"The request is too long for {ref}: {said}")


def require_whole_prompt(ref: str, texts: Iterable[str], usage: Usage) -> None:
    """Raise `ContextOverflow` if a server counted far fewer tokens than the `texts` have words.

    Ollama cuts a prompt to its window, and answers as if nothing had happened. A count below any
    real window is taken for a placeholder, and one that is a window's size needs less proof.
    """
    counted = (usage.input or 0) + (usage.cache_read or 0) + (usage.cache_write or 0)
    if counted < _SMALLEST_WINDOW - _WINDOW_SLACK:
        return
    is_window = (counted + _WINDOW_SLACK) % _SMALLEST_WINDOW <= 2 * _WINDOW_SLACK
    text, most = "\n".join(texts), counted * (1.1 if is_window else 2.5)
    if len(text) > most and _WORD.subn("", text)[1] > most:
        raise ContextOverflow(
            f"The request is too long for {ref}: its server read only {counted:,} tokens of "
            f"{len(text):,} characters. Enlarge its window; for Ollama, set OLLAMA_CONTEXT_LENGTH."
        )
