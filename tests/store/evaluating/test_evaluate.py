"""`evaluate`, as scripts, notebooks and tests call it."""

import asyncio
import functools
import re
import sqlite3

import pytest

from openeval import InputError
from support.billing import PRICE
from support.model_server import ModelServer, says

CASES = [{"question": f"{n} + {n}", "target": str(2 * n)} for n in range(1, 5)]
ASKED = {"prompt": "{{question}}", "model": "my/agent"}


def add(prompt):
    return str(sum(map(int, prompt.split("+"))))


def correct(ctx):
    return ctx.response.text == ctx.data["target"]


@pytest.fixture
def evaluate(bench):
    return functools.partial(bench.results.evaluate, judges=[correct], **ASKED)


def test_a_function_is_scored_with_no_files(bench, evaluate, each_database):
    report = evaluate(lambda prompt: "4", CASES)
    assert [(m.model, m.percentage, m.evals) for m in report.models] == [("my/agent", 25, 4)]
    assert bench.json("scores")["models"][0]["percentage"] == 25
    bench.cli("scores", "--fail-under", 25)
    assert bench.results.verify().problems == []
    report.require(25)
    with pytest.raises(
        AssertionError, match=r"(?s)25.0%, and needs 90%.*correct 0; it answered '4'"
    ):
        report.require(90)


def test_it_replaces_all_that_model_had_and_nothing_else(bench, evaluate):
    evaluate(add, CASES, model="other/agent")
    evaluate(add, CASES, name="kept")
    evaluate(lambda prompt: "?", CASES, repetitions=2)
    bench.results.snapshot("before")
    report = evaluate(add, CASES[:0:-1])
    assert [(m.model, m.percentage, m.evals) for m in report.models] == [("my/agent", 100, 3)]
    assert {m.model: m.evals for m in bench.results.scores().models} == {
        "my/agent": 3 + 4,
        "other/agent": 4,
    }
    assert {flip.cause for flip in bench.results.diff("before").flips} == {"new_recording"}


def test_a_version_saves_calls_and_never_hides_an_edit(bench, evaluate):
    asked, judged = [], []

    def answer(prompt):
        asked.append(prompt)
        return add(prompt)

    def passes(ctx):
        judged.append(ctx)
        return int(ctx.response.text) > least

    least = 0
    for _ in range(2):
        assert evaluate(answer, CASES, judges=[passes], version="1").models[0].percentage == 100
    assert (len(asked), len(judged)) == (4, 4)
    least = 4
    assert evaluate(answer, CASES, judges=[passes], version="1").models[0].percentage == 50
    evaluate(answer, [*CASES, {"question": "0 + 0"}], judges=[passes], version="1")
    assert (len(asked), len(judged)) == (5, 9)
    evaluate(answer, CASES, version="2")
    evaluate(answer, CASES)
    assert len(asked) == 13


def test_an_interruption_keeps_the_old_score_whole_and_what_was_answered(bench, evaluate):
    evaluate(add, CASES)
    asked = []

    def stopped(prompt):
        asked.append(prompt)
        if len(asked) == 3:
            raise KeyboardInterrupt
        return "no"

    with pytest.raises(KeyboardInterrupt):
        evaluate(stopped, CASES, version="1")
    assert bench.percentages() == {"my/agent": 100}
    assert (evaluate(stopped, CASES, version="1").models[0].percentage, len(asked)) == (0, 5)


class RateLimitError(Exception):
    pass


@pytest.mark.parametrize(
    ("outcome", "state", "percentage"),
    [
        (ValueError("A bug."), "crashed", 75),
        (ConnectionError("Reset."), "failed", None),
        (RateLimitError(), "failed", None),
        (None, "failed", None),
        ({"choices": [], "usage": {}}, "failed", None),
    ],
)
def test_only_the_functions_own_failure_is_scored(bench, evaluate, outcome, state, percentage):
    def answer(prompt):
        if prompt != "1 + 1":
            return add(prompt)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    report = evaluate(answer, CASES)
    run = bench.results.show(report.shortfalls[0].eval_run)
    assert (run.state, report.models[0].percentage, run.cost_usd) == (state, percentage, None)
    assert run.error.startswith("The function") and report.models[0].bounds.lower == 75


def test_a_judge_that_fails_leaves_all_its_criteria_unresolved(evaluate):
    def both(ctx):
        return {"scores": {"a": 1, "b": 1 / (ctx.response.text != "2")}}

    report = evaluate(add, CASES, judges=[both, correct])
    (short,) = report.shortfalls
    assert short.scores == {"a": None, "b": None} and "ZeroDivisionError" in short.reason
    assert report.models[0].percentage is None


def test_the_row_reaches_only_a_function_that_asks_and_stays_as_it_was(evaluate):
    def cheat(prompt, data):
        data["target"] = "mine"
        return "mine"

    assert evaluate(cheat, CASES).models[0].percentage == 0
    assert evaluate(lambda prompt, pad="": add(prompt) + pad, CASES).models[0].percentage == 100
    assert evaluate(lambda prompt, *, data: data["TARGET"], CASES).models[0].percentage == 100


