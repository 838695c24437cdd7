"""Add one recording from Python."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from datetime import datetime
from math import inf
from time import time_ns
from typing import TypeAlias
from weakref import WeakKeyDictionary

from openeval.core.codec import Json
from openeval.core.errors import InputError, suggestion
from openeval.core.events.ids import clean_id
from openeval.core.events.payloads import EvalRun, EvalRunState
from openeval.core.events.slots import RECORDING, Slot, SlotKey
from openeval.core.importing.records import ImportedRun, microseconds
from openeval.core.recording.chat_messages import record_messages
from openeval.core.recording.metrics import Usage
from openeval.core.recording.recorder import Recorder
from openeval.core.running.candidate import AgentFailed
from openeval.core.running.functions import plain_messages
from openeval.store.importing.cells import Cells
from openeval.store.importing.drafts import Drafter
from openeval.store.importing.secrets import Secrets
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer
from openeval.store.session import Session, ensure_run

_Taken: TypeAlias = dict[tuple[str, str, str], int]
"""For a benchmark run, an eval and a model, how many of the first repetitions are taken."""
_TAKEN = WeakKeyDictionary[Session, tuple[str, _Taken]]()
"""With the hash of the head at which that was so. It spares a loop from reading them again."""
_MOST_CELLS = 10_000
_USAGE_FIELDS = [each.name for each in fields(Usage) if not each.kw_only]
"""Those that are stored."""


def record(
    session: Session,
    *,
    eval: str,
    model: str,
    messages: Sequence[object],
    repetition: int | None = None,
    data: Mapping[str, Json] | None = None,
    tokens: Usage | Mapping[str, int] | None = None,
    cost_usd: float | None = None,
    started_at: datetime | str | None = None,
    elapsed_ms: float | None = None,
    error: BaseException | str | None = None,
    reason: str | None = None,
) -> EvalRun:
    """Store chat-format messages as an eval run. `repetition` defaults to the next free one.

    It replaces what the slot had, unless a person has selected that. `tokens` has the fields of
    `Usage`. A run with an `error` is unresolved, unless that is an `AgentFailed`.
    """
    recorder = Recorder()
    if messages or error is None:
        is_list = isinstance(messages, list | tuple)
        record_messages(recorder, plain_messages(messages) if is_list else messages)
    if tokens is not None or cost_usd is not None:
        recorder.activity.usage.append(_usage(tokens, cost_usd))
    if elapsed_ms is not None:
        recorder.activity.elapsed.append((0, _amount("elapsed_ms", elapsed_ms)))
    state: EvalRunState = "completed" if error is None else "failed"
    state = "crashed" if isinstance(error, AgentFailed) else state
    said = None if error is None else str(error) or repr(error)
    start = _microseconds(started_at)
    recording = recorder.finish(data=data)
    eval, model = clean_id(str(eval)), clean_id(str(model))
    with session.write() as writer:
        run = session.run_to_change(writer)
        ensure_run(writer, run)
        taken = _taken_so_far(session, writer)
        if repetition is None:
            cell = run.id, eval, model
            repetition = _first_free(writer, *cell, taken.get(cell, 0))
            taken[cell] = repetition - 1
        group = eval.rpartition("/")[0]
        drafter = Drafter(run.id, None, Secrets(writer, session.secrets()))
        try:
            draft = drafter.draft(
                ImportedRun(
                    eval, model, recording, repetition, group, state, said, started_at=start
                )
            )
        except TypeError as fault:
            raise InputError(f"The messages and data must be plain JSON: {fault}.") from None
        if draft.run is None:
            raise InputError(draft.why_withheld)
        slots = writer.slots(run.id, [draft.key])
        cells = Cells(writer, run, slots.items())
        eval_run = cells.placed(draft.run, repetition, False, draft.tainted, time_ns() // 1000)
        cells.append()
        old = slots.get(draft.key, Slot(group=group))
        slot = old if old.eval_run == eval_run.id else Slot(eval_run.id, group=old.group)
        slot = replace(slot, active=model not in run.removed_models)
        if slot != old and RECORDING not in old.pins:
            judged = cells.with_judgments([(eval_run.slot, slot)], lambda: session.registry)
            writer.select(run.id, "imported", judged.items(), reason)
        _TAKEN[session] = writer.head().hash, taken
    return eval_run


def _taken_so_far(session: Session, writer: Writer) -> _Taken:
    """Return what a session knows of taken repetitions, unless anything was appended since."""
    head, taken = _TAKEN.pop(session, ("", {}))
    return taken if head == writer.head().hash and len(taken) < _MOST_CELLS else {}


def _first_free(reader: Reader, run: str, eval: str, model: str, taken: int) -> int:
    """Return the first free repetition, given that the first `taken` are not."""
    size = 4
    while True:
        keys = [SlotKey(eval, model, taken + n + 1) for n in range(size)]
        slots = reader.slots(run, keys)
        for key in keys:
            # An empty slot that a log claims is that log's to fill.
            if not (slot := slots.get(key)) or not (
                slot.eval_run or (slot.active and not slot.planned)
            ):
                return key.repetition
        taken, size = taken + size, 4 * size


def _usage(tokens: Usage | Mapping[str, int] | None, cost_usd: float | None) -> Usage:
    given: Json = tokens or {}
    if isinstance(tokens, Usage):
        given = {name: getattr(tokens, name) for name in _USAGE_FIELDS}
    if not isinstance(given, Mapping):
        raise InputError('Give `tokens` as in {"input": 120, "output": 30}.')
    for name, count in given.items():
        if name not in _USAGE_FIELDS:
            raise InputError(f"`tokens` has no '{name}'. {suggestion(name, _USAGE_FIELDS)}")
        if count is not None:
            _amount(name, count)
    usage = Usage(**given)
    return usage if cost_usd is None else replace(usage, cost_usd=_amount("cost_usd", cost_usd))


def _amount(name: str, value: float) -> float:
    if not isinstance(value, int | float) or not 0 <= value < inf:
        raise InputError(f"`{name}` must be a number from 0, and is {value!r}.")
    return value


def _microseconds(time: datetime | str | None) -> int | None:
    """Read a time. A `datetime` without a zone is local, as `datetime.now()` is."""
    if time is None or isinstance(time, datetime):
        return round(time.timestamp() * 1e6) if time else None
    with suppress(ValueError):
        if found := microseconds(time):
            return found
    raise InputError(f"`started_at` must be a datetime or ISO 8601 text, and is {time!r}.")
