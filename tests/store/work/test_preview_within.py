"""`rejudge --preview --within`, through the store."""

import json
import signal
import threading

import pytest

from openeval.core.errors import ConfirmationNeeded, InputError
from support.model_server import says, submits

RUBRIC = "## Criterion: right — Right\n\nPass if it is right.\n"
CODE = """criteria = {criteria}

def judge(ctx):
    n = int(ctx.response.text)
    return {{"scores": {scores}}}
"""


@pytest.fixture
def edited(bench, server):
    """120 evals that all passed, under a rubric that now fails every tenth."""
    cases = "id\n" + "".join(f"{n}\n" for n in range(120))
    price = "price = { input = 100, output = 0 }"
    bench.settings(
        server, top='models = ["local/small"]\nconcurrency = 16\nrepetitions = 1', provider=price
    )
    bench.write({"evals/q/prompt.md": "{{id}}", "evals/q/cases.csv": cases})
    bench.write({"evals/q/judge.md": RUBRIC})
    server.candidate = lambda request: says(request.text.split()[-1])
    server.judge = lambda r: submits(r, int("STRICT" not in r.text or r.response[-1] != "0"))
    bench.results.run(yes=True)
    bench.edit("evals/q/judge.md", "Pass", "STRICT. Pass")
    server.take()
    return bench


def test_no_judgment_is_paid_for_in_vain_or_twice(edited, server):
    def preview(**options):
        (change,) = edited.results.rejudge(preview=True, **options).change
        return change, server.take()[1]

    with pytest.raises(ConfirmationNeeded, match=r"likely \d+ model calls, about \$.*at most"):
        preview(within=8)
    cut, paid = preview(within=8, max_cost=1)
    assert not cut.is_finished
    assert cut.judged <= paid <= 10
    assert cut.lower < -80 < -10 < cut.upper
    first, more = preview(within=8, yes=True)
    assert first.judged == paid + more < 80
    assert first.is_finished
    assert first.lower < -10 < first.upper <= first.lower + 16
    assert preview(within=8) == (first, 0)
    other, extra = preview(within=8, seed=1, yes=True)
    assert 0 < extra < other.judged
    assert edited.percentages() == {"local/small": 100}
    edited.results.rejudge(yes=True)
    assert server.take()[1] == 120 - first.judged - extra
    assert edited.percentages() == {"local/small": 90}


def test_a_partial_rejudge_leaves_the_last_scores_to_compare_with(edited, server):
    edited.results.rejudge(sample=3)
    before = edited.results.scores()
    (change,) = edited.results.rejudge(preview=True, within=8, yes=True).change
    assert not change.unresolved and change.lower < -10 < change.upper <= change.lower + 16
    diff = edited.results.rejudge(preview=True, yes=True).diff
    assert 9 <= len(diff.flips) <= 12
    assert edited.results.scores().models == before.models


def test_no_sample_is_paid_for_where_there_is_nothing_to_compare_with(edited, server):
    edited.edit("evals/q/judge.md", "right — Right", "other — Other")
    edited.results.rejudge(sample=3)
    server.take()
    with pytest.raises(InputError, match="no earlier score"):
        edited.results.rejudge(preview=True, within=8, yes=True)
    assert server.take()[1] == 0


def test_ctrl_c_reports_what_is_known(edited, server):
    judge, held, release = server.judge, threading.Event(), threading.Event()

    def stalls(request):
        if len(server.requests) > 70:
            held.set()
            release.wait(60)
        return judge(request)

    server.judge = stalls
    process = edited.start("rejudge", "--preview", "--within", 1, "--seed", 3, "--yes", "--json")
    assert held.wait(60)
    process.send_signal(signal.SIGINT)
    out, err = process.communicate()
    release.set()
    assert process.returncode == 130, err
    (change,) = json.loads(out)["change"]
    assert change["judged"] <= 70
    assert change["lower"] < -10 < change["upper"]
    assert not change["is_finished"]


def test_a_whole_sample_gives_what_the_rejudge_moves(bench):
    """With weights, a penalty, n/a, repetitions, an override, and evals that are not due."""
    cases = "id\n" + "".join(f"{n}\n" for n in range(6))
    old = CODE.format(criteria={"a": {}, "gone": {}}, scores='{"a": n % 2, "gone": n % 3 > 0}')
    bench.write(
        {
            "benchmark.toml": 'models = ["function/x", "function/y"]\nrepetitions = 2\n'
            '[functions.x]\ntarget = "agent:x"\n[functions.y]\ntarget = "agent:y"\n',
            "agent.py": "def x(prompt):\n    return prompt\n\ndef y(prompt):\n    return prompt + '1'\n",
            **{f"evals/{name}/prompt.md": "{{id}}" for name in ("due", "kept")},
            **{f"evals/{name}/cases.csv": cases for name in ("due", "kept")},
            **{f"evals/{name}/judge.py": old for name in ("due", "kept")},
        }
    )
    done = bench.results.run()
    overridden = next(each for each in done.work if each.eval == "due/0")
    bench.results.override(overridden.eval_run, "a", 1, reason="It is right.")
    criteria = {"a": {"weight": 3, "optional": True}, "bad": {"weight": -2}}
    scores = '{"a": "n/a" if n == 3 else n % 4 / 3, "bad": n % 5 == 1}'
    bench.write({"evals/due/judge.py": CODE.format(criteria=criteria, scores=scores)})
    bench.edit("evals/kept/judge.py", "'gone': {}", "'gone': {'weight': 5}")
    before = bench.percentages()
    changes = bench.results.rejudge(preview=True, within=2).change
    assert bench.percentages() == before
    assert bench.results.rejudge().counts["judge"] == 0
    assert [each.model for each in changes] == ["function/x", "function/y"]
    for each in changes:
        moved = bench.percentages()[each.model] - before[each.model]
        assert moved
        assert (each.estimate, each.lower, each.upper) == pytest.approx((moved,) * 3)
        assert each.judged == each.due == 6

    before = bench.percentages()
    bench.edit("evals/due/judge.py", "'weight': -2", "'weight': -1")
    free = bench.results.rejudge(preview=True, within=2, only_model="function/y").change
    forced = bench.results.rejudge(preview=True, within=2, force=True).change
    bench.results.rejudge()
    moved = bench.percentages()["function/y"] - before["function/y"]
    assert [(each.estimate, each.judged) for each in (*free, forced[1])] == [
        (pytest.approx(moved), 0),
        (pytest.approx(moved), 12),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preview": False}, "needs --preview"),
        ({"within": 0}, "above 0"),
        ({"within": float("nan")}, "above 0"),
        ({"sample": 5}, "its own sample"),
        ({"batch": True}, "--batch"),
    ],
)
def test_what_within_refuses(bench, options, message):
    with pytest.raises(InputError, match=message):
        bench.results.rejudge(**{"preview": True, "within": 2} | options)
