"""Add models to a benchmark run, or take them out. Their results stay in history."""

from dataclasses import replace
from typing import Unpack

from openeval.core.errors import InputError, suggestion
from openeval.core.events.payloads import ModelsChanged
from openeval.core.packed import packed
from openeval.store.commands._change import Change
from openeval.store.commands.run import run
from openeval.store.session import Session
from openeval.store.work.operation import RunReport
from openeval.store.work.options import Options
from openeval.store.work.planning import load_for


def add_models(session: Session, *models: str, **options: Unpack[Options]) -> RunReport:
    """Add or bring back models, and do all outstanding work."""
    if not models:
        raise InputError("Name the models to add.")
    with session.ledger.read() as reader:
        found = session.run_to_change(reader)
        back = set(found.removed_models).intersection(models)
        slots = reader.all_slots(found.id) if back else ()
        held = {(key.model, slot.planned) for key, slot in slots if key.model in back}
        imported = back - set(reader.definition(found.id).models)
        imported -= {model for model, is_planned in held if is_planned}
        to_run = [model for model in models if model not in imported]
        # A fault in the files must come before any append.
        load_for(session, reader, found, to_run)
    # Planned slots return with the plan. Nothing else would bring imported ones back.
    if any(not is_planned for _, is_planned in held):
        with session.change() as (writer, found):
            removed = [model for model in found.removed_models if model not in imported]
            reason = options.get("reason")
            writer.append(
                found.id, ModelsChanged(found.added_models, removed, writer.put_text(reason))
            )
            returning = packed(
                (key, replace(slot, active=True))
                for key, slot in writer.all_slots(found.id)
                if key.model in back and not slot.planned
            )
            writer.select(found.id, "models", returning, reason)
    return run(session, model=to_run, **options)


def remove_models(session: Session, *models: str, reason: str | None = None) -> Change:
    """Take models out, whatever the files say, until `add_models`. One must remain."""
    with session.change() as (writer, found):
        held = {(key.model, slot.active) for key, slot in writer.all_slots(found.id)}
        present = {model for model, is_active in held if is_active}
        known = {model for model, _ in held}.union(found.removed_models)
        if model := min(set(models) - known, default=None):
            raise InputError(f"The run has no model '{model}'. {suggestion(model, present)}")
        if not models or present <= set(models):
            raise InputError("Name the models to remove. At least one must remain.")
        if leaving := [model for model in dict.fromkeys(models) if model in present]:
            added = [model for model in found.added_models if model not in leaving]
            writer.append(
                found.id,
                ModelsChanged(added, found.removed_models + leaving, writer.put_text(reason)),
            )
            gone = packed(
                (key, replace(slot, active=False))
                for key, slot in writer.all_slots(found.id)
                if slot.active and key.model in leaving
            )
            writer.select(found.id, "models", gone, reason)
        return Change.made(writer, found.id)
