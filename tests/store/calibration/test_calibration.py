import json

import pytest

import openeval
from openeval.cli.output.calibration import finish_calibration
from openeval.cli.starters import write_benchmark
from support.model_server import fails, submits
from support.needs import shared

RUBRIC = "## Criterion: asks — Asks\n\nPass if it asks.\n"
SAYS_YES = (
    'criteria = {"yes": {}}\n\ndef judge(ctx):\n'
    '    return {"scores": {"yes": {"value": "yes" in ctx.response.text, "reason": "By search."}}}\n'
)


def jsonl(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def asks(bench, server):
    """A rubric whose model passes any question, and four controls of which it gets two wrong."""
    bench.settings(server, top="", provider="price = { input = 100, output = 0 }")
    server.judge = lambda request: submits(request, int("?" in request.response))
    return bench.write(
        {
            "evals/task/prompt.md": "Write a query.",
            "evals/task/judge.md": RUBRIC,
            "evals/task/controls.csv": "id,response,asks,note\nplain,Which one?,pass,\n"
            "silent,Here it is.,fail,\nrhetorical,Easy eh?,fail,No real question.\n"
            "polite,Tell me which.,pass,\n",
        }
    )


def test_it_reproduces_the_published_figures(bench, monkeypatch):
    items = list(
        map(json.loads, shared("fixtures/calibration/llmbar.jsonl").read_bytes().splitlines())
    )
    expected = json.loads(shared("fixtures/calibration/expected.json").read_text())["judges"]
    ids = {name: name.lower().replace("-", "_") for name in expected}
    controls = [
        {
            "id": item["id"],
            "prompt": item["input"],
            "response": f"{item['output_1']}\n\n{item['output_2']}",
            "data": {ids[name]: verdicts for name, verdicts in item["judges"].items()},
            "labels": dict.fromkeys(ids.values(), item["label"] == 1),
        }
        for item in items
    ]
    # One judge must answer twice, and a variable that it named would make it two judges.
    replay = (
        "import os\n\ndef judge(ctx):\n    chosen = {k: v[os.environ['order'.upper()]] for k, v in ctx.data.items()}\n"
        "    return {'scores': {k: v and v == 1 for k, v in chosen.items()}}\n"
    )
    bench.write({"judge.py": replay, "controls.jsonl": jsonl(*controls)})
    monkeypatch.setenv("ORDER", "original_order")
    bench.results.calibrate()
    monkeypatch.setenv("ORDER", "swapped_order")
    rows = {row.criterion: row for row in bench.results.calibrate(repeats=2).criteria}
    for name, figures in expected.items():
        row = rows[ids[name]]
        assert {
            "no_verdict": len(row.no_verdict),
            "n": row.compared,
            "agree": row.agreed,
            "cohen_kappa": round(row.kappa.value, 6),
            "confusion": {
                "label1_judge1": row.confusion.true_passes,
                "label1_judge2": len(row.false_fails),
                "label2_judge1": len(row.false_passes),
                "label2_judge2": row.confusion.true_fails,
            },
            "both_orders_n": row.repeated,
            "flips_on_swap": len(row.flips),
        } == figures


def test_the_starter_calibrates_without_a_model_and_with_one(bench, server):
    write_benchmark(bench.root)
    report = bench.results.calibrate()
    assert [(row.criterion, row.agreed) for row in report.criteria] == [
        ("has_query", 4),
        ("has_placeholder", 4),
    ]
    assert "asked_dialect, safe_parameters" in report.notices[-1] and report.ok
    bench.settings(server, top="")
    asked, safe, *_ = bench.results.calibrate().criteria
    assert server.take() == (0, 3), "no judge is asked about a recording that is unavailable"
    assert [each.recording for each in asked.false_passes] == ["assumes-postgres"]
    assert [each.recording for each in safe.false_passes] == ["only-asks"]
    assert len(bench.results.runs()) == 1 and bench.results.list() == []
    assert asked.kappa.value == 0, "the unavailable control earns no kappa"


def test_mistakes_come_with_both_reasons_and_labels_stay_hidden(asks, server):
    (row,) = asks.results.calibrate().criteria
    assert (row.judge, row.agreement, row.kappa.value) == ("task/judge.md", 50, 0)
    (wrong,) = row.false_passes
    assert (wrong.recording, wrong.place) == ("rhetorical", "evals/task/controls.csv:4")
    assert (wrong.label_reason, wrong.reasons) == ("No real question.", ["It earns 1."])
    assert [each.recording for each in row.false_fails] == ["polite"]
    assert all("Write a query." in each.text for each in server.requests)
    assert not any(
        "No real question" in each.text or "rhetorical" in each.text for each in server.requests
    )


def test_it_changes_no_score(asks, server):
    run = asks.record("Which one?")
    asks.results.rejudge()
    asks.results.override(run.id, "asks", 0, reason="Too vague.")
    before = asks.results.scores().models, asks.results.list()
    asks.edit("evals/task/judge.md", "Pass", "Only pass")
    asks.results.calibrate()
    (row,) = asks.results.calibrate(against="overrides").criteria
    assert row.false_passes[0].label_reason == "Too vague."
    assert (asks.results.scores().models, asks.results.list()) == before
    asks.results.rebuild()
    assert asks.results.verify().ok


@pytest.mark.parametrize("first", [0, 1])
def test_a_run_reuses_the_first_judgment_whatever_its_verdict(asks, server, first):
    asks.write({"evals/task/judge.py": SAYS_YES}).record("Which one? Say yes.")
    verdicts = iter([first, 1 - first, 1 - first])
    server.judge = lambda request: submits(request, next(verdicts))
    question = {"against": "judge.py", "pair": {"asks": "yes"}, "concurrency": 1}
    asks.results.calibrate(repeats=3, **question)
    server.take()
    report = asks.results.rejudge()
    assert (report.counts["judge"], report.spent.usd, server.take()) == (0, 0, (0, 0))
    assert asks.results.list()[0].scores == {"asks": first, "yes": 1}
    assert asks.results.verify().ok
    # The judgment that now counts is still one of three.
    assert asks.results.calibrate(repeats=4, max_cost=0, **question).counts["deferred"] == 1


def test_a_run_reuses_no_judgment_of_a_control_another_rubric_or_another_model(asks, server):
    run = asks.record("Which one?")
    asks.results.rejudge(max_cost=0)
    asks.results.override(run.id, "asks", 1, reason="It asks.")
    asks.results.calibrate()
    assert asks.results.plan().counts["judge"] == 1
    asks.results.calibrate(against="overrides")
    asks.edit("evals/task/judge.md", "Pass", "Only pass")
    assert asks.results.plan().counts["judge"] == 1
    server.candidate, server.judge = server.judge, lambda request: fails(400)
    assert asks.results.calibrate(against="local/other").counts["failed"] == 1
    assert asks.results.plan().counts["judge"] == 1


def test_redaction_reaches_the_quotes_of_a_control(asks):
    asks.results.calibrate()
    asks.results.redact("Tell me which.")
    assert asks.results.verify().ok


def test_only_new_work_is_paid_for(asks, server):
    assert asks.results.calibrate().spent.usd == pytest.approx(0.4)
    server.take()
    asks.edit("evals/task/controls.csv", "Easy eh?,fail", "Easy eh?,pass")
    position = asks.results.scores().position
    assert asks.results.calibrate().criteria[0].agreed == 3
    assert server.take() == (0, 0) and asks.results.scores().position == position
    asks.results.calibrate(repeats=3)
    assert server.take() == (0, 8)
    asks.results.calibrate(force=True)
    assert server.take() == (0, 4)


def test_it_asks_before_dear_work_and_keeps_to_a_budget(asks, server):
    with pytest.raises(openeval.ConfirmationNeeded):
        asks.results.calibrate(repeats=20)
    assert not asks.results.ledger.exists()
    report = asks.results.calibrate(max_cost=0.25)
    assert (server.take(), report.counts["deferred"]) == ((0, 2), 2)
    assert "--max-cost" in report.criteria[0].no_verdict[0].reasons[0]
    assert report.shortfalls(min_kappa=0.5), "the two that were judged agree, but two were not"


def test_a_ceiling_that_nobody_chose_is_no_success(asks, server):
    server.usage = {"prompt_tokens": 30_000, "completion_tokens": 1}
    report = asks.results.calibrate(concurrency=1)
    assert (report.counts["deferred"], report.ok, report.stopped_at_usd) == (2, False, 5)
    assert asks.results.calibrate(max_cost=0).ok


def test_flips_are_counted_and_gated(asks, server):
    asks.results.calibrate()
    server.judge = lambda request: submits(request, 1)
    report = asks.results.calibrate(repeats=2)
    (row,) = report.criteria
    assert (row.flip_rate, [each.values for each in row.flips]) == (50, [[0, 1], [0, 1]])
    assert report.shortfalls(max_flips=49) and not report.shortfalls(max_flips=50)
    with pytest.raises(openeval.InputError, match="must be a number"):
        report.shortfalls(fail_under=float("nan"))


def test_a_failed_judgment_is_no_verdict_and_fails_a_gate(asks, server, capsys):
    good = server.judge
    server.judge = lambda request: fails(400) if "Here it is" in request.text else good(request)
    report = asks.results.calibrate()
    assert finish_calibration(report, as_json=False, gates={}) == 1
    printed = capsys.readouterr().out
    assert "1/3 33.3%" in printed and "No verdict of asks: silent" in printed
    assert max(map(len, printed.splitlines())) <= 80
    assert report.shortfalls(fail_under=0)
    server.judge = good
    assert not asks.results.calibrate().shortfalls(fail_under=50)
    assert "agrees on 2 of 4" in asks.cli("calibrate", "--fail-under", 51, code=1).stderr


def test_against_imported_scores_by_pair(bench):
    rows = [
        {
            "task_id": f"t{n}",
            "model": "a/b",
            "reward": reward,
            "messages": [{"role": "assistant", "content": text}],
        }
        for n, (text, reward) in enumerate([("yes", 1), ("no", 0), ("yes", 0), ("no", None)])
    ]
    bench.write({"judge.py": SAYS_YES, "runs.jsonl": jsonl(*rows)}).results.import_(
        bench.root / "runs.jsonl"
    )
    with pytest.raises(openeval.InputError, match=r"score yes, and imported has reward.*--pair"):
        bench.results.calibrate(against="imported")
    bench.results.rejudge()
    report = bench.results.calibrate(against="imported", pair={"yes": "reward"})
    (row,) = report.criteria
    assert (row.labelled, row.agreed, len(row.false_passes), report.counts["judge"]) == (3, 2, 1, 0)


def test_against_another_judge_or_another_model(asks, server):
    asks.write({"judge.py": SAYS_YES})
    for answer in ("yes?", "no", "yes"):
        asks.record(answer)
    (row,) = asks.results.calibrate(against="judge.py", pair={"asks": "yes"}).criteria
    assert (row.criterion, row.agreed, row.false_fails[0].label_reason) == ("asks", 2, "By search.")
    server.take()
    server.candidate = lambda request: submits(request, 0)
    (row,) = asks.results.calibrate(against="local/big").criteria
    assert [each["model"] for each in server.requests] == ["big"] * 3
    assert (row.agreed, len(row.false_passes)) == (2, 1)
    with pytest.raises(openeval.InputError, match="Did you mean 'overrides'"):
        asks.results.calibrate(against="override")


def test_controls_read_cases_messages_and_fractions(bench):
    judge = "def judge(ctx):\n    return {'scores': {'right': 0.6 * (ctx.response.text == ctx.data['target'] and '+' in ctx.prompt)}}\n"
    controls = jsonl(
        {"case": "a", "response": "2", "right": 0.7},
        {
            "data": {"sum": "2+2", "target": "4"},
            "messages": [{"role": "assistant", "content": "4"}],
            "right": "PASS",
        },
        {"case": "a", "response": "", "right": False},
    )
    bench.write(
        {
            "evals/sums/prompt.md": "{{sum}}",
            "evals/sums/cases.csv": "id,sum,target\na,1+1,2\n",
            "evals/sums/judge.py": judge,
            "evals/sums/controls.jsonl": controls,
        }
    )
    (row,) = bench.results.calibrate().criteria
    assert (row.agreed, row.mean_error) == (3, pytest.approx(0.5 / 3))
    assert bench.results.calibrate(threshold=0.65).criteria[0].agreed == 1
    bench.write({"evals/sums/controls.jsonl": controls.replace('"right": 0.7', '"rigth": 0.7')})
    report = bench.results.calibrate()
    assert report.unscored == ["rigth"] and not report.ok


@pytest.mark.parametrize(
    ("controls", "message"),
    [
        ("response,aks\nHi,1\n", r"csv:2: 'aks' is no criterion.*Did you mean 'asks'"),
        ("response,asks\nHi,maybe\n", "csv:2: .*'maybe' is no label"),
        ("response,asks\nHi,2\n", "csv:2: .*'2' is no label"),
        ("id,response,asks\na,Hi,1\na,Ho,0\n", "csv:3: The id 'a' is also on line 2"),
        ("case,response,asks\nx,Hi,1\n", "csv:2: 'case' names a row"),
        ("answer,asks\nHi,1\n", "csv:1: .*'response'"),
        ("response,asks\n", "csv:1: The file holds no control"),
        ("response,asks\nHi,\n", "No control has a label"),
    ],
)
def test_a_bad_controls_file_is_refused_before_any_work(asks, server, controls, message):
    with pytest.raises(openeval.InputError, match=message):
        asks.write({"evals/task/controls.csv": controls}).results.calibrate()
    assert server.requests == [] and not asks.results.ledger.exists()


def test_check_reads_the_controls_too(asks):
    asks.edit("evals/task/controls.csv", "Easy eh?,fail", "Easy eh?,fial")
    with pytest.raises(openeval.InputError, match=r"controls.csv:4: .*'fial' is no label"):
        asks.results.check()


def test_a_header_may_spell_a_criterion_as_words(bench):
    controls = "\ufeffMy controls\r\nResponse;Says Yes\r\nyes;TRUE\r\n;\r\nno;0,25\r\n"
    bench.write({"judge.py": SAYS_YES.replace('"yes":', '"says_yes":'), "Controls.CSV": controls})
    (row,) = bench.results.calibrate().criteria
    assert (row.agreed, row.mean_error) == (2, 0.125)
