"""Choose an earlier eval run or judgment for its slot."""

from dataclasses import replace

from openeval.core.benchmark.evals import Catalog
from openeval.core.codec import encode_text
from openeval.core.errors import InputError
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.events.slots import IMPORTED, RECORDING, Slot, SlotKey
from openeval.core.planning.history import last_selected
from openeval.core.planning.matching import Matcher
from openeval.store.commands._change import Change
from openeval.store.ledger.writer import Writer
from openeval.store.projections.reader import RunHistory
from openeval.store.queries._lookup import own_record
from openeval.store.session import Session


def select(session: Session, id: str, *, reason: str | None = None) -> Change:
    """Make an eval run or a judge run the one that counts in its slot.

    The choice stands until a person changes it, or edits the judge or prompt behind it.
    """
    with session.change() as (writer, run):
        record, judge_run = own_record(writer, run, id)
        key = record.slot
        old = writer.slots(run.id, [key]).get(key)
        if key.model in run.removed_models or (old and old.planned and not old.active):
            raise InputError(f"The slot of {record.id} ({key}) is no longer part of the benchmark.")
        catalog = Catalog(writer.definition(run.id), writer.blob)
        matcher = Matcher(catalog, writer.blob, session.registry, session.root, writer.adopted(run))
        history, slot = RunHistory(writer, run), replace(old or Slot(), active=True)
        if slot.eval_run != record.id or judge_run is None:
            slot = _with_recording(slot, record, matcher, history)
        if judge_run:
            slot = _with_judgment(slot, record, writer.judge_runs([judge_run])[judge_run], matcher)
        _store_pinned_inputs(writer, catalog, key, slot)
        if slot != old:
            writer.select(run.id, "selected", [(key, slot)], reason)
        return Change.made(writer, run.id)


def _store_pinned_inputs(writer: Writer, catalog: Catalog, key: SlotKey, slot: Slot) -> None:
    """Store the row or filled prompt that a pin names, which no result may have stored yet."""
    of, named = catalog.eval(key.eval), {each for pin in slot.pins.values() for each in pin}
    if of.data and of.data in named:
        writer.put_json(of.row)
    if RECORDING in slot.pins and catalog.version(of, key.model)[2] in named - {None}:
        writer.put(encode_text(catalog.prompt(of)))


def _with_recording(slot: Slot, record: EvalRun, matcher: Matcher, history: RunHistory) -> Slot:
    """Select and pin a recording, with its current judgments where it has any."""
    of = matcher.catalog.eval(record.eval)
    if slot.eval_run != record.id:
        slot = slot.recorded(record.id)
        done = [run for run in history.judgments([record.id]).get(record.id, ()) if run.selectable]
        for judge in (IMPORTED, *of.judges):
            if runs := matcher.current_judgments(done, of, judge):
                slot = slot.judged(judge, last_selected(history, record.slot, runs).id)
    return replace(slot, pins=slot.pins | {RECORDING: matcher.catalog.version(of, record.model)})


def _with_judgment(slot: Slot, record: EvalRun, run: JudgeRun, matcher: Matcher) -> Slot:
    if not run.selectable:
        why = "a calibration" if run.state == "completed" else f"{run.state}, so it has no scores"
        raise InputError(f"{run.id} cannot be selected: it is {why}.")
    of = matcher.catalog.eval(record.eval)
    if run.judge != IMPORTED and run.judge not in of.judges:
        raise InputError(f"{run.id} is by {run.judge}, which is no judge of {record.eval} now.")
    is_stale = bool(matcher.judgment_change(run, of, run.judge))
    return slot.chosen(run.judge, run.id, matcher.pin_for(run, of, run.judge), is_stale)
