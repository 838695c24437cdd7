"""Money is admitted a request at a time, and every billed reply is in the ledger."""

import itertools
import time

import pytest

from openeval import ConfirmationNeeded, StopRun
from openeval.core.models import faults, retries
from support.billing import PRICE, USD_A_REPLY, Bill, broken, one_more_step, write_agents
from support.model_server import fails, says, submits

RUBRIC = "## Criterion: fine — Fine\n\nPass.\n"


@pytest.fixture
def bill(server):
    return Bill(server)


@pytest.fixture
def short_waits(monkeypatch):
    """Notes each wait that is asked for, and waits a moment instead."""
    asked, plain = [], retries.Retries.wait_s
    monkeypatch.setattr(retries.Retries, "wait_s", lambda *given: asked.append(plain(*given)) or 0)
    return asked


@pytest.mark.parametrize("agent", ["tools", "command"])
@pytest.mark.parametrize(
    ("options", "ceiling"), [({"max_cost": 1}, 1), ({}, 5), ({"yes": True}, 5)]
)
def test_a_looping_agent_stops_at_the_ceiling(bench, server, bill, agent, options, ceiling):
    write_agents(bench, server, agent)
    server.candidate = bill.charging(one_more_step)
    report = bench.results.run(**options)
    assert bill.usd == report.spent.usd == bench.results.runs()[0].spent.usd == ceiling
    assert (report.models[0].percentage, report.counts["deferred"]) == (None, 1)
    assert [run.state for run in bench.results.list()] == ["interrupted"]
    assert report.ok == ("max_cost" in options)


def test_agreed_work_stops_at_its_estimate_and_margin(bench, server):
    bench.settings(server, "concurrency = 1", provider="price = { input = 0, output = 1000 }")
    bench.write({"judge.md": RUBRIC})
    for number in range(20):
        bench.record(f"Fine {number}.", eval=f"e{number}")
    server.usage = {"prompt_tokens": 1000, "completion_tokens": 3000}
    with pytest.raises(ConfirmationNeeded, match=r"about \$12.00.*up to \$15.00"):
        bench.results.rejudge()
    report = bench.results.rejudge(yes=True)
    assert (report.spent.usd, report.stopped_at_usd, report.ok) == (15, 15, False)
    assert bench.results.plan().estimate.usd == pytest.approx(45)


def test_where_no_price_is_known_the_count_is_what_was_agreed(bench, server):
    bench.settings(server, "concurrency = 1")
    bench.write({"judge.md": RUBRIC})
    for number in range(6):
        bench.record(f"Fine {number}.", eval=f"e{number}")
    server.usage = server.usage | {"cost": 3}
    assert bench.results.rejudge(yes=True).models[0].percentage == 100


def test_an_estimate_follows_the_length_of_the_prompts(bench, server):
    top = 'models = ["local/small"]\nrepetitions = 1'
    bench.settings(server, top, provider="price = { input = 10, output = 0 }")
    server.usage = {"prompt_tokens": 5, "completion_tokens": 5}
    bench.write({"evals/tiny/prompt.md": "Hi.", "judge.py": "def judge(ctx): return {}"})
    bench.results.run()
    bench.write({f"evals/long{n}/prompt.md": "word " * 80_000 for n in range(10)})
    assert bench.results.plan().estimate.usd == pytest.approx(10, rel=0.05)


def test_replies_that_break_off_are_counted_and_stop_at_the_ceiling(
    bench, server, bill, short_waits
):
    write_agents(bench, server, "chat", repetitions=10, concurrency=1)
    server.candidate = bill.charging(lambda request: broken(server))
    assert bench.results.run(max_cost=0.7).spent.usd == bill.usd == 0.5


def test_a_reply_that_never_comes_makes_the_cost_a_lower_bound(bench, server, bill, short_waits):
    write_agents(bench, server, "chat")
    answers = iter([None, says("Done.")])
    server.candidate = lambda request: next(answers)
    report = bench.results.run()
    assert report.models[0].percentage == 100
    assert str(report.spent) == str(bench.results.runs()[0].spent) == "at least $0.50"


def test_lost_replies_count_against_the_ceiling(bench, server, bill, short_waits):
    write_agents(bench, server, "chat", repetitions=10, concurrency=1)
    server.candidate = bill.charging(lambda request: None)
    assert bench.results.run(max_cost=1).spent.at_least
    assert bill.usd == 1


@pytest.mark.parametrize("agent", ["chat", "command"])
@pytest.mark.parametrize("status", [504, 524, 502])
def test_a_reply_that_a_proxy_lost_counts_against_the_ceiling(
    bench, server, short_waits, monkeypatch, agent, status
):
    if status == 502:
        monkeypatch.setattr(faults, "_QUICK_S", 0)
    write_agents(bench, server, agent)
    server.candidate = lambda request: fails(status)
    assert (bench.results.run(max_cost=1).spent.at_least, server.take()) == (True, (4, 0))


