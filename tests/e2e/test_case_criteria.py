"""Cases that bring their own criteria, from the files to the scores."""

import csv
import io
import json
import random

import pytest

from openeval import InputError
from support.bench import Bench
from support.model_server import calls, fails
from support.needs import shared
from support.viewing import viewing

MODEL = "local/small"
BY_MET = "def judge(ctx):\n    return {c.id: c['met'] for c in ctx.criteria}\n"


def write_cases(bench, cases):
    rows = ({"id": case, "q": f"Ask {case}.", "rubrics": items} for case, items in cases.items())
    bench.write({"evals/qa/cases.jsonl": "\n".join(map(json.dumps, rows))})


def make(bench, server, cases, judge_py=None):
    """The judge model finds a criterion met if its text says YES."""
    bench.settings(server, top=f'models = ["{MODEL}"]\nrepetitions = 1')
    bench.write(
        {"evals/qa/prompt.md": "{{q}}", "evals/qa/eval.toml": '[cases]\ncriteria = "rubrics"\n'}
    )
    if judge_py:
        bench.edit("benchmark.toml", '"local/grader"', "false")
        bench.write({"evals/qa/judge.py": judge_py})
    write_cases(bench, cases)
    server.judge = lambda request: scoring(request, lambda id: int("YES" in heading(request, id)))
    return bench.results


def heading(request, criterion):
    return request.text.partition(f"## Criterion: {criterion} — ")[2].partition("\n")[0]


def scoring(request, value_of):
    cited = {"reason": "So it reads.", "evidence": [{"kind": "response"}]}
    scores = {each: {"value": value_of(each), **cited} for each in request.criteria}
    return calls("submit_judgment", {"scores": scores})


def item(text, points=1, **more):
    return {"criterion": text, "points": points, "met": "YES" in text, **more}


def rows(results, by, **options):
    return {row.name: row.models[0].percentage for row in results.scores(by=by, **options).rows}


def lines(name):
    return [
        json.loads(line)
        for line in shared(f"fixtures/weighted-rubrics/{name}").read_text().splitlines()
    ]


def leaves(node):
    return [leaf for each in node.get("children", ()) for leaf in leaves(each)] or [node]


@pytest.mark.parametrize("judge_py", [None, BY_MET.replace("met", "score")], ids=["model", "code"])
def test_trees_give_their_published_scores(bench, server, judge_py):
    trees = {row["paper"]: row["rubric"] for row in lines("paperbench.jsonl")}
    graded = {leaf["id"]: leaf["score"] for tree in trees.values() for leaf in leaves(tree)}
    make(bench, server, trees, judge_py)
    server.judge = lambda request: scoring(request, graded.get)
    bench.cli("run", "--yes")
    expected = json.loads(shared("fixtures/weighted-rubrics/expected.json").read_text())[
        "paperbench"
    ]
    assert rows(bench.results, "eval") == pytest.approx(
        {f"qa/{paper}": 100 * each["published_score"] for paper, each in expected.items()}
    )
    for request in (each for each in server.requests if each["model"] == "grader"):
        assert any(tree["requirement"] in request.text for tree in trees.values())
        assert "Code Development" not in request.text and '"score"' not in request.text
    assert server.take() == (3, 0 if judge_py else 4 + 6 + 9)


@pytest.mark.parametrize("judge_py", [None, BY_MET], ids=["model", "code"])
def test_signed_cases_give_their_published_scores(bench, server, judge_py):
    cases = {
        row["id"]: [
            item(f"{'YES' if met else 'no'} {n}", points, id=n)
            for n, (points, met) in enumerate(zip(row["points"], row["met"], strict=True))
        ]
        for row in lines("signed-points.jsonl")
    }
    results = make(bench, server, cases, judge_py)
    results.run(yes=True)
    scores = {"upstream-test": 50, "perfect": 100, "negative": -140, "penalty-only": None}
    assert rows(results, "eval") == pytest.approx({f"qa/{k}": v for k, v in scores.items()})
    assert bench.percentages() == {MODEL: pytest.approx(3.3333333)}


