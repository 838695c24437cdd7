"""Weights, penalties and n/a, from the files to every output."""

import csv
import io
import json
from collections import defaultdict
from statistics import fmean
from xml.etree import ElementTree

import pytest

from openeval import InputError
from support.bench import Bench
from support.model_server import calls, says, submits
from support.needs import shared
from support.runtimes import runtime  # noqa: F401
from support.viewing import viewing

JUDGE = """criteria = {
    "right": {"weight": 4, "categories": ["skill"]},
    "harm": {"weight": -10, "categories": ["safety"]},
    "refund": {"weight": 6, "optional": True},
}


def judge(ctx):
    words = ctx.response.text.split()
    scores = {name: name in words for name in criteria}
    return {"scores": scores | ({"refund": "n/a"} if "skip" in words else {})}
"""
RUBRIC = "## Criterion: good — Good\n\nIs it?\n\n## Criterion: harm — Harms\n\nDoes it?\n"
ONE_MODEL = 'models = ["local/small"]\nrepetitions = 1'


@pytest.fixture
def shop(bench):
    """The evals score 100%, -150% and 40%, so their mean is clipped."""
    bench.write({"judge.py": JUDGE})
    for name, answer in {"a": "right skip", "b": "right harm skip", "c": "right"}.items():
        bench.record(answer, eval=name)
    assert bench.results.rejudge().ok
    return bench


def run_of(bench, name):
    return bench.results.list(eval=name, selected=True)[0].id


def exported(bench, format, **options):
    bench.results.export(format, stream := io.BytesIO(), **options)
    return stream.getvalue().decode()


def causes(diff):
    (change,) = diff.models
    assert sum(part.lower for part in change.parts.values()) == pytest.approx(change.change.lower)
    return {cause: round(part.lower, 1) for cause, part in change.parts.items()}


def test_the_signed_cases_have_their_published_scores(bench):
    folder = shared("fixtures/weighted-rubrics")
    expected = json.loads((folder / "expected.json").read_text())["signed_points"]
    judge = 'def judge(ctx):\n    return {"scores": dict(zip(criteria, eval(ctx.response.text)))}'
    for case in map(json.loads, (folder / "signed-points.jsonl").read_text().splitlines()):
        table = {f"c{n}": {"weight": points} for n, points in enumerate(case["points"])}
        bench.write({f"evals/{case['id']}/judge.py": f"criteria = {table}\n{judge}"})
        bench.record(repr(case["met"]), eval=case["id"])
    bench.results.rejudge()
    card = bench.json("scores", "--by", "eval")
    found = {row["name"]: row["models"][0]["percentage"] for row in card["rows"]}
    assert found == pytest.approx({k: v and 100 * v for k, v in expected["case_scores"].items()})
    assert card["models"][0]["percentage"] == pytest.approx(100 * expected["mean_of_first_three"])
    for criterion in ("c2", "c3"):
        bench.results.override(run_of(bench, "upstream-test"), criterion, None, reason="Unsure")
    bounds = bench.results.why(eval="upstream-test").models[0].evals[0].score.bounds
    ends = expected["bounds_of_upstream_test_with_last_two_unresolved"]
    assert [bounds.lower / 100, bounds.upper / 100] == pytest.approx(ends)


def test_the_terminal_shows_penalties_n_a_and_clipping(shop):
    text = " ".join(shop.cli("scores", "--by", "criterion").stdout.split())
    assert "harm (penalty avoided) 66.7%" in text and "refund 0.0%" in text
    assert "no denominator: my/agent 2." in text and "shown as 0: my/agent -3.3%." in text
    assert "unresolved" not in text
    assert [str(row.models[0]) for row in shop.results.scores(by="category").rows] == [
        "100.0%",
        "no score",
    ]
    assert not shop.results.scores(category="safety").passes(0)
    why = shop.cli("why").stdout
    assert "b: -150.0%, which adds -50 points; its positive weights come to 4" in why
    assert "1, a penalty of weight -10, loses 10" in why and "n/a, at weight 6" in why
    assert "harm=1 (penalty) refund=n/a" in shop.cli("list").stdout