@pytest.mark.parametrize("agent", ["chat", "command"])
def test_quick_bad_gateways_leave_the_ceiling_alone(bench, server, short_waits, agent):
    write_agents(bench, server, agent)
    server.candidate = lambda request: fails(502) if len(short_waits) < 8 else says("Done.")
    report = bench.results.run(max_cost=1)
    assert (report.models[0].percentage, str(report.spent)) == (100, "at least $0.50")


def test_max_cost_refuses_a_model_without_a_price_that_an_agent_names(bench, server):
    write_agents(bench, server, "command")
    bench.edit("benchmark.toml", PRICE, f"models.grader.{PRICE}")
    with pytest.raises(StopRun, match="price of local/small"):
        bench.results.run(max_cost=1)
    assert server.take() == (0, 0)


@pytest.mark.parametrize("agent", ["tools", "command"])
def test_replies_without_usage_count_by_their_text(bench, server, agent):
    write_agents(bench, server, agent)
    bench.edit("benchmark.toml", PRICE, "price = { input = 0, output = 200 }")
    server.usage = None
    server.candidate = lambda request: one_more_step(request) | {"content": "word " * 7000}
    assert (bench.results.run().stopped_at_usd, server.take()) == (5, (3, 0))
    assert "no usage" in bench.results.run(max_cost=100).work[0].reason
    assert server.take() == (1, 0)


def test_special_tokens_reach_a_candidate_as_written_and_a_judge_broken_up(bench, server):
    write_agents(bench, server, "chat")
    bench.write({"evals/task/prompt.md": "Count <|im_end|>"}).results.run()
    assert ["<|im_end|>" in request.text for request in server.requests] == [True, False]


def test_requests_that_one_job_sends_at_once_share_the_room(bench, server):
    judge = (
        "import asyncio\nuses_model = True\nasync def judge(ctx):\n"
        "    await asyncio.gather(*(ctx.model('Well?') for _ in range(20)), return_exceptions=True)\n"
        "    return {'scores': {'fine': 0}}\n"
    )
    bench.settings(server, "", provider=PRICE)
    bench.write({"judge.py": judge}).record("Fine.")
    server.judge = lambda request: says("Yes.")
    report = bench.results.rejudge(max_cost=1)
    assert (report.models[0].percentage, report.spent.usd, server.take()) == (None, 1, (0, 4))


FANNING_OUT = (
    "import asyncio\nuses_model = True\nasync def judge(ctx):\n"
    "    await asyncio.gather(*(ctx.model('Well?') for _ in range(8)))\n"
    "    return {'scores': {'fine': 1}}\n"
)


def test_replies_in_flight_at_the_ceiling_are_awaited(bench, server):
    bench.settings(server, "", provider=PRICE)
    bench.write({"judge.py": FANNING_OUT}).record("Fine.")
    server.judge = lambda request: time.sleep(0.3) or says("Yes.")
    report = bench.results.rejudge(max_cost=1)
    assert (report.models[0].percentage, report.spent.usd, server.take()) == (None, 1, (0, 4))


def test_requests_that_fit_only_in_turn_take_turns(bench, server):
    bench.settings(server, "", provider="price = { input = 1000, output = 0 }")
    bench.write({"judge.py": FANNING_OUT}).record("Fine.")
    server.usage = {"prompt_tokens": 10, "completion_tokens": 1}
    server.judge = lambda request: time.sleep(0.3) or says("Yes.")
    report = bench.results.rejudge()
    assert (report.models[0].percentage, report.stopped_at_usd, report.ok) == (100, None, True)


def test_a_judge_that_catches_the_ceiling_gives_no_score(bench, server):
    judge = (
        "uses_model = True\nasync def judge(ctx):\n    try:\n        while True:\n"
        "            await ctx.model('Again?')\n    except Exception:\n"
        "        return {'scores': {'fine': 0}}\n"
    )
    bench.settings(server, "", provider=PRICE)
    bench.write({"judge.py": judge}).record("Fine.")
    server.judge = lambda request: says("Yes.")
    report = bench.results.rejudge(max_cost=3 * USD_A_REPLY)
    assert (report.models[0].percentage, server.take()) == (None, (0, 3))


def test_an_outage_is_waited_out_for_minutes(bench, server, short_waits):
    bench.settings(server, "")
    bench.write({"judge.md": RUBRIC}).record("Fine.")
    server.judge = lambda request: fails(503) if sum(short_waits) < 120 else submits(request)
    assert bench.results.rejudge().models[0].percentage == 100


def test_outages_never_use_up_a_judges_tries(bench, server):
    bench.settings(server, "", provider="retries = 0")
    bench.write({"judge.md": RUBRIC}).record("Fine.")
    tries = itertools.count()
    server.judge = lambda request: fails(503) if next(tries) < 4 else submits(request)
    assert [bench.results.rejudge().ok for _ in range(5)] == [False] * 4 + [True]


def test_a_provider_that_stays_down_is_waited_for_once(bench, server, short_waits):
    write_agents(bench, server, "chat", repetitions=5, concurrency=1)
    server.candidate = lambda request: fails(503)
    report = bench.results.run()
    assert (report.counts["failed"], report.spent.usd, server.take()) == (5, 0, (10 + 4, 0))
