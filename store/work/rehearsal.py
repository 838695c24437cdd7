"""Selects a preview's judgments, in a write that is rolled back."""

from openeval.core.events.payloads import JudgeRun
from openeval.core.planning.plan import Plan
from openeval.core.planning.scope import Scope
from openeval.store.db.schema import events
from openeval.store.ledger.writer import Writer
from openeval.store.session import Session
from openeval.store.work.planning import adopt, make_plan


def select_previewed(session: Session, writer: Writer, plan: Plan, since: int) -> None:
    """Adopt a plan's files, and select the judgments that were made after `since`."""
    run = plan.run
    made = writer.events(events.c.position > since, events.c.run == run.id)
    runs = [each.payload for each in made if isinstance(each.payload, JudgeRun)]
    adoption = make_plan(session, writer, run, plan.benchmark, Scope(candidates=False))
    adopt(session, writer, adoption)
    # Adoption prefers what was selected before, which would hide a forced preview.
    judged = writer.eval_runs({each.eval_run for each in runs})
    slots = writer.slots(run.id, {each.slot for each in judged.values()})
    for each in runs:
        key = judged[each.eval_run].slot
        if each.selectable and slots[key].eval_run == each.eval_run:
            slots[key] = slots[key].judged(each.judge, each.id)
    writer.select(run.id, "judged", slots.items())