def test_an_earlier_answer_of_a_conversation_is_not_the_functions(evaluate):
    said = [{"role": "user", "content": "2?"}, says("2"), {"role": "user", "content": "Sure?"}]
    cases = [{"messages": said, "target": "2"}]
    assert evaluate(lambda messages: 1 / 0, cases, prompt=None).models[0].percentage == 0
    repeated = evaluate(lambda messages: messages[1]["content"], cases, prompt=None)
    assert repeated.models[0].percentage == 100


def test_a_plugin_judge_is_named_by_a_table(evaluate):
    judges = {"sum": {"use": "match", "mode": "number"}, "same": {"use": "match"}}
    report = evaluate(lambda prompt: f"It is {add(prompt)}.", CASES, judges=judges)
    assert {row.name: row.models[0].percentage for row in report.rows} == {"sum": 100, "same": 0}


def test_a_plugin_s_own_model_is_refused_and_not_ignored(evaluate, monkeypatch):
    monkeypatch.setattr(
        "openeval.plugins.judges.match.judge.MatchJudge.uses_model", True, raising=False
    )
    with pytest.raises(InputError, match="Give it as `judge_model`"):
        evaluate(add, CASES, judges={"same": {"use": "match", "model": "a/b"}})


def test_a_providers_whole_reply_is_read(evaluate):
    report = evaluate(lambda prompt: {"choices": [{"message": says(add(prompt))}]}, CASES)
    assert report.models[0].percentage == 100


def test_a_crash_that_earns_credit_passes_no_requirement(evaluate):
    report = evaluate(
        lambda prompt: 1 / 0, CASES, judges=[lambda ctx: "@" not in ctx.response.text]
    )
    with pytest.raises(AssertionError, match="raised an exception in 4"):
        report.require(50)
    assert report.selections["my/agent"].states == {"crashed": 4}


def test_another_models_criterion_is_named_as_the_cause(evaluate):
    evaluate(add, CASES, model="other/agent", judges={"other": correct})
    with pytest.raises(AssertionError, match="Nothing has scored 'other'"):
        evaluate(add, CASES).require(90)


def test_a_version_notices_another_setting_of_a_judge_object(evaluate):
    class Above:
        def __init__(self, least):
            self.least = least

        def __call__(self, ctx):
            return int(ctx.response.text) > self.least

    reports = [evaluate(add, CASES, judges=[Above(least)], version="1") for least in (0, 4)]
    assert [report.models[0].percentage for report in reports] == [100, 50]


@pytest.mark.parametrize(
    "source",
    [
        "def judge(ctx): return ctx.response.text in {'2', 'X'}",
        "def judge(ctx, *, also='X'): return ctx.response.text in ('2', also)",
        "ALSO = 'X'\ndef judge(ctx): return any(t in ('2', ALSO) for t in [ctx.response.text])",
        "RIGHT = re.compile('2|X')\ndef judge(ctx): return bool(RIGHT.match(ctx.response.text))",
        "@functools.cache\ndef is_right(text): return text in ('2', 'X')\n"
        "def judge(ctx): return is_right(ctx.response.text)",
    ],
)
def test_a_version_notices_an_edit_anywhere_in_a_judge(evaluate, source):
    def percentage(also):
        exec(source.replace("X", also), names := {"re": re, "functools": functools})
        return evaluate(add, CASES, judges=[names["judge"]], version="1").models[0].percentage

    assert (percentage("0"), percentage("4")) == (25, 50)


def test_a_version_notices_another_server_of_the_judge_model(bench, evaluate, server):
    async def liked(ctx):
        return await ctx.model(ctx.response.text) == "yes"

    with ModelServer() as other:
        server.judge, other.judge = (lambda _: says("yes")), (lambda _: says("no"))
        for where, percentage in ((server, 100), (other, 0)):
            bench.settings(where, "")
            report = evaluate(add, CASES, judges=[liked], version="1")
            assert report.models[0].percentage == percentage


def test_an_empty_version_is_none(evaluate):
    evaluate(add, CASES, version="")
    assert evaluate(lambda prompt: "?", CASES, version="").models[0].percentage == 0


def test_async_functions_overlap_also_inside_a_running_loop(evaluate):
    arrived = []

    async def answer(prompt):
        arrived.append(prompt)
        while len(arrived) < len(CASES):
            await asyncio.sleep(0.001)
        return [{"role": "assistant", "content": add(prompt)}]

    async def notebook():
        return evaluate(answer, CASES)

    assert asyncio.run(notebook()).models[0].percentage == 100


def test_a_plain_function_runs_in_the_callers_thread_outside_any_loop(evaluate):
    db = sqlite3.connect(":memory:")

    def answer(prompt):
        return asyncio.run(asyncio.sleep(0, db.execute(f"SELECT {prompt}").fetchone()[0]))

    assert evaluate(answer, CASES).models[0].percentage == 100
    db.close()


