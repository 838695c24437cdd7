import json
import zipfile

import pytest

from openeval import InputError
from support.bench import Bench
from support.recordings import expected as expected_files
from support.recordings import imported, sample, shown

LETTERS = {"C": 1, "I": 0, None: None}


def logs():
    return sample("inspect")


def test_every_sample_log_matches_its_expected_values(tmp_path):
    for name, expected in expected_files("inspect").items():
        with Bench(tmp_path / name) as bench:
            assert bench.results.import_(sample(name)).added == expected["recordings"]
            runs = {(r.eval, r.repetition): bench.results.show(r.id) for r in bench.results.list()}
        task, first = expected["task"], expected["first_recording"]
        assert {run.model for run in runs.values()} == set(expected["models"])
        assert (
            runs[f"{task}/{first['id']}", first["epoch"]].response.text[:80]
            == expected["final_answer_80"]
        )
        assert sum(len(run.tools) for run in runs.values()) == expected["tool_calls"]
        assert (
            sum(len(run.messages) + len(run.tools) for run in runs.values()) == expected["messages"]
        )
        assert sum(run.state == "failed" for run in runs.values()) == expected["errors"]
        for each in expected["per_recording"]:
            ours = runs[f"{task}/{each['id']}", each["epoch"]].scores
            for scorer, value in each["scores"].items():
                theirs = value if isinstance(value, dict) else {scorer: LETTERS[value]}
                assert theirs.items() <= ours.items()
        tokens = [run.metrics["tokens"] for run in runs.values() if run.metrics["tokens"]]
        sent = sum(each["input"] + each["cache"]["read"] for each in tokens)
        total = expected["tokens"][expected["models"][0]]["input"]
        # There, the grader is the candidate's own model, and Inspect's total includes it.
        assert 0 < sent < total / 2 if "model-graded" in name else sent == total


def test_errors_are_unresolved_and_edits_are_overrides(bench):
    (source,) = bench.results.import_(logs() / "v0.3.299-zstd-errors-edited.eval").sources
    assert (source.errors, source.overrides, str(bench.results.scores().models[0])) == (
        1,
        1,
        "64.6–85.4%",
    )
    match = next(total for total in source.totals if total.criterion == "match")
    assert match.theirs["accuracy (mean)"] == pytest.approx(2 / 3) and "widen" in match.why
    edited = bench.results.show(bench.results.list(eval="sums/group/large")[1].id)
    assert (edited.judgments[0].scores["match"].value, edited.scores["match"]) == (0, 1)
    assert "Accept off-by-one" in edited.overrides[0].reason


def test_importing_twice_adds_nothing(bench):
    bench.results.import_(logs())
    head = bench.results.scores().head
    assert (bench.results.import_(logs()).added, bench.results.scores().head) == (0, head)


def test_a_clash_ends_the_same_in_either_order(tmp_path):
    names, cards = ["v0.3.58-unscored.eval", "v0.3.95-cancelled.json"], []
    for order in (names, names[::-1]):
        with Bench(tmp_path / order[0]) as bench:
            report = bench.results.import_(*(logs() / name for name in order))
            assert (len(report.sources[1].clashes), len(bench.results.list())) == (3, 13)
            cards.append(str(bench.results.scores().models[0]))
    assert cards == ["20.0–90.0%"] * 2


