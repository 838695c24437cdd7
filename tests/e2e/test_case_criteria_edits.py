"""What an edit of a case's own criteria does to overrides and diffs, and what reports reveal."""

import csv
import io
import json

import pytest

from e2e.test_case_criteria import BY_MET, MODEL, item, make, rows, write_cases
from openeval import InputError
from support.bench import Bench
from support.viewing import viewing


def run_of(results):
    return results.list(selected=True)[0].id


def exported(results, format, **options):
    results.export(format, stream := io.BytesIO(), **options)
    return stream.getvalue().decode()


def test_an_override_lapses_when_its_id_comes_to_name_another_text(bench, server):
    results = make(bench, server, {"one": [item("a", id=1), item("b", id=2)]}, BY_MET)
    results.run(yes=True)
    for criterion in "12":
        start = results.override(run_of(results), criterion, 1, reason="It does.").position
    write_cases(bench, {"one": [item("b", 3, id=2), item("c", id=1)]})
    results.run(yes=True)
    assert rows(results, "criterion") == {"qa/one:1": 0, "qa/one:2": 100}
    moved = results.diff(start)
    assert {cause: part.lower for cause, part in moved.models[0].parts.items()} == {"override": -25}
    assert "has lapsed" in bench.cli("why").stdout
    results.override(run_of(results), "1", 1, reason="That too.")
    assert "has lapsed" not in bench.cli("why").stdout
    results.revert(start)
    assert results.why(criterion="1").models[0].evals[0].criteria[0].scores[0].override.reason == (
        "It does."
    )
    results.checkout()
    results.run(yes=True)
    assert bench.percentages() == {MODEL: 100} and results.verify().ok


def test_an_override_follows_no_id_to_another_branch_or_across_a_gap(bench, server):
    def tree(aim, *leaves):
        write_cases(bench, {"one": [{"requirement": aim, "children": [*leaves, item("z")]}]})
        results.run(yes=True)
        return bench.percentages()[MODEL]

    results = make(bench, server, {}, BY_MET)
    tree("Trains", item("a", id=1))
    results.override(run_of(results), "1", 1, reason="It does.")
    assert [tree("Trains"), tree("Trains", item("a", id=1))] == [0, 50]
    assert [tree("Trains"), tree("Tests", item("a", id=1))] == [0, 0]


def test_an_override_outlasts_a_reordering_of_equal_texts(bench, server):
    twins = [item("a", 1), item("a", 9)]
    results = make(bench, server, {"one": twins}, BY_MET)
    results.run(yes=True)
    heavy = max((shown := results.show(run_of(results))).weights, key=shown.weights.get)
    results.override(shown.id, heavy, 1, reason="It does.")
    write_cases(bench, {"one": twins[::-1]})
    results.run(yes=True)
    assert bench.percentages() == {MODEL: pytest.approx(90)}


def test_a_merged_override_of_another_text_lapses(bench, server, tmp_path):
    results = make(bench, server, {"one": [item("a", id=1)]}, BY_MET)
    results.run(yes=True)
    with Bench(tmp_path / "other") as other:
        theirs = make(other, server, {"one": [item("b", id=1)]}, BY_MET)
        other.edit("benchmark.toml", MODEL, "local/large")
        theirs.run(yes=True)
        theirs.override(run := run_of(theirs), "1", 1, reason="It does.")
        theirs.export("bundle", bundle := tmp_path / "other.bundle")
    results.merge_runs(bundle)
    assert [each.in_force for each in results.show(run).overrides] == [False, False]


def test_diff_names_a_weight_beside_an_edited_text(bench, server):
    results = make(bench, server, {"one": [item("YES a", id=1), item("b", id=2)]})
    start = results.run(yes=True).position
    write_cases(bench, {"one": [item("YES a", 3, id=1), item("c", 9, id=2)]})
    results.run(yes=True)
    moved = results.diff(start)
    assert list(map(str, moved.weights)) == ["qa/one:1 1 → 3"]
    parts = {cause: part.lower for cause, part in moved.models[0].parts.items()}
    assert parts == {"weights": 25, "judge_edited": -50}