def test_a_criterion_that_nobody_scored_is_unresolved(bench, server):
    items = [item("a", points, id=n) for n, points in enumerate([7, 5, 10, -6])]
    judge = "def judge(ctx):\n    return {'scores': {0: True, 1: False}}\n"
    results = make(bench, server, {"one": items}, judge)
    results.run(yes=True)
    bounds = results.scores().models[0].bounds
    assert (bounds.lower, bounds.upper) == pytest.approx((100 / 22, 1700 / 22))


def test_a_branch_that_weighs_nothing_inside_scores_0(bench, server):
    branch = {"requirement": "Empty", "weight": 3, "children": [item("YES a", 0)]}
    results = make(bench, server, {"one": {"children": [branch, item("YES b")]}})
    results.run(yes=True)
    assert bench.percentages() == {MODEL: 25}
    branch["children"][0]["points"] = 1
    write_cases(bench, {"one": {"children": [branch, item("YES b")]}})
    before = results.scores().position
    results.run(yes=True)
    assert bench.percentages() == {MODEL: 100}
    assert list(results.diff(before).models[0].parts) == ["weights"]
    assert server.take() == (1, 1)


ASKS_THE_MODEL = """\
uses_model = True
criteria = {"brief": {"weight": 0}}

async def check(context):
    return await context.model(context.data["q"])

async def judge(ctx):
    return {"scores": {"brief": bool(await check(ctx))}}
"""


def test_only_an_edited_text_is_judged_again(bench, server):
    cases = {"one": [item("YES a"), item("b")], "two": [item("YES c"), item("YES c"), "d"]}
    results = make(bench, server, cases)
    bench.write({"judge.py": ASKS_THE_MODEL})
    grade = server.judge
    server.judge = lambda request: grade(request) if request.tools else server.candidate(request)
    results.run(yes=True)
    assert all("YES" not in each.text for each in server.requests if each["model"] == "small")
    assert server.take() == (2, 4)
    first = results.scores()
    assert rows(results, "eval") == pytest.approx({"qa/one": 50, "qa/two": 200 / 3})

    cases["one"] = [item("b", tags=["axis:style"]), item("YES a", 3)]
    write_cases(bench, cases)
    results.run(yes=True)
    assert server.take() == (0, 0)
    assert rows(results, "category") == {"axis:style": 0}
    [change] = results.diff(first.position).models
    assert {cause: part.lower for cause, part in change.parts.items()} == {
        "weights": pytest.approx(12.5)
    }
    assert results.scores(as_of=first.position).models == first.models

    cases["two"][2] = "YES d"
    write_cases(bench, cases)
    before = results.scores().position
    results.run(yes=True)
    assert server.take() == (0, 1)
    assert list(results.diff(before).models[0].parts) == ["judge_edited"]

    results.revert(first.position)
    results.run(yes=True)
    assert results.scores().models == first.models
    results.checkout()
    results.run(yes=True)
    assert (results.scores().models, server.take()) == (first.models, (0, 0))
    assert results.verify().ok


def test_a_judge_that_read_the_weights_runs_again(bench, server):
    judge = "def judge(ctx):\n    return {c.id: c.weight > 1 for c in ctx.criteria}\n"
    results = make(bench, server, {"one": [item("a")]}, judge)
    results.run(yes=True)
    write_cases(bench, {"one": [item("a", 2)]})
    results.run(yes=True)
    assert bench.percentages() == {MODEL: 100}


def test_a_failed_part_is_unresolved_and_alone_is_bought_again(bench, server):
    results = make(bench, server, {"one": [f"YES {n:02}" for n in range(50)], "two": ["YES"]})
    bench.write({"evals/qa/judge.md": "Be fair.\n\n## Criterion: kind — YES, kind\nWeight: 0\n"})
    assert results.plan().estimate.calls == 2 + 4
    grade = server.judge
    server.judge = lambda request: fails(400) if "YES 45" in request.text else grade(request)
    results.run(yes=True)
    asked = [each for each in server.requests if each["model"] == "grader"]
    assert all("Be fair." in each.text for each in asked)
    assert sum("kind" in each.criteria for each in asked) == 2
    bounds = results.scores().models[0].bounds
    assert (bounds.lower, bounds.upper) == pytest.approx((90, 100))
    server.take()
    server.judge = grade
    results.run(yes=True)
    assert (server.take(), bench.percentages()) == ((0, 1), {MODEL: 100})


