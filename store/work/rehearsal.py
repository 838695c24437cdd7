"""Selects a preview's judgments, in a write that is rolled back."""

from collections import defaultdict
from collections.abc import Iterator

from openeval.core.chunking import chunked
from openeval.core.codec import loads, restore
from openeval.core.events.payloads import JudgeRun
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.planning.plan import Plan
from openeval.core.planning.scope import Scope
from openeval.core.planning.steps import WorkItem
from openeval.store.db.schema import events
from openeval.store.ledger.reader import Reader, as_event
from openeval.store.ledger.writer import Writer
from openeval.store.session import Session
from openeval.store.work.planning import adopt, make_plan


def unjudged_items(reader: Reader, plan: Plan) -> Iterator[list[WorkItem]]:
    """Yield, a few at a time, a plan's judgments whose slots now select none of that judge."""
    for items in chunked(step.item for step in plan.schedule.steps if step.item.judge):
        slots = reader.slots(plan.run.id, {item.slot for item in items})
        yield [i for i in items if i.slot in slots and i.judge not in slots[i.slot].judgments]


def select_last_scores(writer: Writer, plan: Plan) -> None:
    """Select again what a partial rejudge has deselected, since a preview compares with that."""
    timeline = writer.timeline(plan.run.id, "slot")
    for lacking in unjudged_items(writer, plan):
        missing = defaultdict[SlotKey, set[str | None]](set)
        for item in lacking:
            missing[item.slot].add(item.judge)
        states = timeline.changes([key.text for key in missing], 0, writer.head().position)
        restored = dict[SlotKey, Slot]()
        for key, judges in missing.items():
            slot, *earlier = (restore(Slot, loads(each.value)) for each in states[key.text][::-1])
            for past in (each for each in earlier if each.eval_run == slot.eval_run):
                for judge in past.judgments.keys() & judges:
                    restored[key] = restored.get(key, slot).judged(judge, past.judgments[judge])
                judges -= past.judgments.keys()
        writer.select(plan.run.id, "judged", restored.items())


def select_previewed(session: Session, writer: Writer, plan: Plan, since: int) -> None:
    """Adopt a plan's files, and select the judgments that were made after `since`."""
    run = plan.run
    is_made = events.c.position.between(since + 1, writer.head().position)
    adoption = make_plan(session, writer, run, plan.benchmark, Scope(candidates=False))
    adopt(session, writer, adoption)
    # Adoption prefers what was selected before, which would hide a forced preview.
    for rows in writer.pages(is_made, events.c.run == run.id, events.c.type == JudgeRun.TYPE):
        made = (each.payload for each in map(as_event, rows))
        runs = [each for each in made if isinstance(each, JudgeRun) and each.selectable]
        judged = writer.eval_runs({each.eval_run for each in runs})
        before = writer.slots(run.id, {each.slot for each in judged.values()})
        slots = dict(before)
        for each in runs:
            if slots[key := judged[each.eval_run].slot].eval_run == each.eval_run:
                slots[key] = slots[key].judged(each.judge, each.id)
        changed = ((key, slot) for key, slot in slots.items() if slot != before[key])
        writer.select(run.id, "judged", changed)
