"""What a preview's judgments would do, found by selecting them in a write that is rolled back."""

from dataclasses import replace

from openeval.core.events.payloads import JudgeRun
from openeval.core.planning.scope import Scope
from openeval.store.db.schema import events
from openeval.store.queries.diff import diff_between
from openeval.store.queries.scores import scorecard
from openeval.store.work.operation import RunReport
from openeval.store.work.preparation import Preparation


def previewed(report: RunReport, prepared: Preparation) -> RunReport:
    session, run = prepared.session, prepared.run
    with session.ledger.rehearse(session.operation()) as writer:
        made = writer.events(events.c.position > report.since, events.c.run == run.id)
        runs = [each.payload for each in made if isinstance(each.payload, JudgeRun)]
        adoption = Preparation(session, writer, run, prepared.benchmark, Scope(candidates=False))
        adoption.adopt(writer, None)
        # Adoption prefers what was selected before, which would hide a forced preview.
        slots, changed = adoption.schedule.slots, {}
        for each in runs:
            key = prepared.schedule.eval_runs[each.eval_run].slot
            if each.selectable and slots[key].eval_run == each.eval_run:
                slots[key] = changed[key] = slots[key].judged(each.judge, each.id)
        writer.select(run.id, "judged", changed.items())
        diff = diff_between(writer, run.id, writer.start, writer.head().position)
        card = scorecard(writer, run.id, by="auto")
    # The rehearsal's positions and hashes never existed.
    diff = replace(diff, after=replace(diff.before, label="preview"), actions=[])
    card = replace(card, position=report.position, head=report.head)
    return replace(report, **vars(card), diff=diff)
