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
from openeval.store.queries.scores import override_at
from openeval.store.session import Session
from openeval.store.work.planning import load_for


def revert(
    session: Session, point: Point, *, reason: str | None = None, max_reasons: int | None = None
) -> Change:
    """Go back to a point's definition, selections and overrides.

    The files stay as they are. The next run keeps the revert, until they are edited.
    `max_reasons` is as for `diff`.
    """
    with session.change() as (writer, run):
        at = position_of(writer, run.id, point)
        if (then := writer.run(run.id, at)) is None:
            raise InputError(
                f"{run.id} did not exist at position {at}. It began at {run.position}."
            )
        if not any(slot.active for _, slot in writer.all_slots(run.id, at)):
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
        _restore_slots(session, writer, run.id, at, reason)
        _restore_overrides(writer, run.id, at, why)
        return Change.made(writer, run.id, max_reasons)


def files_on_disk(session: Session, writer: Writer, run: BenchmarkRun) -> Address | None:
    """Store the definition that the files give. If they give none, take the last that they did."""
    try:
        benchmark = load_for(session, writer, run)
    except OpenEvalError:
        return run.over or run.definition
    writer.put_all(benchmark.blobs)
    return writer.put(benchmark.definition.encode())


def _restore_slots(session: Session, writer: Writer, run: str, at: int, reason: str | None) -> None:
    catalog = Catalog(writer.definition(run), writer.blob)
    matcher = Matcher(catalog, writer.blob, session.registry, session.root)
    for batch in chunked(writer.changed_slots(run, at)):
        now = {key: slot for key, _, slot in batch if slot}
        restoring = {key: was or Slot(group=now[key].group, active=False) for key, was, _ in batch}
        restoring |= _pinned(writer, matcher, restoring)
        writer.select(
            run, "reverted", ((k, s) for k, s in restoring.items() if s != now[k]), reason
        )


def _pinned(writer: Writer, matcher: Matcher, slots: dict[SlotKey, Slot]) -> dict[SlotKey, Slot]:
    """Pin the judgments whose judges read files as they ran, since no definition holds those."""
    runs = writer.judge_runs(name for slot in slots.values() for name in slot.judgments.values())
    pinned = {}
    for key, slot in slots.items():
        if read := {j: runs[name] for j, name in slot.judgments.items() if runs[name].reads}:
            of = matcher.catalog.eval(key.eval)
            pins = {judge: matcher.pin_for(each, of, judge) for judge, each in read.items()}
            if pins := {judge: pin for judge, pin in pins.items() if pin[2:]}:
                pinned[key] = replace(slot, pins=slot.pins | pins)
                if of.row:
                    writer.put_json(of.row)
    return pinned


def _restore_overrides(writer: Writer, run: str, at: int, why: Address | None) -> None:
    was, now = writer.overrides(run, at=at), writer.overrides(run)
    for eval_run in {**was, **now}:
        old, new = was.get(eval_run, {}), now.get(eval_run, {})
        for criterion in {**old, **new}:
            if criterion not in old:
                writer.append(run, ScoreOverridden(eval_run, criterion, lifted=True, reason=why))
                continue
            first = override_at(writer, old[criterion][1])
            last = override_at(writer, new[criterion][1]) if criterion in new else None
            if last is None or _said(last) != _said(first):
                writer.append(run, first)


def _said(override: ScoreOverridden) -> tuple[object, ...]:
    return override.value, override.wording, override.sense
