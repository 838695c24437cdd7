import json
import subprocess
from hashlib import sha256
from pathlib import Path

import pytest

import openeval
from openeval.core.calibration import draws
from support.docs import follow
from support.labelling import JUDGE, complete, hanna, judged, read_rows, truth, write_rows
from support.needs import program, shared
from support.viewing import viewing


def corrected(bench, **options):
    card = bench.results.scores(corrected=True, **options)
    return card.models[0].corrected, " ".join(card.notes)


def test_the_commands_give_the_expected_figures_on_hanna(bench, monkeypatch):
    items = hanna()
    cases = [{"id": name, "f": f} for name, (_, f) in items.items()]
    judge = {"prompt": "Story {{id}}", "judges": [lambda ctx: {"scores": {"good": ctx.data["f"]}}]}
    bench.results.evaluate(lambda prompt: "Once.", cases, model="my/writer", **judge)
    # The expected figures are of a sample that was drawn in this order.
    monkeypatch.setattr(draws, "lot", lambda _, e: sha256(e.split("/")[-1].encode()).hexdigest())
    bench.results.sample(50, output=bench.root / "labels.csv")
    rows = read_rows(bench.root / "labels.csv")
    filled = [row | {"label": items[row["eval"].split("/")[-1]][0]} for row in rows]
    bench.cli("label", write_rows(bench.root / "labels.csv", filled))
    found = bench.json("scores", "--corrected")["models"][0]["corrected"]
    expected = json.loads(shared("fixtures/hanna/expected.json").read_text())
    expected = expected["corrected"]["ChatGPT/1"]["n=50"]
    assert [found[key] / 100 for key in ("estimate", "lower", "upper")] == pytest.approx(
        [expected["estimate"], *expected["interval_these_items"]], abs=1e-6
    )
    assert found["labels"] == 50


def test_only_a_completed_draw_counts(bench, each_database):
    results = judged(bench).results
    runs = {each.eval: each.id for each in results.list()}
    items = results.sample(8).items
    for name in runs.keys() - {each.eval for each in items}:
        results.label(runs[name], "good", 1)
    assert corrected(bench)[0] is None and "lacks 8 labels" in corrected(bench)[1]
    before = results.scores().position
    complete(results, 8)
    score, notes = corrected(bench)
    assert (score.labels, notes, bench.percentages()) == (8, "", {"acme/zeta-9": 75})
    assert corrected(bench, as_of=before)[0] is None
    for each in items:
        results.override(each.eval_run, "good", truth(each.eval), reason="Seen.")
    assert corrected(bench)[0] == score
    results.revert(before)
    results.rebuild()
    assert corrected(bench)[0] == score and results.verify().ok
    bench.record("Again 1", items[0].eval, "acme/zeta-9", repetition=1)
    assert "no random sample" in corrected(bench)[1]
    complete(results, 8)
    bench.record("New 1", "task/99", "acme/zeta-9")
    assert "added since (1)" in corrected(bench)[1]


def test_drawing_again_takes_nothing_back(bench):
    results = judged(bench).results
    first = complete(results, 6)
    assert results.sample(6).position == results.log(type="sample_drawn")[0].position
    assert [each.eval for each in results.sample(9).items[:6]] == [each.eval for each in first]
    second = complete(results, 6, seed=5)
    assert corrected(bench)[0].labels == len({each.eval for each in first + second}) > 6
    complete(results, 500)
    score, _ = corrected(bench)
    assert (score.lower, score.estimate, score.upper) == pytest.approx((50, 50, 50))


