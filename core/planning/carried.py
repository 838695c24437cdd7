"""Carries a slot's judgments over to an imported run that differs only in its data."""

from dataclasses import replace

from openeval.core.benchmark.evals import Eval
from openeval.core.events.ids import derived_id
from openeval.core.events.payloads import EvalRun, JudgeRun, Version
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
        if copy := _copy_if_alike(matcher, history, run, of, judge, each):
            return copy
    return None


def carried_choice(
    matcher: Matcher, history: History, run: EvalRun, of: Eval, judge: str, pin: Version
) -> JudgeRun | None:
    """Return the judgment that a person chose under `pin`, current or not, if the choice stands.

    It is a copy, unless it is the run's own.
    """
    held = (slot.judgments.get(judge) for slot in history.past(run.slot) if judge in slot.pins)
    if (id := next(filter(None, held), None)) is None:
        return None
    chosen = history.judge_runs([id])[id]
    if matcher.judgment_change(chosen, of, judge, pin):
        return None
    if chosen.eval_run == run.id:
        return chosen
    return _copy_if_alike(matcher, history, run, of, judge, chosen)


def _copy_if_alike(
    matcher: Matcher, history: History, run: EvalRun, of: Eval, judge: str, judgment: JudgeRun
) -> JudgeRun | None:
    if not judgment.selectable or judgment.eval_run in history.redacted():
        return None
    old = history.eval_runs([judgment.eval_run])[judgment.eval_run]
    return copy_for(run, judge, judgment) if matcher.looks_alike(old, run, of, judge) else None
