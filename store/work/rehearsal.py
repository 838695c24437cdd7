"""Selects a preview's judgments, in a write that is rolled back."""

from collections import defaultdict

from openeval.core.events.payloads import JudgeRun
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.planning.plan import Plan
from openeval.core.planning.scope import Scope
from openeval.store.db.schema import events
from openeval.store.ledger.writer import Writer
from openeval.store.projections.reader import RunHistory
from openeval.store.session import Session
from openeval.store.work.planning import adopt, make_plan


def select_last_scores(writer: Writer, plan: Plan) -> None:
    """Select again what a partial rejudge has deselected, since a preview compares with that."""
    wanted = defaultdict[SlotKey, set[str]](set)
    for item in (step.item for step in plan.schedule.steps):
        if item.judge:
            wanted[item.slot].add(item.judge)
    history, restored = RunHistory(writer, plan.run), dict[SlotKey, Slot]()
    for key, slot in writer.slots(plan.run.id, wanted).items():
        missing = wanted[key] - slot.judgments.keys()
        for past in history.past(key) if missing else ():
            if past.eval_run == slot.eval_run:
                for judge in missing & past.judgments.keys():
                    restored[key] = restored.get(key, slot).judged(judge, past.judgments[judge])
                missing -= past.judgments.keys()
    writer.select(plan.run.id, "judged", restored.items())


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