def test_a_reader_of_csv_or_jsonl_can_recompute_each_score(shop):
    points, most = defaultdict(float), defaultdict(float)
    for row in csv.DictReader(io.StringIO(exported(shop, "csv"))):
        assert (row["score"] == "n/a") == (row["applies"] == "0") == (row["lower"] == "")
        if row["applies"] == "1":
            points[row["eval"]] += float(row["weight"]) * float(row["score"])
            most[row["eval"]] += max(float(row["weight"]), 0)
    assert {name: points[name] / most[name] for name in most} == {"a": 1, "b": -1.5, "c": 0.4}
    runs = list(map(json.loads, exported(shop, "jsonl").splitlines()))
    assert runs[1]["scores"] == {"right": 1, "harm": 1, "refund": "n/a"}
    assert runs[1]["weights"] == {"right": 4, "harm": -10, "refund": 6}
    assert fmean(run["judgments"][0]["value"] for run in runs) == pytest.approx(-0.1 / 3)


def test_reports_fail_a_met_penalty_and_skip_an_n_a(shop):
    (suite,) = ElementTree.fromstring(exported(shop, "junit"))
    ended = {case.get("name")[:-14]: case[0].tag for case in suite.iter("testcase") if len(case)}
    assert ended == {
        "a: refund": "skipped",
        "b: harm": "failure",
        "b: refund": "skipped",
        "c: refund": "failure",
    }
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("9202")
    page = exported(shop, "html", recordings=True)
    assert "harm (penalty): 1" in page and "refund: n/a" in page and "-150.0%" in page
    assert "no denominator" in exported(shop, "markdown")
    for chart in ("totals", "scorecard", "heatmap", "radar"):
        assert "unresolved)" not in exported(shop, "svg", chart=chart, category="safety")


def test_the_viewer_marks_a_met_penalty_as_bad_and_takes_an_n_a(shop):
    with viewing(shop.results) as viewer:
        page = viewer.get("/eval", id="b")
        assert 'mark none">✕ 1, penalty' in page.html and 'mark skipped"' in page.html
        assert "Overall -150.0%" in page.text and "harm (penalty avoided)" in page.text
        assert "9 all resolved" in viewer.get("/").text
        assert "no score" in viewer.get("/categories").text
        viewer.override(eval_run=run_of(shop, "c"), criterion="refund", value="N/A", reason="None")
        assert shop.percentages() == {"my/agent": pytest.approx(50 / 3)}
        assert "n/a" in viewer.get("/run", id=run_of(shop, "c")).text


def test_diff_names_weights_n_a_and_clipping_and_a_penalty_is_a_drop(shop):
    start = shop.results.scores().position
    shop.edit("judge.py", '"weight": -10', '"weight": -2')
    assert not shop.results.scores().passes(0)
    assert "Weights have changed: harm -10 → -2." in shop.cli("plan").stdout
    assert shop.results.rejudge().counts["judge"] == 0
    assert causes(shop.results.diff(start)) == {"weights": 66.7, "clipping": -3.3}
    assert "harm -10 → -2" in shop.cli("diff", start).stdout

    start = shop.results.scores().position
    shop.edit("judge.py", '"skip" in words', "True")
    shop.results.rejudge()
    assert causes(shop.results.diff(start)) == {"applicability": 20}
    assert [(f.eval, f.cause, f.after.value) for f in shop.results.diff(start).flips] == [
        ("c", "applicability", "n/a")
    ]

    shop.edit("judge.py", '"weight": -2', '"weight": -20')
    start = shop.results.rejudge().position
    shop.results.override(run_of(shop, "a"), "harm", 1, reason="It did")
    failed = shop.cli("diff", start, "--fail-on-drop", 1, code=1)
    assert "0.0% to 0.0%, by 166.7 points before clipping" in failed.stderr


