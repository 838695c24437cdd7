"""A session is imported again as it grows. Its longest recording is the one that counts."""

from collections.abc import Collection
from dataclasses import replace
from itertools import count

from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import SlotKey
from openeval.core.recording.model import Item, Recording, ToolCall
from openeval.store.ledger.reader import Reader

SESSION = "session"
"""The key of `Recording.origin` that names the session."""


def session_repetition(
    reader: Reader,
    run: str,
    slot: tuple[str, str],
    recording: Recording,
    started_at: int | None,
    claimed: Collection[int],
) -> int:
    """Return the repetition that holds this conversation, or else the first free one."""
    stored = reader.timeline(run, "slot").items(prefix="\t".join((*slot, "")))
    slots = reader.slots(run, [SlotKey.parse(key) for key, _ in stored])
    holders = reader.eval_runs(each.eval_run for each in slots.values() if each.eval_run)
    for holder in holders.values():
        if started_at in (None, holder.started_at) and (held := _recording(reader, holder)):
            same = held.origin.get(SESSION) == recording.origin[SESSION]
            if same and all(map(_same_item, held.items, recording.items)):
                return holder.repetition
    taken = {*claimed, *(holder.repetition for holder in holders.values())}
    return next(number for number in count(1) if number not in taken)


def outgrows(reader: Reader, new: EvalRun, held: EvalRun) -> bool | None:
    """Return whether `new` is a later state of the same session, or None if they are two."""
    ours, theirs = _recording(reader, new), _recording(reader, held)
    if not ours or not theirs or ours.origin.get(SESSION) != theirs.origin.get(SESSION):
        return None
    return _progress(new, ours) > _progress(held, theirs)


def _recording(reader: Reader, run: EvalRun) -> Recording | None:
    return Recording.decode(reader.blob(run.recording)) if run.recording else None


def _same_item(one: Item, other: Item) -> bool:
    if (
        isinstance(one, ToolCall)
        and isinstance(other, ToolCall)
        and "called" in (one.status, other.status)
    ):
        one = replace(one, status=other.status, content=other.content, error=other.error)
    return one == other


def _progress(run: EvalRun, recording: Recording) -> tuple[float, int, int, bool, int, str]:
    answered = sum(call.status in ("succeeded", "failed") for call in recording.tools())
    ended = run.state != "stopped"
    return run.elapsed_ms or 0, len(recording.items), answered, ended, run.size, run.recording or ""