def test_cases_come_from_a_file_or_a_frame_with_the_same_ids(bench, evaluate):
    import pandas

    frame = pandas.DataFrame(CASES)
    frame.to_csv(bench.root / "sums.csv", index=False)
    reports = [evaluate(str, cases) for cases in (CASES, frame, bench.root / "sums.csv")]
    assert len({tuple(report.failing) for report in reports}) == 1


def test_a_judge_model_is_metered_up_to_the_ceiling(bench, evaluate, server):
    bench.settings(server, "", provider=PRICE)
    server.judge = lambda request: says("yes")

    async def liked(ctx):
        return await ctx.model(ctx.response.text) == "yes"

    report = evaluate(add, CASES, judges=[liked], max_cost=0.5, concurrency=1)
    assert (report.spent.usd, report.models[0].bounds.lower, server.take()) == (0.5, 50, (0, 2))
    assert report.models[0].percentage is None and "--max-cost" in report.shortfalls[0].reason


ASKS_THE_MODEL = """uses_model = True

async def judge(ctx):
    return {"scores": {"fine": await ctx.model("Fine?") == await ctx.model("Sure?")}}
"""


def test_passed_judges_and_the_folders_share_the_default_ceiling(bench, evaluate, server):
    bench.settings(server, "concurrency = 1", provider=PRICE)
    bench.write({"judge.py": ASKS_THE_MODEL})
    server.judge = lambda request: says("yes")

    async def liked(ctx):
        return await ctx.model(ctx.response.text) == "yes"

    cases = [{"question": f"{n}+1"} for n in range(7)]
    assert evaluate(str, cases, judges=[liked], concurrency=1).spent.usd == 5


def test_the_folders_judges_grade_now_and_later_beside_the_functions(bench, evaluate):
    bench.write(
        {"judge.py": "def judge(ctx): return {'scores': {'two': ctx.data['target'] == '2'}}"}
    )
    assert evaluate(add, CASES).models[0].percentage == 62.5
    bench.edit("judge.py", "==", "!=")
    assert bench.results.rejudge().models[0].percentage == 87.5


def test_a_notebook_gets_tables_in_which_text_stays_text(bench, evaluate):
    before = evaluate(add, CASES, model="my/<i>").position
    page = evaluate(lambda prompt: "<b>", CASES, model="my/<i>")._repr_html_()
    assert page.count("<table") == 2 and "&lt;b&gt;" in page and "<i>" not in page
    page = bench.results.diff(before)._repr_html_()
    assert page.count("<table") == 2 and "-100.0" in page and "<i>" not in page


@pytest.mark.parametrize(
    ("function", "cases", "options", "said"),
    [
        (add, [], {}, "no cases"),
        (add, [*CASES, {"q": 1}], {}, "question"),
        (add, [{"question": object()}], {}, "Case 1 must hold only plain JSON"),
        (add, [{"id": 1, "question": "a"}] * 2, {}, "'1'"),
        (add, [{"a": 1}], {"prompt": None}, 'prompt="{{a}}"'),
        (add, CASES, {"judges": []}, "Nothing would judge"),
        (add, CASES, {"judges": [correct, correct]}, "Two judges"),
        (add, CASES, {"judges": {"a": {"use": "match", "mode": "numer"}}}, "'number'"),
        (add, CASES, {"prompt": "Add {question}"}, "Write {{question}}"),
        (add, CASES, {"judges": [], "judge_model": "local/other"}, "`judge_model`"),
        (add, CASES, {"concurrency": 0}, "whole numbers"),
        (lambda: 1, CASES, {}, r"must take \(prompt\)"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(
    bench, evaluate, function, cases, options, said
):
    with pytest.raises(InputError, match=said):
        evaluate(function, cases, **options)
    assert bench.results.log() == []


def test_record_takes_what_a_run_measured_and_how_it_ended(bench):
    from openeval import AgentFailed
    from openeval.core.recording.metrics import Usage

    assert bench.record("Hi.", tokens=Usage(9, 2, cost_usd=0.25, model="theirs")).cost_usd == 0.25
    measured = {"tokens": {"input": 9, "output": 2}, "cost_usd": 0.5, "elapsed_ms": 40}
    run = bench.results.show(bench.record("Hi.", started_at="2026-01-01", **measured).id)
    assert (run.cost_usd, run.elapsed_ms, run.metrics["tokens"]["input"]) == (0.5, 40, 9)
    assert run.started_at == 1_767_225_600 * 10**6
    assert not bench.record("Half", error=TimeoutError()).has_evidence
    assert bench.record("Half", error=AgentFailed("Gave up.")).state == "crashed"
    with pytest.raises(InputError, match="no 'inputs'"):
        bench.record("Hi.", tokens={"inputs": 1})
