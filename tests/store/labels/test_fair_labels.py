"""Nothing that happens around a draw makes a judge or a score look better than it is."""

import json

import pytest

import openeval
from e2e.test_case_criteria import BY_MET, item, make, write_cases
from support.labelling import JUDGE, complete, judged, read_rows, truth, write_rows
from support.viewing import viewing

MODEL = "acme/zeta-9"
ROW = {"model": "m", "prompt": "Say."}
UNDECLARED = JUDGE.partition("\n\n")[2]


def corrected(results):
    return results.scores(corrected=True).models[0].corrected


def filled(bench, size, **cells):
    bench.results.sample(size, output=bench.root / "labels.csv")
    return [r | {"label": truth(r["eval"]), **cells} for r in read_rows(bench.root / "labels.csv")]


def again(bench, evals, word="Again", repetition=1):
    for name in evals:
        bench.record(f"{word} 1", name, MODEL, repetition=repetition)


@pytest.mark.parametrize(("survives", "compared"), [("n % 4", 6), ("False", 0)])
def test_a_crash_of_a_judge_with_no_declared_criteria_counts_against_it(bench, survives, compared):
    results = judged(bench, 8, UNDECLARED).results
    for each in complete(results, 8, lambda item: int(int(item.eval[5:]) % 4 != 0)):
        results.override(each.eval_run, "good", 1, reason="Seen.")
    results.snapshot("old")
    bench.edit("judge.py", "    return", f"    assert {survives}\n    return")
    results.rejudge()
    for each in results.list():
        results.override(each.id, "good", lift=True, reason="Done.")
    report = results.calibrate(against="labels", since="old")
    assert [(row.agreed, row.labelled) for row in report.criteria] == [(compared, 8)]
    assert report.shortfalls(fail_under=100) and report.since.one_sided == 8 - compared


def test_such_a_crash_fails_the_other_references_too(bench, tmp_path):
    rows = (ROW | {"task_id": n, "response": f"It is {n}", "good": 1} for n in range(1, 5))
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    bench.cli("import", tmp_path / "t.jsonl", "--score-field", "good")
    results = bench.results
    for each in results.list():
        results.override(each.id, "good", 1, reason="Seen.")
    bench.write({"judge.py": UNDECLARED.replace("    return", "    assert n % 4\n    return")})
    for against in ("imported", "overrides"):
        report = results.calibrate(against=against)
        assert [(row.agreed, row.labelled) for row in report.criteria] == [(3, 4)]
        assert report.shortfalls(fail_under=100)


def test_repeating_an_old_seed_does_not_make_its_labels_new(bench):
    results = judged(bench).results
    complete(results, 6)
    complete(results, 6, seed=1)
    bench.edit("judge.py", "n % 4", "n % 2")
    results.rejudge()
    before = corrected(results)
    results.sample(6, seed=0)
    assert corrected(results) == before and before.rubric_edited


@pytest.mark.parametrize("repetition", [1, 2])
def test_recording_only_the_undrawn_again_takes_a_new_draw(bench, repetition):
    results = judged(bench, 12).results
    drawn = {each.eval for each in complete(results, 6)}
    before = results.scores().position
    again(bench, {each.eval for each in results.list()} - drawn, repetition=repetition)
    card = results.scores(corrected=True)
    assert card.models[0].corrected is None and "--seed 1" in " ".join(card.notes)
    assert results.scores(corrected=True, as_of=before).models[0].corrected
    complete(results, 6)
    assert results.sample(6).seed == 1 and corrected(results).labels == 6


def test_a_first_recording_or_one_whole_rerun_keeps_the_draw(bench):
    results, evals = judged(bench, 10).results, [f"task/{n}" for n in range(11)]
    results.record(eval=evals[-1], model=MODEL, messages=[], error="No answer.")
    complete(results, 6)
    again(bench, evals[-1:], "First")
    complete(results, 6)
    assert corrected(results)
    again(bench, evals)
    drawn = {each.eval for each in complete(results, 6)}
    assert results.sample(6).seed == 0 and corrected(results).labels == 6
    again(bench, sorted({*evals} - drawn), "Third")
    assert corrected(results) is None


