import pytest

import openeval
from openeval.unstable import loads
from support.agents import long_time, plays, processes_with, run_once, write_benchmark
from support.model_server import fails


def use_tools(bench, server, *steps, sandbox="bubblewrap", candidate=""):
    write_benchmark(bench, server, "local/small", sandbox, f'agent = "tools"\n{candidate}')
    server.candidate = plays(*steps)


@pytest.mark.parametrize("sandbox", ["bubblewrap", "podman", "none"])
def test_the_model_writes_reads_and_runs(bench, server, sandbox):
    text, forever = "one 'é' $HOME\ntwo\nthree\n", long_time()
    use_tools(
        bench,
        server,
        ("write", {"path": "a dir/-n.txt", "content": text}),
        ("read", {"path": "a dir/-n.txt"}),
        ("read", {"path": "a dir/-n.txt", "offset": 2, "limit": 1}),
        ("read", {"path": "missing"}),
        ("shell", {"command": f"sleep {forever} & echo $! >pid; cat; echo no >&2; exit 4"}),
        ("shell", {"command": "kill -0 $(cat pid) && echo alive"}),
        ("shell", {"command": f"echo early; sleep {forever}", "timeout_s": 1}),
        ("read", {"path": "."}),
        ("shell", {"words": "ls"}),
        "Done.",
        sandbox=sandbox,
    )
    run = run_once(bench)
    assert (run.state, run.response.text, run.cost_usd) == (
        "completed",
        "Done.",
        pytest.approx(0.02),
    )
    assert [call.content for call in run.tools if call.status == "succeeded"] == [
        "Wrote a dir/-n.txt.",
        text,
        "two\n[more follows from line 3]\n",
        "no\n\n[exit code 4]",
        "alive\n",
        "a dir/\npid\n",
    ]
    missing, stopped, malformed = (call.error for call in run.tools if call.status == "failed")
    assert "missing" in missing and "early" in stopped and "'command'" in malformed
    assert run.tools[6].duration_ms >= 1000
    assert not processes_with(forever)


def test_links_lead_neither_the_tools_nor_the_snapshot_to_the_host(bench, server, tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("planted")
    use_tools(
        bench,
        server,
        ("shell", {"command": f"ln -s {secret} file; ln -s {tmp_path} folder; mkfifo pipe"}),
        ("read", {"path": "file"}),
        ("write", {"path": "folder/secret.txt", "content": "changed"}),
        "Done.",
    )
    run = run_once(bench)
    assert (run.tools[1].status, secret.read_text()) == ("failed", "planted")
    assert loads(bench.results.ledger.blob(run.workspace["final"])) == [
        {"path": "file", "symlink": str(secret)},
        {"path": "folder", "symlink": str(tmp_path)},
    ]


def test_it_goes_on_after_killing_its_own_shell(bench, server):
    use_tools(
        bench,
        server,
        ("shell", {"command": "kill -9 0"}),
        ("shell", {"command": "echo back"}),
        "Done.",
    )
    assert [call.content for call in run_once(bench).tools] == ["[exit code 137]", "back\n"]


@pytest.mark.parametrize(
    ("limit", "command", "state"),
    [
        ("max_output_mib = 1", "yes flood", "output_limited"),
        ("timeout_s = 2", "echo flood; sleep 600", "timed_out"),
        ("max_cost_usd = 0.001", "echo flood", "cost_limited"),
    ],
)
def test_a_limit_keeps_the_output_so_far(bench, server, limit, command, state):
    use_tools(bench, server, ("shell", {"command": command}), candidate=limit)
    run = run_once(bench)
    assert (run.state, run.scores, len(server.requests)) == (state, {"answered": 0}, 1)
    assert run.tools[0].content.startswith("flood\n") and len(run.tools[0].content) < 31_000


@pytest.mark.parametrize(("failure", "percentage"), [(fails(503), None), (fails(413), 0)])
def test_an_outage_is_unresolved_but_an_overflow_is_judged(bench, server, failure, percentage):
    use_tools(bench, server, ("shell", {"command": "true"}), lambda request: iter(failure))
    assert run_once(bench).state == ("failed" if percentage is None else "crashed")
    assert bench.percentages() == {"local/small": percentage}


def test_a_deadline_that_passes_during_an_outage_is_unresolved(bench, server):
    use_tools(bench, server, candidate="timeout_s = 2")
    bench.edit("benchmark.toml", "retries = 0", "retries = 3")
    server.candidate = lambda request: fails(429, headers={"Retry-After": 60})
    assert "while the provider was failing" in run_once(bench).error
    assert bench.percentages() == {"local/small": None}


def test_a_cost_limit_without_a_price_is_refused(bench, server):
    use_tools(bench, server, candidate="max_cost_usd = 1")
    bench.edit("benchmark.toml", "price =", "# price =")
    with pytest.raises(openeval.InputError, match="needs the price of local/small"):
        bench.results.run()
