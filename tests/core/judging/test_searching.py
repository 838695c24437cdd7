"""A judge that searches the web, through whole operations."""

import json

import pytest

from openeval import InputError
from openeval.core.benchmark import judge_specs
from openeval.core.codec import compact
from support.provider_replies import anthropic, output_text, responses
from support.searches import PAGE, claude_search, gpt_search

RUBRIC = "## Criterion: true — Is true\nGive 1 if it is true.\n"
TOKENS = "price = { input = 1000, output = 0%s }"
FEE = TOKENS % ", web_search = 0.02"


def scores(*sources):
    score = {"value": 1, "reason": "So it is.", "evidence": [{"kind": "response"}]}
    return {"scores": {"true": score | {"sources": list(sources)}}}


def submission(*sources):
    call = {"type": "function_call", "id": "fc", "call_id": "c", "name": "submit_judgment"}
    return call | {"arguments": json.dumps(scores(*sources))}


def write(bench, server, asked="websearch = true", api="responses", price=FEE, files=None):
    bench.settings(server, top="", judge=asked, provider=f'api = "{api}"\n{price}')
    bench.write(files or {"judge.md": RUBRIC})
    server.judge = lambda request: responses(request, [gpt_search(), submission(PAGE)])
    return bench.record("Paris.")


def reasons(bench):
    return [item.reason for item in bench.results.plan().work if item.is_due]


def test_sources_and_fees_are_kept_and_shown(bench, server):
    run = write(bench, server)
    assert bench.results.plan().estimate.usd > 2 * 0.02 + 20
    assert bench.results.rejudge(yes=True).spent.usd == pytest.approx(0.01 + 0.02)
    shown = bench.cli("show", run.id).stdout
    assert f"source {PAGE}" in shown and '"capital"' in shown
    assert f"source {PAGE}" in bench.cli("why").stdout
    assert reasons(bench) == []
    bench.edit("benchmark.toml", "websearch = true", "")
    assert reasons(bench) == ["the judge's web search changed"]


def test_an_invented_source_is_sent_back_with_the_searches_so_far(bench, server):
    code = f"uses_model = True\nasync def judge(ctx):\n    return await ctx.grade({RUBRIC!r})\n"
    write(bench, server, api="anthropic", files={"judge.py": code})
    call = {"type": "tool_use", "id": "t", "name": "submit_judgment"}
    first = [*claude_search(), call | {"input": scores("https://invented.example")}]
    replies = iter([first, [call | {"input": scores(f"{PAGE}/?utm_source=x#top")}]])
    server.judge = lambda request: anthropic(request, next(replies), "tool_use")
    assert bench.results.rejudge(yes=True).ok and bench.percentages() == {"my/agent": 100}
    _, said, told = server.requests[1]["messages"]
    assert [block["type"] for block in said["content"]][1:] == [
        "web_search_tool_result",
        "tool_use",
    ]
    assert "No search returned https://invented.example" in str(told)


def test_a_judge_that_answers_in_prose_may_still_search(bench, server):
    write(bench, server)
    replies = iter([[gpt_search(), output_text("It is true.")], [submission(PAGE)]])
    server.judge = lambda request: responses(request, next(replies))
    assert bench.results.rejudge(yes=True).ok
    assert [each.get("tool_choice", "auto") for each in server.requests] == ["auto", "auto"]
    assert all({"type": "web_search"}.items() <= r["tools"][0].items() for r in server.requests)


def test_an_unknown_fee_makes_estimate_and_cost_lower_bounds(bench, server):
    write(bench, server, price=TOKENS % "")
    assert "at least" in str(estimate := bench.results.plan().estimate)
    assert estimate.unpriced == ["the searches of local/grader"]
    assert str(bench.results.rejudge(yes=True).spent) == "at least $0.0100"


def test_fees_count_against_the_ceiling(bench, server):
    write(bench, server, price="price = { input = 0, output = 0, web_search = 1 }")
    server.judge = lambda request: responses(request, [gpt_search(), output_text("Hm.")])
    report = bench.results.rejudge(max_cost=2.5)
    assert (len(server.requests), report.spent.usd) == (2, 2)


def test_a_provider_without_a_search_is_refused_before_any_request(bench, server):
    write(bench, server, api="chat")
    for command in (bench.results.check, lambda: bench.results.rejudge(yes=True)):
        with pytest.raises(InputError, match="provider 'local' gives the judge model local/grader"):
            command()
    assert server.requests == []


@pytest.mark.parametrize(
    ("then", "now", "is_current"),
    [
        ('websearch = "exa"', 'websearch = "exa"', True),
        ("websearch = true", "websearch = false", True),
        ("", "", True),
        ("# websearch = true", "websearch = true", False),
        ("websearch = false", "websearch = true", False),
    ],
)
def test_a_judgment_of_the_first_release_is_redone_only_for_a_new_setting(
    bench, server, monkeypatch, then, now, is_current
):
    write(bench, server, then)
    server.judge = lambda request: responses(request, [submission()])
    with monkeypatch.context() as patch:
        later = ("code", "websearch", "server")
        patch.setattr(
            judge_specs,
            "compact",
            lambda s: {k: v for k, v in compact(s).items() if k not in later},
        )
        assert bench.results.rejudge(yes=True).ok
    bench.edit("benchmark.toml", then, now)
    assert (reasons(bench) == []) == is_current
    if is_current:
        bench.results.rejudge()
        assert (reasons(bench), len(server.requests)) == ([], 1)
        bench.settings(server, top="", provider=f'api = "responses"\n{FEE}')
        assert reasons(bench) == []