def test_a_table_is_as_old_as_its_draw(bench, tmp_path):
    results = judged(bench, 8, JUDGE.replace("{}", '{"name": "Is correct"}')).results
    rows = filled(bench, 6)
    assert not results.label(write_rows(tmp_path / "one.csv", rows[:1])).notices
    results.label(rows[0]["eval_run"], "good", None)
    bench.edit("judge.py", "Is correct", "Is rude")
    results.rejudge()
    results.export("bundle", tmp_path / "copy.db")
    (notice,) = results.label(write_rows(tmp_path / "a.csv", rows[1:])).notices
    assert "Is correct" in notice and "Is rude" in notice
    results.label(write_rows(tmp_path / "b.csv", [rows[0] | {"labelled_by": "bo"}]))
    assert corrected(results).rubric_edited
    with openeval.open(bench.root, store=tmp_path / "copy.db") as theirs:
        theirs.merge_runs(bench.store)
        assert corrected(theirs).rubric_edited and theirs.verify().ok


def test_leftover_columns_of_an_import_are_not_shown(bench, tmp_path):
    row = ROW | {"task_id": "a", "response": "Four.", "score": 1, "target": "TARGET"}
    row |= {"judge_reason": "LEAK", "meta": {"hint": "HINT", "by": "LEAK"}, "unit": "UNIT"}
    (tmp_path / "t.jsonl").write_text(json.dumps(row))
    bench.cli("import", tmp_path / "t.jsonl", "--score-field", "score")
    reads = 'ctx.data["meta"]["hint"] == ctx.data.get("unit")'
    bench.write({"judge.py": f'def judge(ctx):\n    return {{"scores": {{"ok": {reads}}}}}\n'})
    bench.results.rejudge()
    bench.results.sample(1, output=tmp_path / "a.csv")
    with viewing(bench.results) as viewer:
        for shown in ((tmp_path / "a.csv").read_text(), viewer.get("/label").html):
            assert "LEAK" not in shown and all(each in shown for each in ("TARGET", "HINT", "UNIT"))


def test_the_cases_of_evaluate_are_shown(bench, tmp_path):
    cases, judges = [{"id": "a", "answer": "RIGHT"}], [lambda ctx: {"scores": {"good": 1}}]
    bench.results.evaluate(lambda prompt: "Hm.", cases, model="my/m", prompt="Say", judges=judges)
    bench.results.sample(1, output=tmp_path / "a.csv")
    assert "RIGHT" in read_rows(tmp_path / "a.csv")[0]["case"]


def test_a_table_is_recorded_under_the_person_that_it_names(bench, tmp_path):
    results, path = judged(bench, 6).results, tmp_path / "a.csv"
    for name, label in (("carol", 1), ("dave", 0)):
        done = results.label(write_rows(path, filled(bench, 6, labelled_by=name, label=label)))
        assert (done.actor, done.added, done.replaced) == (name, 6, 0)
    assert corrected(results).estimate == pytest.approx(50)
    rows = filled(bench, 6, note="café")
    assert (rows[0]["labelled_by"], rows[0]["done_by"]) == ("", "carol, dave")
    with pytest.raises(openeval.InputError, match="all rows or on none"):
        results.label(write_rows(path, [rows[0] | {"labelled_by": "eve"}, *rows[1:]]))
    with pytest.raises(openeval.InputError, match="CSV UTF-8"):
        results.label(write_rows(path, rows, "cp1252"))


def test_a_renaming_keeps_the_draw_and_a_removal_ends_it(bench, server):
    cases = {f"c{n}": [item(f"a{n}", id=1)] for n in range(8)}
    results = make(bench, server, cases, BY_MET)
    results.run(yes=True)
    drawn = complete(results, 6, lambda item: 1)[0].eval.rpartition("/")[2]
    (bench.root / "evals/qa").rename(bench.root / "evals/new")
    results.run(yes=True)
    assert corrected(results).labels == 6
    (bench.root / "evals/new").rename(bench.root / "evals/qa")
    write_cases(bench, {name: own for name, own in cases.items() if name != drawn})
    results.run(yes=True)
    assert "no random sample" in " ".join(results.scores(corrected=True).notes)
