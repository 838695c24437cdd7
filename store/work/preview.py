"""What a preview's judgments would do, found by selecting them in a write that is rolled back."""

from dataclasses import replace

from openeval.core.planning.plan import Plan
from openeval.store.queries.diff import diff_between
from openeval.store.queries.scores import scorecard
from openeval.store.session import Session
from openeval.store.work.operation import RunReport, sample_scores
from openeval.store.work.rehearsal import select_last_scores, select_previewed


class PreviewInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped a preview's sample. Its `report` has the changes as far as they are known."""

    def __init__(self, report: RunReport) -> None:
        self.report = report


def previewed(session: Session, report: RunReport, plan: Plan) -> RunReport:
    """Give a preview's report the scores and the diff that selecting its judgments would."""
    run = plan.run
    with session.ledger.rehearse(session.operation()) as writer:
        select_last_scores(writer, plan)
        before = writer.head().position
        select_previewed(session, writer, plan, report.since)
        diff = diff_between(writer, run.id, before, writer.head().position)
        now = replace(diff.before, position=writer.start, head=writer.head(writer.start).hash)
        card = scorecard(writer, run.id, by="auto")
        sample = sample_scores(writer, plan)
    # The rehearsal's positions and hashes never existed.
    diff = replace(diff, before=now, after=replace(now, label="preview"), actions=[])
    card = replace(card, position=report.position, head=report.head)
    return replace(report, **vars(card), diff=diff, sample=sample)
