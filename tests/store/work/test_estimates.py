"""An estimate from past costs follows the files as they are now."""

import json

import pytest
from pytest import approx

from support.billing import PRICE, USD_A_REPLY, write_agents

RUBRIC = "## Criterion: fine — Fine\n\nPass.\n"


@pytest.fixture
def judged(bench, server):
    """Four recordings, each judged for $0.25."""
    bench.settings(server, "", provider=PRICE)
    bench.write({"judge.md": RUBRIC})
    for number in range(4):
        bench.record(f"Fine {number}.", eval=f"e{number}")
    assert bench.results.rejudge().spent.usd == 1
    return bench


@pytest.mark.parametrize("agent", ["chat", "command"])
@pytest.mark.parametrize("price", [25_000, 2.5, 0])
def test_it_follows_the_price(bench, server, agent, price):
    write_agents(bench, server, agent)
    bench.results.run()
    bench.edit("benchmark.toml", "repetitions = 1", "repetitions = 2")
    bench.edit("benchmark.toml", "input = 250", f"input = {price}")
    assert bench.results.plan().estimate.usd == approx(2 * price / 1000)


def test_costs_at_two_prices_are_both_brought_to_todays(judged):
    judged.edit("benchmark.toml", "input = 250", "input = 500")
    judged.results.rejudge(force=True, only_eval="e0")
    judged.edit("judge.md", "Pass.", "Pass it.")
    assert judged.results.plan().estimate.usd == approx(2)


def test_it_follows_the_length_of_the_rubric(judged):
    judged.edit("judge.md", "Pass.", "guideline " * 4000)
    assert judged.results.plan().estimate.usd == approx(11)


@pytest.mark.parametrize("source", ["cases", "recording"])
@pytest.mark.parametrize("first", ["Pass.", "Is it {{target}}?"])
def test_it_follows_the_data_that_fills_the_rubric(bench, server, source, first):
    row = {"target": "yes", "doc": "guideline " * 4000}
    bench.settings(server, "", provider=PRICE)
    bench.write({"evals/task/judge.md": RUBRIC.replace("Pass.", first)})
    if source == "cases":
        bench.write({"evals/task/cases.jsonl": json.dumps({"id": "one", **row})})
    bench.record("Fine.", eval="task/one", data=row if source == "recording" else None)
    assert bench.results.rejudge().spent.usd == 0.25
    bench.edit("evals/task/judge.md", first, "Go by {{doc}}.")
    assert bench.results.plan().estimate.usd == approx(2.75, abs=0.01)
    server.usage = {"prompt_tokens": 11_000, "completion_tokens": 1}
    bench.results.rejudge()
    bench.edit("evals/task/judge.md", "Go by", "Use")
    assert bench.results.plan().estimate.usd == approx(2.75, abs=0.01)
    bench.edit("evals/task/judge.md", "Use", "{{doc}}")
    assert bench.results.plan().estimate.usd > 5


def test_it_prefers_what_the_present_rubric_has_cost(judged, server):
    judged.edit("judge.md", "Pass.", "Think hard.")
    server.usage = {"prompt_tokens": 8000, "completion_tokens": 1}
    judged.results.rejudge(only_eval="e0")
    assert judged.results.plan().estimate.usd == approx(6)


def test_it_prefers_what_the_present_settings_have_cost(bench, server):
    write_agents(bench, server, "chat")
    bench.write({"evals/other/prompt.md": "Do more.", "evals/other/judge.md": RUBRIC})
    bench.results.run()
    bench.edit("benchmark.toml", PRICE, f"{PRICE}\nmodels.small.settings.max_tokens = 9000")
    server.usage = {"prompt_tokens": 4000, "completion_tokens": 1}
    bench.results.run(only_eval="task")
    assert bench.results.plan().estimate.usd == approx(1 + USD_A_REPLY)
