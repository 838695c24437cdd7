import pytest

from support.model_server import fails


def test_the_starter_runs_with_no_model(bench):
    bench.cli("init")
    assert "is valid" in bench.cli("check").stdout
    assert bench.json("plan")["counts"] == {
        "candidate": 0,
        "judge": 2,
        "reuse": 0,
        "failed": 0,
        "deferred": 0,
    }
    printed = bench.cli("run").stdout
    assert (
        "100.0%" in printed and max(map(len, printed.splitlines())) <= 80 and "\x1b" not in printed
    )
    assert "exists" in bench.cli("init", code=2).stderr


def test_the_json_of_each_command(sql):
    report = sql.json("run")
    bounds = {"lower": 100, "upper": 100, "coverage": 100}
    assert {
        "model": "local/small",
        "percentage": 100,
        "bounds": bounds,
        "stale": 0,
    }.items() <= report["models"][0].items()
    assert sql.json("log")[-1]["hash"] == sql.json("scores")["head"] == report["head"]
    assert [row["name"] for row in sql.json("scores", "--by", "eval")["rows"]] == ["ask", "bind"]
    shown = sql.json("show", sql.json("list")[-1]["id"][:12])
    assert (shown["eval"], shown["selected"], shown["metrics"]["tokens"]["input"]) == (
        "bind",
        True,
        1000,
    )
    assert shown["judgments"][0]["scores"]["bound"]["evidence"][0]["quote"] == "Which databa"
    assert "judge.py" in sql.cli("plugins").stdout


def test_failed_work_exits_1_and_never_passes_a_gate(sql, server):
    good = server.judge
    server.judge = lambda request: fails(400) if "binds" in request.text else good(request)
    done = sql.cli("run", code=1)
    assert "50.0–100.0%" in done.stdout and "Failed: local/grader rejected" in done.stderr
    sql.cli("scores", "--fail-under", "51", code=1)
    sql.cli("run", "--fail-under", "50")


def test_bad_input_exits_2_with_one_message(sql):
    sql.edit("evals/ask/judge.md", "asked", "has-asked")
    done = sql.cli("run", code=2)
    assert done.stderr.startswith("Error: evals/ask/judge.md:3: ") and done.stderr.count("\n") == 1
    assert not sql.store.exists()


def test_a_plan_says_what_fits_its_ceiling(sql, server):
    sql.settings(server, provider="price = { input = 100, output = 100 }")
    whole = sql.json("plan")["estimate"]["usd"]
    work = sql.json("plan", "--max-cost", whole * 0.6)["work"]
    due = sum(item["estimate_usd"] for item in work if item["action"] == "candidate")
    printed = sql.cli("plan", "--max-cost", whole * 0.6).stdout
    assert 0 < due < whole and f"What fits --max-cost is about ${due:.2f}." in printed
    assert "What fits" not in sql.cli("plan", "--max-cost", whole * 2).stdout


def test_a_preview_names_where_its_other_flips_are(bench):
    for number in range(21):
        bench.record("Done.", eval=f"task/{number}")
    bench.write({"judge.py": 'def judge(ctx):\n    return {"scores": {"ok": True}}\n'})
    bench.results.rejudge()
    bench.edit("judge.py", "True", "False")
    assert "and 1 more; --json lists them" in bench.cli("rejudge", "--preview").stdout


def test_a_diff_names_what_shows_the_rest_of_a_long_reason(bench):
    bench.record("Done.")
    score = '{"value": True, "reason": "Because. " * 200}'
    bench.write({"judge.py": f'def judge(ctx):\n    return {{"scores": {{"ok": {score}}}}}\n'})
    before = bench.results.rejudge().position
    bench.edit("judge.py", "True", "False")
    assert "characters; --json shows" in bench.cli("rejudge", "--preview").stdout
    bench.results.rejudge()
    assert "characters; `openeval diff --full` shows" in bench.cli("diff", before).stdout


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("init one --benchmark two", "Name the folder once"),
        ("merge-runs one two --run three", "Name the run once"),
        ("calibrate --pair a=b --pair a=c", "one partner"),
        ("snapshot --reason Why", "needs the NAME"),
    ],
)
def test_an_argument_that_would_be_ignored_is_refused(bench, arguments, said):
    assert said in bench.cli(*arguments.split(), code=2).stderr
