"""What becomes of runs that were stopped early, by us or before a migration."""

from dataclasses import replace

import pytest

from openeval.core.events.payloads import EvalRun, JudgeRun
from support.planning import World


def stopped(run_marks, judgment_marks, score):
    world = World()
    world.prompts = {"a": "First"}
    world.run()
    for name, run in world.runs.items():
        if isinstance(run, EvalRun):
            world.runs[name] = replace(run, state="stopped", **run_marks)
        elif isinstance(run, JudgeRun):
            world.runs[name] = replace(run, scores={"fine": score}, **judgment_marks)
    return world


@pytest.mark.parametrize("score", [0, None])
def test_one_that_the_first_release_migrated_costs_nothing_after_an_upgrade(score):
    assert stopped({"files": "kept"}, {}, score).work() == []


def test_it_is_recorded_again_once_a_judge_that_was_told_cannot_decide():
    world = stopped({"files": "kept"}, {"of_stopped_run": True}, None)
    assert world.work() == [
        ("candidate", "a", "it was stopped early, and style cannot decide from what there is")
    ]
    assert [action for action, _, _ in world.work(candidates=False)] == ["deferred"]


def test_one_that_its_own_agent_ended_is_judged_like_any_other():
    assert stopped({}, {"of_stopped_run": True}, None).work() == []


def test_it_counts_until_it_is_replaced_but_not_under_an_old_judge():
    world = stopped({"stopped_early": True}, {"of_stopped_run": True}, 0)
    plan = world.plan()
    assert (plan.counts["candidate"], list(plan.changes)) == (1, [])
    world.judges = {"style": "2"}
    ((_, slot),) = world.plan().changes
    assert slot.eval_run and not slot.judgments