@pytest.mark.parametrize("name", ["v0.3.133-model-graded-100.eval", "v0.3.95-cancelled.json"])
def test_a_truncated_log_writes_nothing(bench, name):
    whole = (logs() / name).read_bytes()
    bench.write({name: whole[: len(whole) * 3 // 4]})
    with pytest.raises(InputError, match=f"{name}.*cut short"):
        bench.results.import_(bench.root / name)
    assert bench.results.log() == []


def write_log(path, samples, planned):
    spec = {"task": "t", "model": "a/b", "dataset": {"sample_ids": planned}, "config": {}}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": spec}))
        for number, scores in enumerate(samples, 1):
            messages = [{"role": "assistant", "content": "x"}]
            scored = {name: {"value": value} for name, value in scores.items()}
            body = {"id": number, "epoch": 1, "messages": messages, "scores": scored}
            archive.writestr(f"samples/{number}_epoch_1.json", json.dumps(body))
    return path


def test_the_rules_for_imported_history(bench):
    samples = [{"F1 (macro)": 1, "words": 0.5}, {"words": 40, "late": "C"}]
    (source,) = bench.results.import_(
        write_log(bench.root / "log.eval", samples, [1, 2, 3, 4])
    ).sources
    assert (source.criteria, source.metrics) == (
        {"late": "late", "F1 (macro)": "f1_macro"},
        ["words"],
    )
    assert (source.unfinished, str(bench.results.scores().models[0])) == (2, "25.0–100.0%")
    assert bench.results.show(bench.results.list()[0].id).metrics["imported"] == {"words": 0.5}


@pytest.mark.parametrize(
    ("setting", "percentage"), [("true", 200 / 3), ("false", 0), ("['b']", 50)]
)
def test_an_own_judge_replaces_the_imported_criterion(bench, setting, percentage):
    write_log(bench.root / "log.eval", [{"a": 1, "b": 1, "c": 1}], [1])
    bench.write(
        {
            "benchmark.toml": f"recordings = ['*.eval']\nimported_scores = {setting}",
            "evals/t/judge.py": "def judge(ctx):\n    return {'scores': {'a': 0}}",
        }
    )
    assert (bench.results.plan().counts["judge"], bench.store.exists()) == (1, False)
    assert bench.results.run().models[0].percentage == pytest.approx(percentage)


def json_log(*samples):
    spec = {"created": "2026-01-01T00:00:00+00:00", "task": "t", "model": "a/b"}
    return {"status": "success", "eval": spec, "plan": {}, "samples": list(samples)}


def test_the_response_is_what_inspect_scored_and_never_an_example(bench):
    shots = [
        {"role": role, "content": text, "source": "input"}
        for role, text in [("user", "2+2?"), ("assistant", "4"), ("user", "3+3?")]
    ]
    worked = [*shots, {"role": "assistant", "content": "Submitting."}]
    log = json_log(
        {"id": 1, "input": shots, "messages": worked, "output": {"completion": "6"}},
        {"id": 2, "input": shots, "messages": shots, "error": {"message": "Crashed."}},
    )
    bench.write(
        {"judge.py": "def judge(ctx):\n    return {'scores': {'six': ctx.response.text == '6'}}"}
    )
    imported(bench, {"log.json": log})
    bench.results.rejudge()
    assert [(run.prompt, run.response.text, run.scores) for run in shown(bench)] == [
        ("3+3?", "6", {"six": 1}),
        ("3+3?", "", {}),
    ]


def test_a_log_may_be_rewritten_with_its_samples_first(bench):
    log = json.loads(sample("inspect/v0.3.95-browser-tools.json").read_text())
    imported(bench, {"log.json": {"samples": log.pop("samples")} | log})
    assert bench.percentages() == {"openai/gpt-4o-mini": 100}


def test_a_log_that_was_still_being_written_only_gains_samples(bench):
    one, two = ({"id": n, "messages": [{"role": "assistant", "content": "x"}]} for n in (1, 2))
    imported(bench, {"log.json": json_log(one) | {"status": "started"}})
    finished = {"stats": {"started_at": "2026-01-01T00:00:09+00:00"}} | json_log(one, two)
    (source,) = imported(bench, {"log.json": finished}).sources
    assert (source.added, source.clashes) == (1, [])


def task_log(day, subset, question, value):
    spec = {"task": "t", "model": "a/b", "created": f"2025-01-0{day}", "task_args": {"s": subset}}
    messages, scores = [{"role": "assistant", "content": value}], {"match": {"value": value}}
    samples = [{"id": 1, "epoch": 1, "input": question, "messages": messages, "scores": scores}]
    return {f"logs/{day}.json": json.dumps({"status": "success", "eval": spec, "samples": samples})}


def outcome(bench, files):
    return str(bench.write(files).results.run().models[0]), " ".join(bench.results.faults())


@pytest.mark.parametrize(("subset", "question"), [("hard", "Why, now?"), ("easy", "Why?")])
def test_a_rerun_with_the_same_arguments_or_questions_replaces(bench, subset, question):
    logs = task_log(1, "hard", "Why?", "I") | task_log(2, subset, question, "C")
    assert outcome(bench, logs | {"benchmark.toml": "recordings = ['logs']"}) == ("100.0%", "")


def test_other_questions_from_other_arguments_replace_nothing(bench):
    logs = task_log(1, "hard", "Why?", "I") | task_log(2, "easy", "Who?", "C")
    score, faults = outcome(bench, logs | {"benchmark.toml": "recordings = ['logs']"})
    assert score == "0.0–100.0%" and "--task" in faults
    (bench.root / "logs/2.json").unlink()
    assert outcome(bench, {}) == ("0.0%", "")
    apart = (
        "recordings = [{ path = 'logs/1.json', task = 'x' }, { path = 'logs/2.json', task = 'y' }]"
    )
    assert outcome(bench, logs | {"benchmark.toml": apart}) == ("50.0%", "")