def test_a_long_file_that_changed_throughout_is_not_compared_line_by_line(bench, server):
    def weigh(points):
        cases = [
            {"id": "one", "q": "Hi", "rubrics": ["a"], "more": [[n, points] for n in range(2000)]}
        ]
        bench.write({"evals/qa/cases.json": json.dumps(cases, indent=1)})
        return results.run(yes=True).position

    results = make(bench, server, {})
    (bench.root / "evals/qa/cases.jsonl").unlink()
    (file,) = results.diff(weigh(-1), weigh(-2)).files
    assert "too long to compare" in file.diff


@pytest.mark.parametrize(("prompt", "is_free"), [("{{q}}", True), ("{{q}} {{rubrics}}", False)])
def test_a_new_weight_is_called_free_only_if_it_is(bench, server, prompt, is_free):
    results = make(bench, server, {"one": [item("a")]})
    bench.write({"evals/qa/prompt.md": prompt})
    results.run(yes=True)
    write_cases(bench, {"one": [item("a", 2)]})
    (notice,) = results.plan().notices
    assert "1 → 2" in notice and ("no judging" in notice) == is_free


def test_reports_and_private_pages_keep_cases_to_themselves(bench, server):
    results = make(bench, server, {"quince": [item("Names the walrus"), item("YES")]})
    start = results.run(yes=True).position
    write_cases(bench, {"quince": [item("Names the walrus", 2), item("YES")]})
    bench.write({"evals/qa/judge.md": "Be fair."})
    results.run(yes=True)
    for format in ("markdown", "html"):
        report = exported(results, format, since=start)
        assert "walrus" not in report and "Ask" not in report
        assert "cases.jsonl" in report and "+Be fair." in report
    assert "Ask quince" in exported(results, "html", since=start, recordings=True)
    with viewing(results) as viewer:
        pages = [
            viewer.get("/changes/causes", private=1, **{"from": start}),
            viewer.get("/evals", private=1),
        ]
        for path in ("/eval?", "/run?", "/judgment?"):
            pages.append(viewer.get(next(to for to in pages[-1].links if to.startswith(path))))
    assert "Causes" in pages[0].text
    assert not [page for page in pages if "walrus" in page.html or "quince" in page.html]


def test_tables_give_a_criterion_s_text(bench, server):
    results = make(bench, server, {"one": [item("=Names the walrus", id=1)]}, BY_MET)
    results.run(yes=True)
    (row,) = csv.DictReader(io.StringIO(exported(results, "csv")))
    assert (row["criterion"], row["criterion_name"]) == ("1", "'=Names the walrus")
    assert json.loads(exported(results, "jsonl"))["criterion_names"] == {"1": "=Names the walrus"}


def test_shared_instructions_are_told_where_to_go(bench, server):
    results = make(bench, server, {"one": ["a"]})
    bench.write({"judge.md": "Be fair."})
    with pytest.raises(InputError, match="move it into"):
        results.check()


def evaluate(bench, **options):
    judges = {"right": lambda ctx: 1, "harm": lambda ctx: 1}
    card = bench.results.evaluate(str, [{"prompt": "Hi"}], judges=judges, model="m", **options)
    return card.models[0].percentage


def test_evaluate_keeps_its_weights_until_it_is_given_others(bench):
    assert evaluate(bench, criteria={"harm": {"weight": -0.25}}) == 75
    assert evaluate(bench) == 75
    with pytest.raises(InputError, match=r"'harms'.*Did you mean 'harm'"):
        evaluate(bench, criteria={"harms": {"weight": -0.5}})
    with pytest.raises(InputError, match=r'\{"weight": 4\}'):
        evaluate(bench, criteria={"right": 4})
    assert bench.percentages() == {"m": 75}
    assert evaluate(bench, criteria={}) == 100
