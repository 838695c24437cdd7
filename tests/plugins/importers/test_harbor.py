import json
import shutil

import pytest

from support.bench import Bench
from support.recordings import expected, imported, sample, shown, tokens


@pytest.fixture
def job(bench):
    return shutil.copytree(
        sample("harbor/files-job"), bench.root / "logs", copy_function=shutil.copyfile
    )


def change(job, trial, **values):
    path = job / trial / "result.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


def by_trial(bench):
    natives = {run.id: json.loads(bench.results.ledger.blob(run.native)) for run in shown(bench)}
    results = {id: each[0] if isinstance(each, list) else each for id, each in natives.items()}
    return {results[run.id]["trial_name"]: run for run in shown(bench)}


def test_every_sample_matches_its_expected_values(tmp_path):
    for name, values in expected("harbor").items():
        with Bench(tmp_path / name) as bench:
            (source,) = bench.results.import_(sample(name)).sources
            runs = by_trial(bench)
        assert (source.recordings, source.errors) == (values["recordings"], values["errors"])
        for trial in values["per_recording"]:
            run = runs[trial["trial"]]
            assert run.eval.endswith(f"/{trial['task']}") and [run.model] == values["models"]
            assert run.scores == (trial["rewards"] or {"reward": None})
            assert (run.error and run.error.partition(":")[0]) == trial["error"]
        assert (runs[values["first_recording"]].response.text[:80] or None) == values[
            "final_answer_80"
        ]
        assert sum(len(run.messages) for run in runs.values()) == (values["messages"] or 0)
        assert sum(len(run.tools) for run in runs.values()) == (values["tool_calls"] or 0)
        counted = tokens(runs.values())
        counted["input"] += counted["cache_read"]
        assert values["tokens"].items() <= counted.items()


def test_failed_verifiers_widen_the_range_beside_harbors_mean(bench, job):
    ((total,),) = (source.totals for source in bench.results.import_(job).sources)
    assert (str(total.ours), total.theirs) == ("50.0–83.3%", {"mean": 0.75})
    assert {run.state for run in bench.results.list()} <= {"completed", "timed_out"}


def test_repetitions_follow_start_times_however_the_job_is_named(bench, job):
    change(job, "sum__F32XmRX", started_at="2030-01-01T00:00:00Z")
    bench.results.import_(job / "sum__F32XmRX")
    assert by_trial(bench)["sum__F32XmRX"].repetition == 2
    report = bench.results.import_(*job.glob("*__*"), *job.glob("*.json"))
    assert (len(report.sources), report.added, report.problems) == (1, 5, [])


def test_what_is_unfinished_or_damaged_is_unresolved(bench, job):
    (job / "sum__F32XmRX/result.json").unlink()
    for trial in job.glob("sorted__*"):
        shutil.rmtree(trial)
    (job / "greeting__6TjRVBd/result.json").write_text("{")
    (job / "greeting__7CH8AoJ/agent/trajectory.json").write_text("{")
    report = bench.results.import_(job)
    assert (report.sources[0].unfinished, len(report.problems)) == (4, 2)
    assert str(bench.results.scores().models[0]) == "33.3–100.0%"


def test_a_missing_reward_key_is_not_0_and_a_timeout_keeps_its_reward(bench, job):
    change(job, "sum__kYvyaWg", verifier_result={"rewards": {"reward": 1, "style": 0.5}})
    change(job, "sum__F32XmRX", exception_info={"exception_type": "AgentTimeoutError"})
    bench.results.import_(job)
    late = by_trial(bench)["sum__F32XmRX"]
    assert (late.state, late.scores) == ("timed_out", {"reward": 0, "style": None})


def test_a_reward_without_a_trajectory_is_not_judged(bench):
    bench.write(
        {"judge.py": "def judge(ctx):\n    return {'scores': {'spoke': bool(ctx.response.text)}}"}
    )
    bench.results.import_(sample("harbor/results-only"))
    assert bench.results.rejudge().counts["judge"] == 0
    assert all("no trajectory" in run.gaps[0] for run in shown(bench))


def test_logs_inside_a_trial_are_the_trial_and_those_beside_it_are_not(bench, job):
    session = sample("claude-code/compaction.jsonl").read_bytes()
    report = imported(bench, {"sum__F32XmRX/agent/sessions/a.jsonl": session, "b.jsonl": session})
    assert [source.format for source in report.sources] == ["harbor", "claude-code"]
    assert report.sources[1].path.endswith("b.jsonl")
