"""Jobs written here, each for one way in which a trial can end or be named."""

import json
import os

import pytest

from openeval import ImportedRun, ImportOptions
from openeval.plugins.importers.harbor.importer import HarborImporter
from support.recordings import imported, said, shown

AGENT = {"name": "terminus-2", "model_name": "acme/one"}


def config(task, agent=AGENT):
    return {"task": {"path": f"tasks/{task}"}, "agent": agent}


def trial(task, reward=1, agent=AGENT, day=1, **more):
    return {
        "task_name": task,
        "trial_name": f"{task}__x",
        "config": config(task, agent),
        "verifier_result": {"rewards": {"reward": reward}},
        "started_at": f"2026-03-0{day}T10:00:00Z",
    } | more


def job(*trials, planned=(), name="job"):
    configs = [*(each["config"] for each in trials), *planned]
    return {
        f"{name}/lock.json": {"n_concurrent_trials": 1, "trials": configs},
        **{f"{name}/{each['trial_name']}/result.json": each for each in trials},
    }


def raised(kind, **more):
    return {"exception_info": {"exception_type": kind, "exception_message": "m"} | more}


def trajectory(answer, **more):
    steps = [{"source": "user", "message": "Sort."}, {"source": "agent", "message": answer}]
    return {"schema_version": "ATIF-v1.8", "agent": {"name": "a"}, "steps": steps} | more


def score(bench):
    (model,) = bench.results.scores().models
    return str(model)


def slots(bench):
    read = HarborImporter().read(bench.root / "logs/job", ImportOptions())
    return [each for each in read if isinstance(each, ImportedRun)]


def test_a_task_that_names_itself_is_one_eval_finished_or_not(bench):
    done = trial("sort", task_name="team/sort")
    imported(bench, job(done))
    assert score(bench) == "100.0%"
    running = {"job/sort__y/config.json": config("sort") | {"trial_name": "sort__y"}}
    imported(bench, job(done, planned=[config("sort"), config("sum")]) | running)
    assert [(run.eval, run.repetition) for run in slots(bench)] == [
        ("harbor/team/sort", 1),
        ("harbor/team/sort", 2),
        ("harbor/team/sum", 1),
    ]


def test_a_model_that_the_agent_chose_leaves_no_second_candidate(bench):
    info = {"name": "cli", "model_info": {"provider": "acme", "name": "default"}}
    imported(bench, job(trial("a", agent={"name": "cli"}, agent_info=info)))
    assert bench.percentages() == {"acme/default": 100}


def test_the_reference_solution_is_never_credited_to_a_model(bench):
    oracle, nop = (AGENT | {"name": name} for name in ("oracle", "nop"))
    imported(bench, job(trial("a", 1, oracle), trial("b", 0, nop), trial("c", 0.5)))
    assert {run.model: run.scores["reward"] for run in shown(bench)} == {
        "oracle": 1,
        "nop": 0,
        "acme/one": 0.5,
    }
    assert len(bench.results.scores().models) == 3


VALID = {"has_valid_reward": True}


@pytest.mark.parametrize(
    ("ending", "state", "reward"),
    [
        (raised("NonZeroAgentExitCodeError"), "crashed", 0),
        (raised("ContextWindowExceededError"), "crashed", 0),
        (raised("OutputTokenExceededError"), "truncated", 0),
        (raised("ApiRateLimitError") | {"reward_valid": True}, "failed", None),
        (raised("NovelError"), "failed", None),
        (raised("NovelError", policy=VALID), "crashed", 0),
        (raised("ApiError", policy_override=VALID), "crashed", 0),
        (raised("AgentTimeoutError", policy_override={"has_valid_reward": False}), "failed", None),
        ({"step_results": [{"step_name": "s"} | raised("AgentTimeoutError")]}, "timed_out", 0),
        (
            raised("AgentTimeoutError")
            | {"step_results": [{"step_name": "s"} | raised("ApiOverloadedError")]},
            "failed",
            None,
        ),
    ],
)
def test_a_reward_counts_only_after_the_agents_own_failure(bench, ending, state, reward):
    imported(bench, job(trial("a", 0, **ending)))
    (run,) = shown(bench)
    assert (run.state, run.scores) == (state, {"reward": reward})
    assert run.error.endswith("Error: m")


