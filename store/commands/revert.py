"""Restore an earlier point's definition, selections and overrides. Nothing is deleted."""

from dataclasses import replace

from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.evals import Catalog
from openeval.core.chunking import chunked
from openeval.core.codec import Address
from openeval.core.errors import InputError, OpenEvalError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import DefinitionAdopted, ModelsChanged, ScoreOverridden
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.planning.matching import Matcher
from openeval.store.commands._change import Change
from openeval.store.ledger.writer import Writer
from openeval.store.queries._lookup import Point, position_of
from openeval.store.session import Session
from openeval.store.work.planning import load_for


def revert(session: Session, point: Point, *, reason: str | None = None) -> Change:
    """Go back to a point's definition, selections and overrides.

    The files stay as they are. The next run keeps the revert, until they are edited.
    """
    with session.change() as (writer, run):
        at = position_of(writer, run.id, point)
        if (then := writer.run(run.id, at)) is None:
            raise InputError(
                f"{run.id} did not exist at position {at}. It began at {run.position}."
            )
        if not any(slot.active for slot in writer.slots(run.id, at=at).values()):
            raise InputError(
                f"{run.id} held nothing at position {at}. `openeval log` lists points."
            )
        why = writer.put_text(reason)
        if (then.added_models, then.removed_models) != (run.added_models, run.removed_models):
            writer.append(run.id, ModelsChanged(then.added_models, then.removed_models, why))
        if then.definition != run.definition:
            restored = then.definition or writer.put(Definition().encode())
            over = files_on_disk(session, writer, run)
            writer.append(run.id, DefinitionAdopted(restored, over, why, "reverted"))
        keys = map(SlotKey.parse, writer.timeline(run.id, "slot").changed_after(at))
        now = writer.slots(run.id, keys)
        was = writer.slots(run.id, now, at)
        restoring = {
            key: was.get(key, Slot(group=slot.group, active=False)) for key, slot in now.items()
        }
        restoring |= _pinned(session, writer, run.id, restoring)
        writer.select(
            run.id, "reverted", ((k, s) for k, s in restoring.items() if s != now[k]), reason
        )
        _restore_overrides(writer, run.id, at, why)
        return Change.made(writer, run.id)


def files_on_disk(session: Session, writer: Writer, run: BenchmarkRun) -> Address | None:
    """Store the definition that the files give. If they give none, take the last that they did."""
    try:
        benchmark = load_for(session, writer, run)
    except OpenEvalError:
        return run.over or run.definition
    writer.put_all(benchmark.blobs)
    return writer.put(benchmark.definition.encode())


def _pinned(
    session: Session, writer: Writer, run: str, slots: dict[SlotKey, Slot]
) -> dict[SlotKey, Slot]:
    """No definition holds the files that judges read as they ran, so a pin sets those aside."""
    catalog = Catalog(writer.definition(run), writer.blob)
    matcher, pinned = Matcher(catalog, writer.blob, session.registry, session.root), {}
    for batch in chunked(slots.items()):
        runs = writer.judge_runs(name for _, slot in batch for name in slot.judgments.values())
        for key, slot in batch:
            read = {judge: runs[name] for judge, name in slot.judgments.items() if runs[name].reads}
            pins = {j: matcher.pin_for(each, catalog.eval(key.eval), j) for j, each in read.items()}
            if pins := {judge: pin for judge, pin in pins.items() if pin[2:]}:
                pinned[key] = replace(slot, pins=slot.pins | pins)
                if row := catalog.eval(key.eval).row:
                    writer.put_json(row)
    return pinned


def _restore_overrides(writer: Writer, run: str, at: int, why: Address | None) -> None:
    was, now = writer.overrides(run, at=at), writer.overrides(run)
    for eval_run in {**was, **now}:
        old, new = was.get(eval_run, {}), now.get(eval_run, {})
        for criterion in {**old, **new}:
            if criterion not in old:
                writer.append(run, ScoreOverridden(eval_run, criterion, lifted=True, reason=why))
                continue
            first = _decision(writer, old[criterion][1])
            last = _decision(writer, new[criterion][1]) if criterion in new else None
            if last is None or (last.value, last.wording) != (first.value, first.wording):
                writer.append(run, first)


def _decision(writer: Writer, position: int) -> ScoreOverridden:
    event = writer.event(position)
    assert isinstance(event.payload, ScoreOverridden)
    return replace(event.payload, actor=event.payload.actor or event.actor)