def test_labels_are_weighed_as_scores_are(bench):
    judge = (
        'criteria = {"a": {"weight": 3, "categories": ["x"]}, "b": {"optional": True}, '
        '"bad": {"weight": -1}}\n\ndef judge(ctx):\n'
        '    return {"scores": {"a": None, "b": 1, "bad": 0}}\n'
    )
    results = judged(bench, 3, judge).results
    items = complete(results, 2, lambda item: {"a": 1, "b": "n/a", "bad": 1}[item.criterion])
    assert "It takes 5" in corrected(bench)[1]
    complete(results, 3, lambda item: {"a": 1, "b": "n/a", "bad": 1}[item.criterion])
    assert corrected(bench)[0].estimate == pytest.approx(200 / 3)
    assert corrected(bench, category="x")[0].estimate == pytest.approx(100)
    with pytest.raises(openeval.InputError, match="penalty"):
        results.label(items[0].eval_run, "bad", "pass")


def test_a_table_is_safe_and_is_read_however_it_is_saved(bench, monkeypatch):
    secret = "sk-live-8fJ2kQ9xLm4Zp7Rt1Vb6"
    answers = ["=1+1", "007", "😀" * 20_000 + "the end", f"key {secret}"]
    for n, answer in enumerate(answers):
        bench.record(answer, f"task/{n}")
    monkeypatch.setenv("ACME_API_KEY", secret)
    results, path = bench.results, bench.root / "labels.csv"
    results.sample(9, output=path)
    rows = sorted(read_rows(path), key=lambda row: row["eval"])
    shown = [row["response"] for row in rows]
    assert shown[:2] == ["'=1+1", "'007"] and secret not in shown[3]
    assert len(shown[2].encode("utf-16-le")) < 2 * 32_767 and shown[2].endswith("the end")
    rows = [
        row | {"label": v} for row, v in zip(rows, ["TRUE", "0,5", "25%", "so-so"], strict=True)
    ]
    with pytest.raises(openeval.InputError, match=r"labels.csv:\d+: 'so-so' is no label"):
        results.label(write_rows(path, rows))
    with pytest.raises(openeval.InputError, match="may hold labels"):
        results.sample(9, output=path)
    rows[3]["label"] = ""
    assert results.label(write_rows(bench.root / "a.txt", rows[::-1], "utf-16", "\t")).added == 3
    assert results.label(write_rows(path, rows, "utf-8-sig", ";")).unchanged == 3
    assert [each.payload.value for each in results.log(type="label_given")] == [0.25, 0.5, 1]


def test_a_filled_table_in_the_folder_outdates_no_judgment(bench):
    results, path = judged(bench).results, bench.root / "labels.csv"
    results.sample(6, output=path)
    results.label(write_rows(path, [row | {"label": 1} for row in read_rows(path)]))
    assert not results.calibrate(against="labels").is_outdated
    assert results.rejudge().counts["judge"] == 0
    assert not corrected(bench)[0].rubric_edited
    assert "BY THE JUDGE" not in path.read_text()


def test_a_new_rubric_is_tested_against_the_old(bench):
    results = judged(bench, 40).results
    complete(results, 36)
    results.snapshot("old")
    assert results.calibrate(against="labels", since="old").since.finding == "unclear"
    bench.edit("judge.py", "n % 4 != 0", "n % 2 != 0")
    assert results.calibrate(against="labels").shortfalls(fail_under=0)
    results.rejudge()
    report = results.calibrate(against="labels", since="old")
    assert (report.since.finding, report.since.broken) == ("better", 0)
    assert report.criteria[0].agreement == 100
    assert "is better" in bench.cli("calibrate", "--against", "labels", "--since", "old").stdout
    assert corrected(bench)[0].rubric_edited and "edited after" in corrected(bench)[1]
    for format in ("markdown", "html"):
        results.export(format, bench.root / "results" / format)
        assert "Corrected (95%)" in (bench.root / "results" / format).read_text()
    complete(results, 10, seed=2)
    assert not corrected(bench)[0].rubric_edited


