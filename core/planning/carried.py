"""Carries a slot's judgments over to an imported run that differs only in its data."""

from dataclasses import replace

from openeval.core.benchmark.evals import Eval
from openeval.core.events.ids import derived_id
from openeval.core.events.payloads import EvalRun, JudgeRun
from openeval.core.planning.history import History
from openeval.core.planning.matching import Matcher


def copy_for(run: EvalRun, judge: str, judgment: JudgeRun) -> JudgeRun:
    """Copy another eval run's judgment, at no cost."""
    name = derived_id("judge", judgment.id, run.id)
    return replace(judgment, id=name, eval_run=run.id, judge=judge, cost_usd=0)


def carried_judgment(
    matcher: Matcher, history: History, run: EvalRun, of: Eval, judge: str
) -> JudgeRun | None:
    """Copy the current judgment that a run's slot last selected, if it is of a look-alike.

    Return None if that judgment is the run's own, or there is none.
    """
    if run.setup or not of.judges[judge].model:
        return None
    past = history.past(run.slot)
    ids = dict.fromkeys(id for slot in past for id in slot.judgments.values())
    made = history.judge_runs(ids)
    for each in matcher.current_judgments((made[id] for id in ids), of, judge):
        if each.eval_run == run.id:
            return None
        if each.selectable and each.eval_run not in history.redacted():
            old = history.eval_runs([each.eval_run])[each.eval_run]
            if matcher.looks_alike(old, run, of, judge):
                return copy_for(run, judge, each)
    return None