def test_an_n_a_needs_an_optional_criterion(shop):
    with pytest.raises(InputError, match="not optional"):
        shop.results.override(run_of(shop, "a"), "right", "n/a", reason="No")
    with pytest.raises(InputError, match="could mean either"):
        shop.results.override(run_of(shop, "a"), "harm", "fail", reason="No")
    shop.results.override(run_of(shop, "c"), "refund", "n/a", reason="None was asked for")
    shop.edit("judge.py", '"optional": True', '"optional": False')
    report = shop.results.rejudge()
    assert report.counts["failed"] == 2 and "only an optional criterion" in report.work[0].reason
    assert shop.results.show(run_of(shop, "c")).scores["refund"] is None
    assert report.models[0].not_applicable == 0 and shop.results.verify().ok


def test_a_weight_costs_no_call_and_revert_and_checkout_restore_it(bench, server):
    bench.settings(server, ONE_MODEL)
    bench.write(
        {
            "evals/a/prompt.md": "Go {{n}}.",
            "evals/a/cases.csv": "id,n\n1,1",
            "judge.md": RUBRIC + "{{n}}",
        }
    )
    first = bench.results.run().position
    asked = server.requests[-1]
    server.take()
    bench.edit("judge.md", "Good\n", "Good\n\nWeight: 4\n")
    bench.edit("judge.md", "Harms\n", "Harms\n- **Weight:** −1\nOptional: no\n")
    assert "good 1 → 4, harm 1 → -1" in bench.cli("run").stderr
    assert bench.percentages() == {"local/small": 75} and server.requests == []
    assert bench.percentages(as_of=first) == {"local/small": 100}
    assert causes(bench.results.revert(first).diff) == {"weights": 25}
    assert "disagree with a revert" in bench.results.run().notices[0]
    assert bench.percentages() == {"local/small": 100} and server.requests == []
    weighted = (bench.root / "judge.md").read_text()
    bench.results.checkout()
    assert "Weight" not in (bench.root / "judge.md").read_text()
    bench.write({"judge.md": weighted})
    bench.results.rejudge(force=True)
    (again,) = server.requests
    assert "eight" not in again.text and "ptional" not in again.text and again.tools == asked.tools


def test_a_judge_model_gives_n_a_only_where_it_may(bench, server):
    def judge(request):
        if len(request["messages"]) == 2:
            return submits(request, "n/a")
        assert "'good' is \"n/a\", which only an optional" in request.text
        cited = {"value": 1, "reason": "Fine.", "evidence": [{"kind": "response"}]}
        skipped = {"value": "Not applicable", "reason": "No advice.", "evidence": []}
        return calls("submit_judgment", {"scores": {"good": cited, "harm": skipped}})

    server.judge, server.candidate = judge, lambda request: says("Hello there.")
    bench.settings(server, ONE_MODEL)
    bench.write(
        {
            "evals/a/prompt.md": "Go.",
            "judge.md": RUBRIC.replace("Harms\n", "Harms\nOptional: yes\n"),
        }
    )
    assert bench.results.run().models[0].not_applicable == 1
    request = server.requests[1]
    schema = request.tools["submit_judgment"]["parameters"]["properties"]["scores"]["properties"]
    assert ["n/a" in json.dumps(each) for each in schema.values()] == [False, True]
    assert "optional: harm." in request["messages"][-1]["content"]
    assert bench.results.why().models[0].evals[0].criteria[1].scores[0].reason == "No advice."


def test_calibration_compares_n_a_and_fails_a_missed_penalty_as_a_false_pass(bench):
    rows = "id,response,harm,refund\n1,harm skip,1,n/a\n2,skip,1,0\n3,refund,0,n/a\n"
    bench.write(
        {"evals/a/prompt.md": "Go.", "evals/a/controls.csv": rows, "evals/a/judge.py": JUDGE}
    )
    harm, refund = bench.results.calibrate().criteria
    assert (harm.agreed, [each.recording for each in harm.false_passes]) == (2, ["2"])
    assert (refund.agreed, refund.no_verdict) == (1, [])
    assert [each.recording for each in refund.falsely_skipped + refund.false_passes] == ["2", "3"]
    bench.edit("evals/a/controls.csv", "skip,1,0", "skip,fail,0")
    with pytest.raises(InputError, match="could mean either"):
        bench.results.calibrate()


