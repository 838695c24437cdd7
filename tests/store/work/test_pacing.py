from itertools import count
from threading import Event
from types import SimpleNamespace

import pytest

from openeval import ModelConfig
from openeval.core.planning.steps import CallKind
from openeval.store.work.pacing import Pacing
from support.model_server import submits

KIND = CallKind("judge", "p/j")


@pytest.mark.parametrize(
    ("address", "seconds", "most"),
    [
        ("http://127.0.0.1:8080/v1", [5], 8),
        ("http://127.0.0.1:8080/v1", [60], 5),
        ("http://127.0.0.1:8080/v1", [600], 1),
        ("http://127.0.0.1:8080/v1", [600, 5], 8),
        (None, [500], 8),
    ],
)
def test_a_slow_local_server_gets_no_more_judgments_than_can_wait(address, seconds, most):
    pacing, started = Pacing(8), 0
    job = SimpleNamespace(model=ModelConfig("p/j", "p", "j", base_url=address), timeout_s=600)
    for each in seconds:
        pacing.start(KIND)
        pacing.finish(KIND, job, SimpleNamespace(elapsed_ms=1000 * each, state="completed"))
    while pacing.has_room(KIND):
        pacing.start(KIND)
        started += 1
    assert started == most


@pytest.mark.parametrize(("other_s", "turns"), [(100, [True, False]), (5, [False, False])])
def test_only_a_judgment_that_waited_behind_others_gets_one_more_turn(other_s, turns):
    pacing, model = Pacing(8), ModelConfig("p/j", "p", "j", base_url="http://127.0.0.1:8080/v1")
    job = SimpleNamespace(model=model, timeout_s=600)
    pacing.finish(KIND, job, SimpleNamespace(elapsed_ms=1000 * other_s, state="completed"))
    late = SimpleNamespace(elapsed_ms=600_000, state="timed_out")
    assert [pacing.sends_again(KIND, "task", late) for _ in turns] == turns


def test_a_judgment_that_timed_out_in_the_queue_is_scored_at_its_next_turn(bench, server):
    bench.settings(server, "", judge="timeout_s = 8")
    bench.write({"judge.md": "## Criterion: fine — Fine\n"})
    bench.record("Yes.", eval="one")
    bench.record("Yes.", eval="two")
    turns, over = count(), Event()

    def judge(request):
        over.wait(1 if next(turns) else 60)
        return submits(request)

    server.judge = judge
    try:
        assert bench.results.rejudge().models[0].percentage == 100
    finally:
        over.set()
    assert server.take() == (0, 3)
