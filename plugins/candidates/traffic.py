"""Records what an agent and its model said to each other, as the meter saw it."""

from openeval import InputError, Json, Message, Recorder, ToolCall, record_messages
from openeval.plugins.candidates.gateway.wire import new_messages


def record_exchange(
    recorder: Recorder, session_id: str | None, api: str, request: Json, documents: list[Json]
) -> int:
    """Returns how many characters it added."""
    start = len(recorder.items)
    try:
        if messages := new_messages(api, request, documents):
            record_messages(recorder, messages)
    except (InputError, LookupError, TypeError, AttributeError, ValueError):
        recorder.gap("An exchange with the model was not understood, and is left out.")
    added = [item for item in recorder.items[start:] if isinstance(item, Message | ToolCall)]
    for item in added:
        item.session_id = session_id
    return sum(len(item.text) for item in added if isinstance(item, Message))
