"""Tells a server's blank from a model's silence, for the built-in client and the gateway alike."""

from openeval import ModelError, Usage
from openeval.unstable import reply_state

_END_MARK_TOKENS = 3


def is_lost(finish: str | None, usage: Usage) -> bool:
    """Tell whether a blank reply is so for no reason. A silent model still writes its end mark."""
    return not (
        usage.reasoning
        or reply_state(finish) in ("truncated", "blocked")
        or 0 < (usage.output or 0) <= _END_MARK_TOKENS
    )


def lost_answer(ref: str) -> ModelError:
    """Return the error for a reply that `is_lost`."""
    return ModelError(f"The server of {ref} sent an empty answer.")
