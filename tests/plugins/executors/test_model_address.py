"""`ctx.model_url`, as a library with its own client uses it."""

import pytest

from openeval import InputError
from support.model_server import calls, fails, says
from support.provider_replies import anthropic, text

LIBRARY = """
import json, urllib.request
uses_model = True

def post(url, **body):
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": "Good?"}]} | body
    try:
        return urllib.request.urlopen(url + "/chat/completions", json.dumps(body).encode()).read()
    except OSError:
        return b""

def judge(ctx):
    return {"scores": {"good": b"yes" in post(ctx.model_url, **OPTIONS)}}
"""
OPENAI = """
import openai, pydantic
uses_model = True

class Verdict(pydantic.BaseModel):
    good: bool

def judge(ctx):
    chat = openai.OpenAI(base_url=ctx.model_url, api_key="none").chat.completions
    asked = {"model": "gpt-4o", "messages": [{"role": "user", "content": ctx.response.text}]}
    tools = [{"type": "function", "function": {"name": name}} for name in ("pick", "other")]
    picked = chat.create(**asked, tools=tools, tool_choice=tools[0], temperature=0, top_p=0.9)
    streamed = "".join(each.choices[0].delta.content for each in chat.create(**asked, stream=True))
    return {"scores": {
        "picked": picked.choices[0].message.tool_calls[0].function.arguments == '{"good": true}',
        "parsed": chat.parse(**asked, response_format=Verdict).choices[0].message.parsed.good,
        "streamed": streamed == "yes",
    }}
"""
DOLLAR_A_CALL = "price = { input = 1000, output = 0 }"


@pytest.fixture
def library(bench, server):
    def written(**options):
        bench.settings(server, "", provider=f"{DOLLAR_A_CALL}\nretries = 0")
        bench.write({"judge.py": f"OPTIONS = {options}\n{LIBRARY}"}).record("Fine.")
        server.judge = lambda request: says("yes")
        return bench.results

    return written


def test_openais_own_client_is_served_and_metered(bench, server):
    bench.settings(server, "", provider=f"{DOLLAR_A_CALL}\nsettings = {{ top_p = 0.5 }}")
    bench.write({"judge.py": OPENAI}).record("Fine.")
    server.judge = lambda r: calls(min(r.tools), {"good": True}) if r.tools else says("yes")
    report = bench.results.rejudge()
    assert (report.models[0].percentage, report.spent.usd) == (100, 3)
    first = server.requests[0]
    assert (list(first.tools), first["temperature"], first["top_p"]) == (["pick"], 0, 0.5)


def test_a_library_spends_nothing_past_the_ceiling(library, server):
    results = library()
    assert results.rejudge(max_cost=0).counts["deferred"] == 1
    assert server.take() == (0, 0)


@pytest.mark.parametrize(
    ("options", "answer", "said"),
    [({}, fails(503), "HTTP 503"), ({}, fails(400), "rejected"), ({"n": 3}, says("yes"), "`n`")],
)
def test_an_error_that_the_library_swallows_is_no_zero(library, server, options, answer, said):
    results = library(**options)
    server.judge = lambda request: answer
    report = results.rejudge()
    assert report.models[0].percentage is None and said in report.work[0].reason


@pytest.mark.parametrize(("second", "percentage"), [("Good?", 100), ("Polite?", None)])
def test_only_an_answer_to_the_same_question_undoes_a_failure(
    library, bench, server, second, percentage
):
    results = library(messages=[{"role": "user", "content": second}])
    bench.edit("judge.py", "def judge(ctx):", "def judge(ctx):\n    post(ctx.model_url)")
    answers = iter([fails(400), says("yes")])
    server.judge = lambda request: next(answers)
    assert results.rejudge().models[0].percentage == percentage


@pytest.fixture
def claude(library, bench, server, monkeypatch):
    def written(**options):
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.removesuffix("/v1"))
        monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key-0123456789")
        results = library(**options)
        bench.edit("benchmark.toml", "local/grader", "anthropic/claude-haiku-4-5")
        server.candidate = lambda request: anthropic(request, [text("yes")])
        return results

    return written


def test_it_serves_another_api_with_the_settings_that_the_model_takes(claude, bench, server):
    results = claude(seed=1, temperature=0, max_tokens=50, reasoning_effort="none")
    report = results.rejudge()
    assert report.models[0].percentage == 100 and report.spent.usd > 0
    (request,) = server.requests
    assert (request["temperature"], request["max_tokens"]) == (0, 50)
    assert "does not take `seed`" in bench.cli("show", results.list()[0].id).stdout


def test_a_setting_beyond_sampling_is_sent_or_refused(claude):
    report = claude(logit_bias={"1": 100}).rejudge()
    assert report.models[0].percentage is None and "logit_bias" in report.work[0].reason


SHAPED = {"type": "json_schema", "json_schema": {"schema": {"type": "object"}}}
LOOK = [{"type": "function", "function": {"name": "look"}}]


@pytest.mark.parametrize(
    ("options", "answer", "percentage"),
    [
        ({"response_format": {"type": "json_object"}}, says('```json\n{"a": 1}\n```'), 100),
        ({"response_format": {"type": "json_object"}}, says("It is 1."), None),
        ({"response_format": {"type": "novel"}}, says('{"a": 1}'), None),
        ({"response_format": SHAPED, "tools": LOOK}, calls("respond", {"a": 1}), 100),
        ({"response_format": SHAPED, "tools": LOOK}, calls("look", {"a": 1}), 0),
    ],
)
def test_a_request_for_json_gets_json_or_fails(library, bench, server, options, answer, percentage):
    results = library(**options)
    said = 'json.loads(post(ctx.model_url, **OPTIONS))["choices"][0]["message"]["content"]'
    bench.edit(
        "judge.py", 'b"yes" in post(ctx.model_url, **OPTIONS)', f"""{said} == '{{"a": 1}}'"""
    )
    server.judge = lambda request: answer
    assert results.rejudge().models[0].percentage == percentage


def test_the_local_executor_refuses_an_address(library):
    with pytest.raises(InputError, match="takes no address"):
        library().rejudge(executor="local://x")
