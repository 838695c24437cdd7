"""What a preview's judgments would do, found by selecting them in a write that is rolled back."""

from dataclasses import replace

from openeval.core.events.slots import SlotKey
from openeval.core.planning.plan import Plan
from openeval.store.db.schema import judge_runs
from openeval.store.ledger.writer import Writer
from openeval.store.queries.diff import diff_between
from openeval.store.queries.scores import scorecard
from openeval.store.session import Session
from openeval.store.work.operation import RunReport, sample_scores
from openeval.store.work.rehearsal import select_last_scores, select_previewed, unjudged_items


def previewed(session: Session, report: RunReport, plan: Plan) -> RunReport:
    """Give a preview's report the scores and the diff that selecting its judgments would."""
    run = plan.run
    with session.ledger.rehearse(session.operation()) as writer:
        select_last_scores(writer, plan)
        before = writer.head().position
        select_previewed(session, writer, plan, report.since)
        reached = _reached(writer, plan, report.since)
        diff = diff_between(writer, run.id, before, writer.head().position, tags_among=reached)
        now = replace(diff.before, position=writer.start, head=writer.head(writer.start).hash)
        card = scorecard(writer, run.id, by="auto")
        sample = sample_scores(writer, plan)
    # The rehearsal's positions and hashes never existed.
    diff = replace(diff, before=now, after=replace(now, label="preview"), actions=[])
    card = replace(card, position=report.position, head=report.head)
    return replace(report, **vars(card), diff=diff, sample=sample)


def _reached(rehearsal: Writer, plan: Plan, since: int) -> set[SlotKey] | None:
    """Return the slots in which the preview has left no judge unasked, or None if that is all."""
    run, left = plan.run.id, set[str]()
    is_new = judge_runs.c.position > since, judge_runs.c.run == run
    for lacking in unjudged_items(rehearsal, plan):
        ids = {item.eval_run or "" for item in lacking}
        made = rehearsal.records(judge_runs.c.eval_run, ids, *is_new)
        asked = {(each.eval_run, each.judge) for each in made if each.state != "interrupted"}
        left |= {item.slot.text for item in lacking if (item.eval_run, item.judge) not in asked}
    if not left:
        return None
    return {key for key, slot in rehearsal.all_slots(run) if slot.active and key.text not in left}
