import pytest

FAULTS = """\
import os, sys

criteria = {"fine": {}}

def judge(ctx):
    text = ctx.response.text
    print("judging", text)
    if text == "crash":
        os._exit(3)
    if text == "exit":
        sys.exit(0)
    while text == "loop":
        pass
    if text == "raise":
        1 / 0
    if text == "stdin":
        os.write(1, sys.stdin.read().encode() + b"raw")
    return {"scores": {"fine": 1.5 if text == "range" else True}}
"""


def judged(bench, answer="x", **more):
    run = bench.record(answer, **more)
    bench.results.rejudge()
    return bench.results.show(run.id).judgments[-1]


def test_a_fault_affects_one_judgment_only(bench):
    bench.write({"judge.py": FAULTS, "benchmark.toml": "[judge]\ntimeout_s = 2"})
    answers = ["ok", "crash", "ok2", "loop", "exit", "raise", "stdin", "range", "ok3"]
    runs = {answer: bench.record(answer) for answer in answers}
    report = bench.results.rejudge()
    found = {answer: bench.results.show(run.id).judgments[0] for answer, run in runs.items()}
    assert [a for a in answers if found[a].state == "completed"] == ["ok", "ok2", "stdin", "ok3"]
    assert all(each.log.startswith(f"judging {answer}\n") for answer, each in found.items())
    assert (found["ok3"].log, found["ok3"].source_text) == ("judging ok3\n", FAULTS)
    assert found["loop"].state == "timed_out"
    assert "exited with code 3" in found["crash"].error
    assert found["raise"].error == "judge.py:15: ZeroDivisionError: division by zero"
    assert found["range"].error.startswith("judge.py:18: The score of 'fine' is 1.5")
    assert (report.counts["failed"], str(report.models[0])) == (5, "44.4–100.0%")


def test_each_judge_has_its_own_imports_and_files(bench):
    code = "import helper\n\nasync def judge(ctx):\n    return {'scores': {'a': helper.value()}}\n"
    helper = "def value():\n    return float(open('value.txt').read())\n"
    for name, value in (("one", "1"), ("half", "0.5")):
        files = {"judge.py": code, "helper.py": f"{helper}# {name}", "value.txt": value}
        bench.write({f"evals/{name}/{file}": text for file, text in files.items()})
        bench.record("x", eval=name)
    assert bench.results.rejudge().models[0].percentage == 75
    bench.write({"evals/half/value.txt": "0"})
    assert [item.eval for item in bench.results.plan().work] == ["half"]
    bench.edit("evals/one/helper.py", "return ", "return 0 * ")
    assert bench.results.rejudge().models[0].percentage == 0


def test_the_context(bench):
    code = """def judge(ctx):
    (call,) = ctx.recording.tools()
    return {"seen": [ctx.prompt, ctx.response.text, ctx.run.model, ctx.data.get("target"),
        ctx.metrics.tools.error_rate, call.name, call.status, call.input, call.content,
        [message.role for message in ctx.recording.messages()]]}"""
    call = {"id": "c", "function": {"name": "sql", "arguments": '{"q": 1}'}}
    messages = [
        {"role": "user", "content": "Go"},
        {"role": "assistant", "content": "<think>hm</think>Done", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "rows"},
    ]
    run = bench.write({"judge.py": code}).results.record(
        eval="e", model="m/x", messages=messages, data={"Target": 4}
    )
    report = bench.results.rejudge()
    assert bench.results.show(run.id).judgments[0].output["seen"] == [
        *("Go", "Done", "m/x", 4, 0, "sql", "succeeded", {"q": 1}, "rows"),
        ["user", "reasoning", "assistant"],
    ]
    assert (report.ok, str(report.models[0])) == (True, "0.0–100.0%")


@pytest.mark.parametrize(
    "result",
    [
        "{'scores': {'a': 'yes'}}",
        "{'x': float('nan')}",
        "{'x': {1}}",
        "{'scores': {'A': 1}}",
        "False",
        "0.5",
    ],
)
def test_a_bad_result_is_a_failure_and_no_score(bench, result):
    judgment = judged(bench.write({"judge.py": f"def judge(ctx):\n    return {result}"}))
    assert (judgment.state, judgment.scores, judgment.selected) == ("failed", {}, False)


def test_code_may_not_score_another_judges_criterion(sql):
    sql.write({"evals/ask/judge.py": "def judge(ctx):\n    return {'scores': {'asked': 0}}"})
    failed = [item for item in sql.results.run().work if item.action == "failed"]
    assert [(item.judge, "judge.md" in item.reason) for item in failed] == [("judge.py", True)] * 2


def test_code_can_use_the_judge_model(bench, server):
    bench.settings(server, "", provider="price = { input = 1, output = 0 }")
    code = """uses_model = True

async def judge(ctx):
    return await ctx.grade("## Criterion: kind — Is kind\\nPass.")"""
    judgment = judged(bench.write({"judge.py": code}), "Hello there")
    assert (judgment.scores["kind"].evidence[0].span, judgment.cost_usd) == ([0, 11], 0.001)
