import json

import pytest

from support.bench import Bench
from support.recordings import expected, imported, said, sample, shown, tokens


def results(name="v3-repeats-errors.json"):
    return json.loads(sample(f"promptfoo/{name}").read_text())


def slots(bench):
    return {(r.eval, r.model, r.repetition): r.scores for r in bench.results.list(selected=True)}


def test_every_sample_matches_its_expected_values(tmp_path):
    for name, values in expected("promptfoo").items():
        with Bench(tmp_path / name) as bench:
            bench.results.import_(sample(name))
            runs = shown(bench, selected=True)
            rows = [json.loads(bench.results.ledger.blob(run.native)) for run in runs]
        assert len(runs) == values["recordings"]
        assert {run.model.partition("#")[0] for run in runs} == set(values["models"])
        assert len({run.eval for run in runs}) == len(values["task_ids"])
        assert all(run.data in values["task_ids"] for run in runs)
        assert (runs[0].response.text[:80] or None) == values["final_answer_80"]
        assert sum(len(run.messages) for run in runs) == values["messages"]
        assert sum(len(run.tools) for run in runs) == values["tool_calls"]
        assert sum(run.state == "failed" for run in runs) == values["errors"]
        counted = tokens(runs) or {"input": 0, "output": 0}
        assert all(counted[kind] == values["tokens"][kind] for kind in ("input", "output"))
        for run, row, theirs in zip(runs, rows, values["per_recording"], strict=True):
            graded = json.dumps(row.get("gradingResult"))
            if run.state == "failed" or "graderError" in graded or "No assertions" in graded:
                assert set(run.scores.values()) <= {None}
            else:
                assert theirs.items() <= run.scores.items()


def test_a_candidate_is_a_provider_and_a_prompt(bench):
    bench.results.import_(sample("promptfoo/v2-bare.json"))
    assert len(bench.results.scores().models) == 8
    assert {run.repetition for run in bench.results.list()} == {1}


def test_totals_are_means_and_sets_count_once(bench):
    (source,) = bench.results.import_(sample("promptfoo/v3-chat-tools-nested.json")).sources
    assert list(source.criteria) == ["city", "score", "success"]
    assert [total.theirs for total in source.totals[:3]] == [
        {"mean": 0.5},
        {"mean": pytest.approx(2.75 / 3)},
        {"pass rate": 1},
    ]


def test_slots_do_not_depend_on_row_order_or_on_repeat_fields(tmp_path):
    older = results()
    older["results"]["results"].reverse()
    for row in older["results"]["results"]:
        del row["repeatIndex"], row["repeatGroupId"]
    with Bench(tmp_path / "a") as one, Bench(tmp_path / "b") as two:
        imported(one, {"a.json": results()})
        imported(two, {"a.json": older})
        assert slots(one) == slots(two) and len(slots(one)) == 12


def test_tests_and_providers_that_look_alike_stay_apart(bench):
    alike = results()
    for row in alike["results"]["results"]:
        row["testCase"]["description"], row["provider"] = "Same", {"id": "p"}
    imported(bench, {"a.json": alike}, task="g")
    assert {key[:2] for key in slots(bench)} == {
        (name, model) for name in ("g/same", "g/same-2", "g/same-3") for model in ("p", "p#2")
    }


def test_an_example_in_the_prompt_is_not_the_response(bench):
    file, turns = results(), [("user", "2+2?"), ("assistant", "4"), ("user", "3+3?")]
    row = next(row for row in file["results"]["results"] if row["failureReason"] == 2)
    row["prompt"]["raw"] = json.dumps([{"role": role, "content": text} for role, text in turns])
    file["results"]["results"] = [row]
    imported(bench, {"a.json": file})
    (run,) = shown(bench)
    assert (run.prompt, run.response.text, said(run, "assistant")) == ("3+3?", "", ["4"])


def test_a_bad_row_is_reported_by_line(bench):
    file = results()
    file["results"]["results"][1] = "oops"
    text = json.dumps(file, indent=1)
    report = imported(bench, {"a.json": text})
    line = text[: text.index('"oops"')].count("\n") + 1
    assert report.added == 11 and f"a.json:{line}: This is not a promptfoo" in report.problems[0]
