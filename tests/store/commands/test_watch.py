import json
import threading

import pytest

from openeval import ConfirmationNeeded, InputError

JUDGE = "def judge(ctx):\n    return {'scores': {'a': ctx.response.text == 'yes'}}\n"


def log(answer):
    return json.dumps(
        {"task_id": answer, "model": "a/b", "messages": [{"role": "assistant", "content": answer}]}
    )


@pytest.fixture
def watch(bench):
    stop, started = threading.Event(), []
    timer = threading.Timer(60, stop.set)
    timer.start()

    def start(**options):
        started.append(bench.results.watch(stop=stop, **options))
        return started[0]

    yield start
    timer.cancel()
    started[0].close()


def test_each_change_does_only_its_own_work(bench, watch):
    bench.write(
        {
            "benchmark.toml": "recordings = ['logs/*.jsonl']",
            "judge.py": JUDGE,
            "logs/1.jsonl": log("yes"),
        }
    )
    rounds = watch()
    assert next(rounds).models[0].percentage == 100
    bench.write({"logs/2.jsonl": log("no")})
    assert next(rounds).counts["judge"] == 1
    bench.write({"judge.py": JUDGE[:20]})
    assert isinstance(next(rounds), InputError)
    bench.write({"judge.py": JUDGE.replace("==", ">")})
    assert [(flip.eval, flip.cause) for flip in next(rounds).diff.flips] == [
        ("yes", "judge_edited")
    ]


def test_paid_calls_need_consent(sql, server, watch):
    assert isinstance(next(watch()), ConfirmationNeeded) and server.take() == (0, 0)


def test_max_cost_covers_the_whole_watch(sql, server, watch):
    sql.settings(server, provider="price = { input = 1000, output = 0 }")
    rounds = watch(max_cost=9)
    assert next(rounds).spent.usd == 8
    sql.edit("evals/bind/judge.md", "Pass", "STRICT")
    report = next(rounds)
    assert (report.spent.usd, report.counts["deferred"]) == (1, 1)
