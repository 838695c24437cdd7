"""Labels of a case's own criteria stay with their texts."""

import json
from urllib.parse import urlencode

import pytest

import openeval
from support.labelling import read_rows, write_rows
from support.viewing import viewing

TRUTH = {"Is kind": 1, "Is brief": 0, "Cites Quixote": 0}
WEIGHTS = {"Is kind": 3, "Is brief": 1, "Cites Quixote": 2}


def ask(bench, *texts):
    items = [{"id": n, "criterion": t, "points": WEIGHTS[t]} for n, t in enumerate(texts, 1)]
    bench.write({"evals/qa/cases.jsonl": json.dumps({"id": "a", "rubrics": items})})
    bench.results.run()


@pytest.fixture
def listed(bench):
    judge = "def judge(ctx):\n    return {c.id: c.criterion == 'Is kind' for c in ctx.criteria}\n"
    files = {
        "benchmark.toml": "repetitions = 1\n[judge]\nmodel = false\n",
        "evals/qa/prompt.md": "Answer.",
        "evals/qa/eval.toml": '[cases]\ncriteria = "rubrics"\n',
        "evals/qa/judge.py": judge,
    }
    bench.write(files).record("An answer.", "qa/a")
    ask(bench, "Is kind", "Is brief")
    return bench


def filled(bench):
    bench.results.sample(1, output=bench.root / "labels.csv")
    return [
        row | {"label": TRUTH[row["requirement"]]} for row in read_rows(bench.root / "labels.csv")
    ]


def estimate(results):
    score = results.scores(corrected=True).models[0].corrected
    return score and score.estimate


def test_a_label_follows_its_text(listed, tmp_path):
    results = listed.results
    results.export("bundle", tmp_path / "copy.db")
    results.label(write_rows(tmp_path / "filled.csv", filled(listed)))
    results.snapshot("old")
    with openeval.open(listed.root, store=tmp_path / "copy.db") as theirs:
        theirs.merge_runs(listed.store)
        assert estimate(theirs) == 75 and theirs.verify().ok
    ask(listed, "Is brief", "Is kind")
    assert estimate(results) == 75
    test = results.calibrate(against="labels", since="old")
    assert [row.agreement for row in test.criteria] == [100, 100]
    assert (test.since.labels, test.since.mended, test.since.broken) == (2, 0, 0)
    ask(listed, "Cites Quixote", "Is brief", "Is kind")
    lacking = [each for each in results.sample(1).items if not each.is_labelled]
    assert [each.criterion for each in lacking] == ["1"] and estimate(results) is None
    assert results.label(lacking[0].eval_run, "1", 0).added == 1
    results.redact("Quixote", reason="Private.")
    results.rebuild()
    assert estimate(results) == 50 and results.verify().ok


def test_a_table_from_before_a_renumbering(listed, tmp_path):
    rows, results = filled(listed), listed.results
    ask(listed, "Cites Quixote", "Is kind")
    bare = [{name: row[name] for name in ("eval_run", "criterion", "label")} for row in rows]
    with pytest.raises(openeval.InputError, match="had another text"):
        results.label(write_rows(tmp_path / "bare.csv", bare))
    done = results.label(write_rows(tmp_path / "filled.csv", rows))
    assert "edited or removed (1)" in done.notices[0]
    ((criterion, value),) = [
        (each.payload.criterion, each.payload.value) for each in results.log(type="label_given")
    ]
    assert (criterion, value) == ("2", 1)


def test_a_page_from_before_a_renumbering(listed):
    _, brief = filled(listed)
    with viewing(listed.results) as viewer:
        assert brief["wording"] in viewer.get("/label").html
        ask(listed, "Is kind", "Cites Quixote")
        form = {name: brief[name] for name in ("eval_run", "criterion", "wording")}
        answer = viewer.ask("POST", "/label", urlencode(form | {"value": 0}), Origin=viewer.origin)
        assert "edited or removed" in answer.text
    assert not listed.results.log(type="label_given")