def test_one_id_in_two_cases_is_two_criteria(bench, server):
    results = make(bench, server, {"one": [item("YES a", id=1)], "two": [item("b", id=1)]})
    results.run(yes=True)
    assert rows(results, "criterion") == {"qa/one:1": 100, "qa/two:1": 0}
    [model] = results.why(MODEL, "qa/two", "1").models
    [trace] = model.evals[0].criteria
    assert trace.name == "b"
    results.override(trace.scores[0].eval_run, "1", 1, reason="It does.")
    assert bench.percentages() == {MODEL: 100}
    controls = [
        {"case": case, "response": "Hm.", "labels": {"1": "pass"}} for case in ("one", "two")
    ]
    bench.write({"evals/qa/controls.jsonl": "\n".join(map(json.dumps, controls))})
    agreed = {row.criterion: row.agreed for row in results.calibrate(yes=True).criteria}
    assert agreed == {"qa/one:1": 1, "qa/two:1": 0}


def test_many_criteria_do_not_flood_the_terminal(bench, server):
    items = [*(item(f"YES {n}") for n in range(298)), item("missed")]
    results = make(bench, server, {"one": items, "two": [item("YES")]}, BY_MET)
    results.run(yes=True)
    assert len(bench.cli("scores", "--by", "criterion").stdout.splitlines()) < 80
    assert len(results.scores(by="criterion").rows) == 300
    traced = bench.cli("why").stdout
    assert "(missed): 0" in traced and "and 274 criteria" in traced


def test_recorded_runs_of_a_table_are_graded_by_instructions_and_redacted(bench, server):
    results = make(bench, server, {})
    bench.settings(server, top="")
    for name in ("prompt.md", "cases.jsonl"):
        (bench.root / "evals/qa" / name).unlink()
    table = io.StringIO()
    items = [item("YES names Mr Quill", 3), item("b")]
    csv.writer(table).writerows([["id", "rubrics"], ["one", json.dumps(items)]])
    bench.write({"evals/qa/cases.csv": table.getvalue(), "evals/qa/judge.md": "Be fair."})
    bench.record("Hello.", eval="qa/one")
    results.run(yes=True)
    assert "Be fair." in server.requests[0].text
    results.redact("Mr Quill", reason="A name.")
    assert bench.percentages() == {"my/agent": 75}
    assert "Quill" not in repr(results.why())
    assert results.verify().ok


def test_a_function_is_not_given_the_criteria(bench, server):
    results = make(bench, server, {"one": [item("YES a")]}, BY_MET)
    bench.edit("benchmark.toml", MODEL, "function/mine")
    bench.edit("benchmark.toml", "[judge]", '[functions.mine]\ntarget = "mine:answer"\n[judge]')
    bench.write({"mine.py": "def answer(prompt, data):\n    return ' '.join(data)\n"})
    results.run(yes=True)
    run = results.why().models[0].evals[0].criteria[0].scores[0].eval_run
    assert results.show(run).response.text == "id q"
    write_cases(bench, {"one": [item("YES a", 2)]})
    assert results.plan().counts["candidate"] == 0


def test_faults_name_their_place(bench, server):
    results = make(bench, server, {"one": ["a"], "two": ["a", {"points": 1}]})
    with pytest.raises(InputError, match=r"cases.jsonl:2.*'two'.*rubrics\[1\]"):
        results.check()
    write_cases(bench, {"one": [item("a", id="kind")]})
    bench.write({"evals/qa/judge.md": "## Criterion: kind — Kind"})
    with pytest.raises(InputError, match=r"'one'.*'kind'"):
        results.check()
    bench.write({"evals/qa/judge.md": "Be fair.", "evals/qa/eval.toml": ""})
    with pytest.raises(InputError, match="declares no criterion"):
        results.check()


