"""Add one recording from Python."""

from collections.abc import Mapping, Sequence
from time import time_ns

from openeval.core.codec import Json
from openeval.core.errors import InputError
from openeval.core.events.ids import clean_id
from openeval.core.events.payloads import EvalRun
from openeval.core.events.slots import SlotKey
from openeval.core.importing.records import ImportedRun
from openeval.core.recording.chat_messages import record_messages
from openeval.core.recording.recorder import Recorder
from openeval.store.importing.intake import SourceWriter
from openeval.store.session import Session, ensure_run


def record(
    session: Session,
    *,
    eval: str,
    model: str,
    messages: Sequence[Mapping[str, Json]],
    repetition: int | None = None,
    data: Mapping[str, Json] | None = None,
    reason: str | None = None,
) -> EvalRun:
    """Store chat-format messages as an eval run. `repetition` defaults to the next free one."""
    recorder = Recorder()
    record_messages(
        recorder, [dict(each) if isinstance(each, Mapping) else each for each in messages]
    )
    recording = recorder.finish(data=data)
    eval, model = clean_id(str(eval)), clean_id(str(model))
    with session.write() as writer:
        run = session.run_to_change(writer)
        ensure_run(writer, run)
        if repetition is None:
            stored = writer.timeline(run.id, "slot").items(prefix=f"{eval}\t{model}\t")
            slots = writer.slots(run.id, [SlotKey.parse(key) for key, _ in stored])
            taken = {key.repetition for key, slot in slots.items() if slot.eval_run}
            repetition = min(set(range(1, len(taken) + 2)) - taken)
        group, now = eval.rpartition("/")[0], time_ns() // 1000
        intake = SourceWriter(writer, run, None, now, reason)
        try:
            eval_run = intake.add(ImportedRun(eval, model, recording, repetition, group))
        except TypeError as error:
            raise InputError(f"The messages and data must be plain JSON: {error}.") from None
        intake.finish()
    assert eval_run is not None
    return eval_run