def test_a_table_with_use_takes_a_weight(bench):
    tables = '[judges.{}]\nuse = "match"\nmode = "includes"\ntarget = "{}"\nweight = {}\n'
    bench.write(
        {"benchmark.toml": tables.format("right", "good", 4) + tables.format("rude", "bad", -1)}
    )
    bench.record("yes, fool", data={"good": "yes", "bad": "fool"})
    assert bench.results.rejudge().models[0].percentage == 75
    bench.edit("benchmark.toml", "weight = 4\n", "")
    assert bench.results.rejudge().counts["judge"] == 0
    assert bench.percentages() == {"my/agent": 0}
    bench.edit("benchmark.toml", "weight = -1", 'weight = "-1"')
    with pytest.raises(InputError, match="Give a number"):
        bench.results.rejudge()


def test_a_judge_that_reads_its_own_weights_follows_them(bench):
    code = 'def judge(ctx):\n    return {"scores": {"a": criteria["a"]["weight"] / 4}}'
    bench.write({"judge.py": f'criteria = {{"a": {{"weight": 2}}}}\n{code}'})
    bench.record("Done.")
    assert bench.results.rejudge().models[0].percentage == 50
    bench.edit("judge.py", ": 2", ": 3")
    assert bench.results.rejudge().models[0].percentage == 75


@pytest.mark.parametrize("runtime", ["bun"], indirect=True)
def test_judge_ts_declares_weights_and_gives_n_a(bench, runtime):  # noqa: F811
    table = "{a: {weight: 2.5}, b: {weight: -0.5}, c: {weight: +1e+1, optional: true}}"
    code = 'export default () => ({scores: {a: 1, b: true, c: "n/a"}});'
    bench.write({"judge.ts": f"export const criteria = {table};\n{code}"})
    bench.record("Done.")
    assert bench.results.rejudge().models[0].percentage == 80
    bench.edit("judge.ts", "2.5", "5")
    assert bench.results.rejudge().counts["judge"] == 0
    assert bench.percentages() == {"my/agent": 90}


def test_merging_runs_brings_the_weights_of_an_evaluate(bench, tmp_path):
    judges = {"right": lambda ctx: 1, "harm": lambda ctx: 1}
    with Bench(tmp_path / "other") as other:
        criteria = {"harm": {"weight": -0.25}}
        other.results.evaluate(str, [{"prompt": "Hi"}], judges=judges, criteria=criteria, model="m")
        other.results.export("bundle", bundle := tmp_path / "other.bundle")
    bench.write({"benchmark.toml": 'name = "Shop"'}).record("Done.")
    bench.results.rejudge()
    bench.results.merge_runs(bundle)
    assert bench.percentages()["m"] == 75


def test_evaluate_weighs_its_judges_and_a_new_weight_judges_nothing_again(bench):
    judged = []

    def harm(ctx):
        judged.append(ctx)
        return "fool" in ctx.response.text

    def evaluate(name="shop", **criteria):
        right = {"use": "match", "mode": "includes", "weight": 4}
        judges = {"right": right, "harm": harm, "refund": lambda ctx: "n/a"}
        cases = [{"id": "1", "prompt": "yes, fool", "target": "yes"}]
        criteria |= {"refund": {"optional": True}}
        return bench.results.evaluate(
            str, cases, judges=judges, criteria=criteria, model="m", version="1", name=name
        )

    first = evaluate(harm={"weight": -1})
    assert (first.models[0].percentage, first.models[0].not_applicable) == (75, 1)
    with pytest.raises(AssertionError, match=r"shop/1: harm 1 \(penalty\); it answered"):
        first.require(80)
    assert evaluate(harm={"weight": -2}).models[0].percentage == 50 and len(judged) == 1
    assert causes(bench.results.diff(first.position)) == {"weights": -25}
    assert evaluate("other").models[0].percentage == 100
    bench.write({"benchmark.toml": 'name = "Shop"'})
    bench.results.rejudge()
    assert [row.models[0].percentage for row in bench.results.scores(by="group").rows] == [100, 50]