def test_a_teammates_labels_are_merged_averaged_and_compared(bench, tmp_path):
    results = judged(bench, 6).results
    complete(results, 6)
    results.export("bundle", tmp_path / "copy.db")
    with openeval.open(bench.root, store=tmp_path / "copy.db", actor="ann") as theirs:
        for each in theirs.sample(6).items:
            theirs.label(each.eval_run, "good", 1, note="Fine by me.")
    results.merge_runs(tmp_path / "copy.db")
    assert results.merge_runs(tmp_path / "copy.db").events == 0
    assert corrected(bench)[0].estimate == pytest.approx(75)
    (pair,) = json.loads(bench.cli("calibrate", "--against", "labels", "--json").stdout)["people"]
    assert (pair["people"], pair["agreed"], pair["compared"]) == (["ann", "tester"], 3, 6)
    for text in ("Fine by me.", "models"):
        results.redact(text, reason="Private.")
    assert corrected(bench)[0].estimate == pytest.approx(75)
    assert "Fine by me" not in bench.cli("log").stdout and results.verify().ok


def test_labels_given_before_any_judge_count_once_there_is_one(bench):
    for n in range(8):
        bench.record(f"Answer {n}", f"task/{n}")
    results = bench.results
    items = complete(results, 8, criterion="good")
    assert "Write a judge" in corrected(bench)[1]
    bench.write({"judge.py": JUDGE}).results.rejudge()
    assert corrected(bench)[0].estimate == pytest.approx(50)
    assert results.calibrate(against="labels").criteria[0].agreed == 6
    assert results.label(items[0].eval_run, "good", None).replaced == 1
    assert results.label(items[0].eval_run, "good", None).unchanged == 1
    assert corrected(bench)[0] is None
    log = " ".join(bench.cli("log").stdout.split())
    assert "8 evals a model, seed 0" in log and "good taken back by tester" in log


def test_each_model_is_corrected_by_its_own_labels_wherever_it_is_shown(bench, tmp_path):
    results = judged(judged(bench, 6), 6, model="my/other").results
    complete(results, 6, lambda item: 0.25 if item.model == "my/other" else truth(item.eval))
    found = {m.model: m.corrected.estimate for m in results.scores(corrected=True).models}
    assert found == pytest.approx({"acme/zeta-9": 50, "my/other": 25})
    assert all(each.corrected is None for each in results.scores().models)
    for format in ("markdown", "html"):
        assert results.export(format, tmp_path / format).scorecard.models[0].corrected
        assert "25.0% (25.0 to 25.0)" in (tmp_path / format).read_text()
    results.export("bundle", tmp_path / "copy.db")
    with (
        openeval.open(tmp_path / "elsewhere", store=tmp_path / "copy.db") as copy,
        viewing(copy) as viewer,
    ):
        for query in ({}, {"model": "my/other"}, {"private": 1}):
            assert "25.0% (25.0 to 25.0)" in viewer.get("/", **query).text
        shown = json.loads(viewer.get("/scores.json").html)["models"]
        assert {each["model"]: each["corrected"]["estimate"] for each in shown} == found
        assert "Corrected" not in viewer.get("/", as_of=results.sample(6).position).text


def test_a_signature_covers_the_corrected_score(bench, tmp_path):
    results, key, signers = judged(bench, 6).results, tmp_path / "key", tmp_path / "signers"
    subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers.write_text(f"me {key.with_suffix('.pub').read_text()}")
    assert "corrected" not in Path(results.snapshot("bare", sign=key).text_file).read_text()
    items = complete(results, 6)
    text = json.loads(Path(results.snapshot("v1", sign=key).text_file).read_text())
    assert text["scores"][0]["corrected"]["estimate"] == 50
    assert [each.is_current for each in results.verify(signers=signers).signatures] == [False, True]
    results.label(items[0].eval_run, "good", 0.5)
    report = results.verify(signers=signers)
    assert not report.ok and not report.signatures[1].is_current


def test_the_manual(tmp_path):
    program("ssh-keygen")
    printed = follow("docs/calibrating.md", tmp_path)
    assert "False pass of has_placeholder: quoted" in printed
    assert "Today's judge is better" in printed
    assert "corrected" in printed.partition("me@example.org signed 'v1'")[2]