@pytest.mark.parametrize("order", [("old", "new"), ("new", "old")])
def test_two_jobs_are_not_blended_into_the_best_of_each(bench, order):
    crash = raised("NonZeroAgentExitCodeError")
    jobs = {
        "old": job(trial("a", 1), trial("b", 0, **crash), name="old"),
        "new": job(trial("a", 0, day=2, **crash), trial("b", 1, day=2), name="new"),
    }
    for name in order:
        imported(bench, jobs[name])
    selected = {run.eval: run.scores["reward"] for run in shown(bench, selected=True)}
    assert selected == {"harbor/a": 0, "harbor/b": 1}


def test_a_files_time_orders_no_trial(bench):
    imported(bench, job(trial("a", started_at=None), trial("a", trial_name="a__z")))
    before = slots(bench)
    os.utime(bench.root / "logs/job/a__x/result.json", (1, 1))
    assert slots(bench) == before
    assert [(run.recording.origin["trial"], bool(run.started_at)) for run in before] == [
        ("a__z", True),
        ("a__x", False),
    ]


def test_a_trajectory_among_the_artifacts_is_read_with_its_continuation(bench):
    files = {
        "job/a__x/artifacts/logs/trajectory.json": trajectory(
            "Half.", continued_trajectory_ref="more.json"
        ),
        "job/a__x/artifacts/logs/more.json": trajectory("Sorted."),
        "job/a__x/artifacts/manifest.json": [],
    }
    assert imported(bench, job(trial("a")) | files).problems == []
    (run,) = shown(bench)
    assert (run.response.text, said(run, "assistant")) == ("Sorted.", ["Half.", "Sorted."])


def test_artifacts_beside_the_agents_trajectory_are_other_sessions(bench):
    files = {
        "job/a__x/agent/trajectory.json": trajectory("Mine."),
        "job/a__x/artifacts/copy.json": trajectory("Mine."),
        "job/a__x/artifacts/helper.json": trajectory("Helping."),
        "job/a__x/artifacts/torn.json": json.dumps(trajectory("Torn."))[:-9],
    }
    (problem,) = imported(bench, job(trial("a")) | files).problems
    (run,) = shown(bench)
    assert (run.response.text, said(run, "assistant")) == ("Mine.", ["Mine.", "Helping."])
    assert "torn.json" in problem and "damaged" in run.gaps[0]


def test_each_step_keeps_its_tokens_and_a_missing_one_is_a_gap(bench):
    steps = [{"step_name": name} for name in "stu"]
    totals = {"total_prompt_tokens": 10, "total_completion_tokens": 1}
    files = {
        f"job/a__x/steps/{name}/agent/trajectory.json": trajectory(name, final_metrics=totals)
        for name in "st"
    }
    imported(bench, job(trial("a", step_results=steps)) | files)
    (run,) = shown(bench)
    assert (run.metrics["tokens"]["input"], run.gaps) == (
        20,
        ["A step of the trial has no trajectory."],
    )


def test_a_broken_result_leaves_its_slot_unresolved_without_a_lock(bench):
    files = {
        "job/a__x/result.json": trial("a"),
        "job/b__x/result.json": trial("b", started_at="yesterday"),
        "job/c__x/result.json": "{",
        "job/c__x/config.json": config("c") | {"trial_name": "c__x"},
    }
    assert len(imported(bench, files).problems) == 2
    assert score(bench) == "33.3–100.0%"


def test_trials_that_are_missing_and_unnamed_are_an_error(bench):
    files = {"job/a__x/result.json": trial("a"), "job/result.json": {"n_total_trials": 3}}
    (problem,) = imported(bench, files).problems
    assert "lacks 2 of its trials" in problem


def test_a_job_in_utf_16_is_read(bench):
    files = job(trial("a"), planned=[config("b")]) | {"job/a__x/artifacts/t.json": trajectory("É")}
    imported(bench, {name: json.dumps(each).encode("utf-16") for name, each in files.items()})
    assert (shown(bench)[0].response.text, score(bench)) == ("É", "50.0–100.0%")


def test_a_trial_that_starts_first_and_ends_last_is_counted_once(bench):
    quick, slow = trial("a", 1, day=2), trial("a", 0, trial_name="a__slow")
    running = {"job/a__slow/config.json": config("a") | {"trial_name": "a__slow"}}
    imported(bench, job(quick, planned=[config("a")]) | running)
    assert score(bench) == "50.0–100.0%"
    imported(bench, job(quick, slow))
    assert score(bench) == "50.0%"


def test_jobs_without_start_times_are_further_repetitions(bench):
    one, two = (trial("a", n, trial_name=f"a__{n}", started_at=None) for n in (0, 1))
    assert imported(bench, job(one, name="one") | job(two, name="two")).problems == []
    assert score(bench) == "50.0%"
