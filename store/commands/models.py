"""Add models to a benchmark run, or take them out. Their results stay in history."""

from dataclasses import replace
from typing import Unpack

from openeval.core.errors import InputError, suggestion
from openeval.core.events.payloads import ModelsChanged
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
        slots = {k: slot for k, slot in reader.slots(found.id).items() if k.model in models}
        back = set(found.removed_models).intersection(models)
        imported = back - set(reader.definition(found.id).models)
        imported -= {key.model for key, slot in slots.items() if slot.planned}
        to_run = [model for model in models if model not in imported]
        # A fault in the files must come before any append.
        load_for(session, reader, found, to_run)
    # Planned slots return with the plan. Nothing else would bring imported ones back.
    if returning := [key for key, slot in slots.items() if key.model in back and not slot.planned]:
        with session.change() as (writer, found):
            removed = [model for model in found.removed_models if model not in imported]
            reason = options.get("reason")
            writer.append(
                found.id, ModelsChanged(found.added_models, removed, writer.put_text(reason))
            )
            current = writer.slots(found.id, returning).items()
            writer.select(
                found.id, "models", ((k, replace(s, active=True)) for k, s in current), reason
            )
    return run(session, model=to_run, **options)


def remove_models(session: Session, *models: str, reason: str | None = None) -> Change:
    """Take models out, whatever the files say, until `add_models`. One must remain."""
    with session.change() as (writer, found):
        stored = writer.slots(found.id)
        slots = {key: slot for key, slot in stored.items() if slot.active}
        present = {key.model for key in slots}
        known = {key.model for key in stored}.union(found.removed_models)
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
            gone = ((k, replace(s, active=False)) for k, s in slots.items() if k.model in leaving)
            writer.select(found.id, "models", gone, reason)
        return Change.made(writer, found.id)
