"""Recognises an imported run that has come back with other data, as after a new column."""

from openeval.core.codec import Json, ReadBlob, dumps, loads
from openeval.core.events.payloads import EvalRun


def data_if_alike(read: ReadBlob, old: EvalRun, new: EvalRun) -> tuple[Json, Json] | None:
    """Return the data of two imported runs if that is all in which they differ, or else None."""
    if old.setup or new.setup or old.state != new.state or not (old.recording and new.recording):
        return None
    first, second = loads(read(old.recording)), loads(read(new.recording))
    data = first.pop("data", {}), second.pop("data", {})
    return data if dumps(first) == dumps(second) else None
