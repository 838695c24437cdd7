import random
from dataclasses import FrozenInstanceError, replace

import pytest

from openeval.core.errors import InputError
from openeval.core.events.slots import SlotKey
from openeval.core.planning import planner
from openeval.core.planning.amendments import Amendments
from openeval.core.planning.matching import judge_version
from support.planning import World

A = SlotKey("a", "p/m", 1)


@pytest.fixture
def ran():
    world = World()
    assert world.run() == 4
    return world


def test_a_plan_counts_and_prices_candidates_with_the_judging_that_follows():
    world = World()
    world.judge_model, world.repetitions = "p/judge", 2
    schedule = world.plan()
    assert (schedule.counts["candidate"], schedule.judgments) == (4, 4)
    assert (schedule.estimate.calls, schedule.estimate.usd) == (8, 4)
    assert [(s.item.eval, s.item.repetition) for s in schedule.steps] == [
        ("a", 1),
        ("b", 1),
        ("a", 2),
        ("b", 2),
    ]
    assert [number for number, _ in schedule.over(2.5)] == [2, 3]


@pytest.mark.parametrize(("billing", "calls", "usd"), [("free", 0, 0), ("own", 2, None)])
def test_an_agent_without_a_model_is_free_or_unknown_and_needs_no_price(billing, calls, usd):
    schedule = World().plan(billing=billing)
    assert (schedule.estimate.calls, schedule.estimate.usd, schedule.needs_price) == (
        calls,
        usd,
        (),
    )


def test_a_plan_cannot_be_changed():
    schedule = World().plan()
    with pytest.raises(FrozenInstanceError):
        schedule.steps[0].item.action = "deferred"
    for step in schedule.steps:
        step.judges.clear()
    schedule.listed(Amendments([(0, replace(schedule.steps[0].item, action="failed"))]))
    assert list(schedule.steps[0].judges) == ["style"] and schedule.counts["failed"] == 0


def test_nothing_changed_is_no_work(ran):
    schedule = ran.plan()
    assert (schedule.steps, schedule.changes, schedule.counts["reuse"]) == ([], [], 2)


def test_an_edit_deselects_at_once_and_undoing_it_is_free(ran):
    before = dict(ran.selected)
    ran.prompts["a"], ran.judges["style"] = "Other", "2"
    assert ran.work() == [
        ("candidate", "a", "the prompt changed"),
        ("judge", "b", "the plugin's version changed"),
    ]
    assert [slot.judgments for _, slot in ran.plan().changes] == [{}, {}]
    assert ran.run() == 3
    ran.prompts["a"], ran.judges["style"] = "First", "1"
    assert (ran.run(), ran.selected) == (0, before)


def test_a_filter_defers_work_but_still_deselects(ran):
    ran.judges["style"] = "2"
    assert [action for action, _, _ in ran.work(evals=["b"])] == ["deferred", "judge"]
    assert len(ran.plan(evals=["b"]).changes) == 2
    with pytest.raises(
        InputError, match=r"--only-model matches no model 'p/n'\. Did you mean 'p/m'"
    ):
        ran.plan(models=["p/n"])


def test_a_limit_matters_only_to_a_run_that_would_hit_it(ran):
    ran.limits = {"timeout_s": 2}
    assert ran.work() == []
    ran.limits = {"timeout_s": 0.5}
    assert {reason for _, _, reason in ran.work()} == {"timeout_s changed"}


def test_only_slots_that_the_files_asked_for_are_retired(ran):
    ran.imported(other := SlotKey("c", "their/model", 1))
    del ran.prompts["a"]
    assert ran.run() == 1
    assert (ran.selected[A].active, ran.selected[other].active) == (False, True)


def test_a_judge_that_keeps_failing_is_left_until_asked_for():
    world = World()
    assert [world.run("failed") for _ in range(4)] == [4, 2, 2, 0]
    assert world.plan().counts["failed"] == 2 == world.plan(failed=True).counts["judge"]


def test_a_persons_choice_of_a_judgment_stands_until_the_next_edit(ran):
    old = ran.selected[A]
    ran.judges["style"] = "2"
    ran.run()
    pin = judge_version(ran.matcher().catalog.eval("a"), "style")
    ran.select(A, replace(old, stale=["style"], pins={"style": pin}))
    assert ran.work() == []
    ran.judges["style"] = "3"
    assert dict(ran.plan().changes)[A].judgments == {}


def test_what_is_held_or_redacted_does_not_run(ran):
    ran.judges["style"] = "2"
    held = {judge.spec for judge in ran.matcher().catalog.eval("a").judges.values()}
    assert ran.plan(held=held).counts["deferred"] == 2
    ran.erased.add(ran.selected[A].eval_run)
    assert (ran.plan().counts["judge"], ran.plan(force=True).counts["judge"]) == (1, 2)


def test_a_named_run_is_judged_even_if_it_is_not_selected(ran):
    old = ran.selected[A].eval_run
    assert ran.run(retry={A}) == 2
    assert ran.work(eval_runs={old}) == [("judge", "a", "named, though not selected")]


def test_too_many_slots_are_refused_before_any_is_made():
    world = World()
    world.repetitions = planner.MAX_SLOTS
    with pytest.raises(InputError, match="10,000,000 slots"):
        world.plan()


@pytest.mark.parametrize("seed", range(5))
def test_parts_of_any_size_give_one_plan_and_no_job_is_done_twice(seed, monkeypatch):
    chance, world = random.Random(seed), World()
    for _ in range(12):
        world.prompts = {name: name + chance.choice("xy") for name in chance.sample("abcd", 3)}
        world.judges = {
            name: chance.choice("12") for name in chance.sample("st", chance.randint(1, 2))
        }
        world.models, world.repetitions = (
            chance.sample(["p/m", "p/n"], chance.randint(1, 2)),
            chance.randint(1, 2),
        )
        whole = world.plan()
        with monkeypatch.context() as patch:
            patch.setattr(planner, "PART_SLOTS", chance.randint(1, 5))
            split = world.plan()
        assert {s.item for s in split.steps} == {s.item for s in whole.steps}
        assert (dict(split.changes), split.counts) == (dict(whole.changes), whole.counts)
        assert world.run() == whole.counts["candidate"] + whole.judgments
        assert world.run() == 0
    jobs = [
        (getattr(run, "eval_run", None) or run.slot, *run.version) for run in world.runs.values()
    ]
    assert len(jobs) == len(set(jobs))
