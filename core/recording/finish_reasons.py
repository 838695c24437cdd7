"""What a provider's reason for ending a reply means, in live and imported runs alike."""

import re
from typing import Literal

ReplyState = Literal["completed", "truncated", "blocked", "failed"]

# Servers that call themselves OpenAI-compatible often pass on the word of the model's own maker.
_REASONS: dict[ReplyState, str] = {
    "completed": """
        stop stop_sequence end_turn eos eos_token complete completed normal
        tool_calls tool_call tool_use function_call pause_turn compaction
    """,
    # A server that stops a model from repeating itself only spares it the way to the limit.
    "truncated": """
        length max_tokens max_output_tokens max_completion_tokens token_limit token_limit_reached
        model_length model_context_window_exceeded context_length_exceeded error_limit
        repetition repeat
    """,
    "blocked": """
        content_filter content_filtered refusal sensitive guardrail_intervened error_toxic
        safety recitation blocklist prohibited_content spii language model_armor
        image_safety image_prohibited_content image_recitation
    """,
    "failed": """
        error failed network_error insufficient_system_resource engine_overloaded timeout
        abort aborted cancelled canceled user_cancel in_progress queued incomplete
    """,
}
_STATES = {
    reason.replace("_", ""): state for state, words in _REASONS.items() for reason in words.split()
}


def reply_state(reason: object) -> ReplyState | None:
    """Return what a finish reason says of its reply, or None if there is none or it is unknown.

    Letter case, separators and any detail after a colon are ignored.
    """
    return _STATES.get(re.sub("[-_ ]", "", str(reason).partition(":")[0].lower()))


def finish_gaps(reason: object) -> tuple[str, ...]:
    """Return the gap that an unknown finish reason leaves in a recording, if it is one."""
    if not reason or reply_state(reason):
        return ()
    return (f"A reply ended for the unknown reason '{reason}', and may be incomplete.",)