def test_the_estimate_grows_with_the_list(bench, server):
    def estimate(criteria):
        write_cases(bench, {"one": [f"Step {n}" for n in range(criteria)]})
        return bench.results.plan().estimate

    make(bench, server, {})
    price = "price = { input = 1, output = 5 }"
    bench.settings(server, top=f'models = ["{MODEL}"]\nrepetitions = 1', provider=price)
    one, full, split = map(estimate, (1, 20, 21))
    assert (one.calls, full.calls, split.calls) == (2, 2, 3)
    assert 2 * one.usd < full.usd < split.usd


def test_tags_limit_the_work_of_code(bench, server):
    results = make(bench, server, {"one": [item("YES", tags="x")], "two": [item("YES")]}, BY_MET)
    results.run(yes=True, only_category=["x"])
    assert rows(results, "eval") == {"qa/one": 100, "qa/two": None}


def test_code_s_scores_stop_counting_once_the_judge_model_grades(bench, server):
    results = make(bench, server, {"one": [item("YES a")]}, BY_MET)
    assert results.run(yes=True).ok
    bench.edit("benchmark.toml", "false", '"local/grader"')
    assert "set [judge] model = false" in bench.cli("run", code=1).stderr


def test_the_viewer_shows_a_case_s_criteria(bench, server):
    items = [item("YES <b>first</b>", id="a/1", tags=["axis:x"]), item("second", -1)]
    results = make(bench, server, {"one": items})
    bench.write({"judge.py": "def judge(ctx):\n    return {'scores': {'zealous': 1}}\n"})
    results.run(yes=True)
    with viewing(results) as viewer:
        page = viewer.get("/eval", id="qa/one")
        run = viewer.get(next(link for link in page.links if link.startswith("/run?")))
    text = page.text
    assert "second (penalty avoided)" in text and text.count("YES <b>first</b>") == 1
    assert "YES <b>first</b>" in run.text and "<b>first" not in page.html + run.html


def random_rubric(chance):
    def leaf(weights):
        text = chance.choice(["YES a", "YES b", "c", "d"])
        return item(text, chance.choice(weights), tags=chance.sample("xy", 1))

    if chance.random() < 0.5:
        return [leaf([3, 1, 0, -2]) for _ in range(chance.choice([1, 2, 2, 22]))]
    branch = {"requirement": "Aim", "children": [leaf([0, 2]), leaf([0, 1])]}
    return {"children": [branch, leaf([0, 1, 3])]}


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 12))]
)
def test_the_score_follows_the_cases_and_diffs_add_up(bench, server, tmp_path, seed):
    chance, cases, cards = random.Random(seed), {"one": ["YES"]}, []
    judge_py = BY_MET.replace("c['met']", "'YES' in c.criterion") if seed % 3 == 2 else None
    results = make(bench, server, cases, judge_py)
    for step in range(5):
        cases[chance.choice(["two", "three"])] = random_rubric(chance)
        cases["two"] = json.loads(json.dumps(cases.get("two", ["c"])).replace(": 1,", ": 2,", 1))
        # An edit ends any revert.
        write_cases(bench, cases | {f"new{step}": ["c"]})
        assert results.run(yes=True).ok
        cards.append(results.scores(by="criterion"))
        with Bench(tmp_path / f"fresh{step}") as fresh:
            make(fresh, server, cases | {f"new{step}": ["c"]}, judge_py).run(yes=True)
            assert rows(fresh.results, "criterion") == rows(results, "criterion")
            assert fresh.percentages() == pytest.approx(bench.percentages())
        earlier = chance.choice(cards)
        assert results.scores(by="criterion", as_of=earlier.position).rows == earlier.rows
        [change] = results.diff(earlier.position).models
        assert sum(p.lower for p in change.parts.values()) == pytest.approx(change.change.lower)
        assert change.after.bounds == cards[-1].models[0].bounds
        if chance.random() < 0.4 and earlier is not cards[-1]:
            results.revert(earlier.position)
            results.run(yes=True)
            assert results.scores().models == earlier.models
