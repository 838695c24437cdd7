"""Appends the results that a plan takes over from renamed evals."""

from dataclasses import replace

from openeval.core.chunking import chunked
from openeval.core.events.payloads import EvalRun
from openeval.core.planning.plan import Plan
from openeval.store.ledger.writer import Writer
from openeval.store.queries.scores import override_at


def append_copies(writer: Writer, plan: Plan) -> None:
    """Append a plan's copies, each recording with the overrides that its original has."""
    run = plan.run.id
    for batch in chunked(plan.schedule.copies):
        ids = [each.id for each in batch]
        known = writer.eval_runs(ids).keys() | writer.judge_runs(ids).keys()
        new = [each for each in batch if each.id not in known]
        writer.append(run, *new)
        copies = {e.copy_of: e.id for e in new if isinstance(e, EvalRun) and e.copy_of}
        for original, scores in writer.overrides(run, copies).items():
            for _, position in scores.values():
                writer.append(
                    run, replace(override_at(writer, position), eval_run=copies[original])
                )
