"""Candidates and judges on a real cluster. Only the workers hold the key."""

import gc
import json
import shutil
import sys
import threading
from collections import Counter

import psutil
import pytest

from openeval import InputError, PluginError, StopRun
from openeval.core.events.secret_marks import hint_of
from openeval.plugins.executors.dask import pool as dask_pool
from support.agents import plays, write_benchmark, write_command
from support.bench import Bench, wait_until
from support.billing import USD_A_REPLY, Bill, one_more_step, write_agents
from support.cluster import Cluster
from support.docs import follow
from support.model_server import fails, says, submits
from support.postgres import PASSWORD, free_port

KEY = "sk-only-on-the-workers-123"
KEYED = 'api_key_env = "LOCAL_KEY"'
DOLLAR_A_CALL = "price = { input = 1000, output = 0 }"


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster"), LOCAL_KEY=KEY) as cluster:
        yield cluster


@pytest.fixture
def cluster(running):
    return running.scale_to(2)


def import_answers(bench, answers):
    lines = (
        {"task_id": f"t{number}", "model": "my/agent", "messages": [says(answer)]}
        for number, answer in enumerate(answers)
    )
    bench.write({"answers.jsonl": "\n".join(map(json.dumps, lines))})
    bench.results.import_(bench.root / "answers.jsonl")


def judgments(bench):
    return [each for run in bench.results.list() for each in bench.results.show(run.id).judgments]


def test_a_killed_worker_and_a_killed_coordinator_change_no_score(sql, server, cluster, tmp_path):
    sql.settings(server, 'models = ["local/small"]\nrepetitions = 2\nconcurrency = 4')
    cases = "id\n" + "\n".join(str(7**power) for power in range(12))
    sql.write({"evals/ask/cases.csv": cases, "evals/ask/prompt.md": "Case {{id}}"})
    sql.edit("evals/ask/judge.py", "< 80", "% 2")
    passes = threading.Semaphore(0)

    def gated(answer):
        return lambda request: answer(request) if passes.acquire(timeout=60) else None

    def let_through(count):
        """The requests after these stay in flight."""
        expected = len(server.requests) + count // 2
        passes.release(count)
        wait_until(lambda: len(server.requests) >= expected)

    server.candidate = gated(lambda request: says(request.text))
    server.judge = gated(lambda request: submits(request, len(request.response) % 3 / 2))
    coordinator = sql.start("run", "--executor", cluster.url)
    try:
        wait_until(lambda: len(server.requests) >= 4)
        let_through(10)
        cluster.workers[0].kill()
        let_through(16)
        wait_until(lambda: sql.execute("SELECT id FROM judge_runs"))
    finally:
        coordinator.kill()
    assert (coordinator.wait(), "Traceback" in coordinator.stderr.read()) == (-9, False)
    kept = {run.id for run in sql.results.list(selected=True)}
    assert 0 < len(kept) < 26
    # Nobody waits for what the survivor was doing, so it lets go of it, and of its processes.
    wait_until(lambda: not psutil.Process(cluster.workers[1].pid).children())

    passes.release(1000)
    assert sql.results.run(executor=cluster.url).ok
    runs = sql.results.list()
    assert kept < {run.id for run in runs if run.selected} and len(runs) == 26
    for run in runs:
        made = [(each.judge, each.selected) for each in sql.results.show(run.id).judgments]
        judges = ["judge.md"] if run.eval == "bind" else ["judge.md", "judge.py"]
        assert sorted(made) == [(judge, True) for judge in judges]
    with Bench(sql.root, tmp_path / "local.db") as local:
        assert 0 < local.results.run().models[0].percentage < 100
        assert local.results.scores(by="eval").rows == sql.results.scores(by="eval").rows
    assert sql.results.verify().ok


def test_quick_judgments_travel_in_chunks_to_persistent_processes(bench, cluster, monkeypatch):
    judge = "import os\nfrom helper import LIMIT\n\ndef judge(ctx):\n    print(os.getpid(), os.getppid())\n    return {'scores': {'a': int(ctx.response.text) < LIMIT}}\n"
    bench.write({"judge.py": judge, "helper.py": "LIMIT = 50"})
    import_answers(bench, map(str, range(200)))
    send, sizes = dask_pool.DaskPool._send, []
    monkeypatch.setattr(
        dask_pool.DaskPool, "_send", lambda pool, jobs: sizes.append(len(jobs)) or send(pool, jobs)
    )
    assert bench.results.rejudge(executor=cluster.url).models[0].percentage == 25
    assert sum(sizes) == 200 and len(sizes) < 100
    places = {tuple(map(int, each.log.split())) for each in judgments(bench)}
    assert {parent for _, parent in places} == {worker.pid for worker in cluster.workers}
    assert len(places) <= 4


def test_a_judge_that_crashes_or_hangs_fails_alone(bench, cluster):
    judge = "import os, time\n\ndef judge(ctx):\n    {'crash': os.abort, 'hang': lambda: time.sleep(60)}.get(ctx.response.text, int)()\n    return {'scores': {'a': 1}}\n"
    bench.write({"judge.py": judge, "benchmark.toml": "[judge]\ntimeout_s = 2"})
    import_answers(bench, ["fine", "crash", "fine", "hang", "fine"])
    assert not bench.results.rejudge(executor=cluster.url).ok
    states = Counter(each.state for each in judgments(bench))
    assert states == {"completed": 3, "failed": 1, "timed_out": 1}
    assert [worker.poll() for worker in cluster.workers] == [None, None]


def test_keys_stay_on_the_workers(sql, server, cluster):
    sql.settings(server, provider=KEYED)
    sql.edit("evals/ask/judge.py", "(ctx):", '(ctx):\n    print(__import__("os").environ["LOCAL_KEY"])')  # fmt: skip
    server.candidate = lambda request: says(f"I saw {request.headers['Authorization']}")
    assert sql.results.run(executor=cluster.url).models[0].percentage == 100
    assert {request.headers["Authorization"] for request in server.requests} == {f"Bearer {KEY}"}
    assert "*" * len(KEY) in {each.log.strip() for each in judgments(sql)}
    assert not any(KEY in repr(sql.results.show(run.id)) for run in sql.results.list())


def test_a_secret_that_only_the_coordinator_knows_is_masked(bench, server, cluster):
    token, unsent = "Lk1Lk2Xy3Zz4Qq5Ww6Ee7", "Un1Lk2Xy3Zz4Qq5Ww6Ee7x"
    write_command(
        bench, server, "cat config.ini; echo $LOCAL_KEY > own", table='env = ["LOCAL_KEY"]'
    )
    judge = f"""
def judge(ctx):
    ran = ctx.verification.run([["cat", "config.ini", "own"]], artifacts=["config.ini", "own"])
    got = ctx.evidence.read_blob("secret:{len(unsent)}:{hint_of(unsent.encode())}")
    print(ran.stdout)
    return {{"scores": {{"real": "*" not in ran.stdout and "token=" in ran.stdout and not got}}}}
"""
    bench.write({".env": f"SERVICE_TOKEN={token}\nOTHER_TOKEN={unsent}"})
    bench.write({"evals/task/workspace/config.ini": f"token={token}\n"})
    bench.write({"evals/task/prompt.md": f"Use {token}.", "evals/task/judge.py": judge})
    assert bench.results.run(executor=cluster.url).ok
    assert bench.results.list()[0].scores["real"] == 1
    with bench.results.ledger.read() as reader:
        assert not any(token.encode() in b or KEY.encode() in b for _, b in reader.blobs.scan())
    assert bench.results.verify().ok


def test_a_worker_stops_a_run_early_and_masks_its_checkpoints(bench, server, cluster):
    token = "Lk1Lk2Xy3Zz4Qq5Ww6Ee7"
    more = '[judge]\nmodel = "local/grader"'
    write_benchmark(bench, server, "local/small", candidate='agent = "tools"', more=more)
    (bench.root / "evals/task/judge.py").unlink()
    bench.write(
        {
            ".env": f"SERVICE_TOKEN={token}",
            "evals/task/workspace/config.ini": f"token={token}\n",
            "evals/task/judge.md": "# Care\n\n## Criterion: careful — Reads no token\nNone.\n",
            "evals/task/eval.toml": "early_stop = true",
        }
    )
    server.candidate = plays(("read", {"path": "config.ini"}), ("shell", {"command": "sleep 600"}))
    server.judge = lambda request: submits(request, 0, "")
    report = bench.results.run(executor=cluster.url)
    assert [(run.state, run.scores) for run in bench.results.list()] == [
        ("stopped", {"careful": 0})
    ]
    (check,) = (each.text for each in server.requests if each["model"] == "grader")
    assert f"token={'*' * len(token)}" in check
    assert report.spent.usd == pytest.approx(0.002 * len(server.requests))
    assert bench.results.verify().ok


def test_a_key_that_the_workers_lack_stops_before_any_write(sql, server, cluster, monkeypatch):
    monkeypatch.setenv("OTHER_KEY", "sk-only-on-the-coordinator")
    sql.settings(server, provider='api_key_env = "OTHER_KEY"')
    with pytest.raises(InputError, match=r"Dask worker tcp://127.*OTHER_KEY"):
        sql.results.run(executor=cluster.url)
    assert (server.take(), sql.results.log()) == ((0, 0), [])


@pytest.mark.parametrize("role", ["candidate", "judge"])
def test_a_refused_key_stops_the_run(sql, server, cluster, role):
    sql.settings(server, 'models = ["local/small"]\nconcurrency = 1', provider=KEYED)
    setattr(server, role, lambda request: fails(401, f"Bad: {request.headers['Authorization']}"))
    with pytest.raises(StopRun, match="LOCAL_KEY") as stopped:
        sql.results.run(executor=cluster.url)
    assert server.take()[role == "judge"] == 1 and KEY not in str(stopped.value)


def test_the_budget_holds(sql, server, cluster):
    sql.settings(server, provider=DOLLAR_A_CALL)
    report = sql.results.run(executor=cluster.url, max_cost=4.5)
    assert report.spent.usd == sum(server.take()) == 4
    assert report.ok and report.counts["deferred"]


def test_the_budget_cuts_a_judge_that_keeps_asking(bench, server, cluster):
    bench.settings(server, top="", provider=DOLLAR_A_CALL)
    bench.write({"judge.py": "uses_model = True\n\nasync def judge(ctx):\n    while True:\n        await ctx.model('Again?')\n"})  # fmt: skip
    server.judge = lambda request: says("Yes.")
    bench.record("An answer.")
    assert bench.results.rejudge(executor=cluster.url, max_cost=3).spent.usd == 3


def test_what_a_dead_worker_spent_is_in_the_ledger(bench, server, cluster):
    write_agents(bench, server, "tools")
    bill = Bill(server)

    def act(request):
        if len(server.requests) == 3:
            for worker in cluster.workers:
                worker.kill()
                worker.wait()
            cluster.scale_to(1)
        return one_more_step(request)

    server.candidate = bill.charging(act)
    spent = bench.results.run(executor=cluster.url, max_cost=2).spent
    assert (spent.reported_usd, spent.at_least, bill.usd) == (2 - USD_A_REPLY, True, 2)
    assert spent == bench.results.runs()[0].spent


def test_workers_need_none_of_the_coordinators_files(cluster, tmp_path):
    project = tmp_path / "project"
    files = {f"evals/a/workspace/files/{number}": f"<{number}>" for number in range(50)} | {
        "benchmark.toml": 'models = ["command/mine"]\nrepetitions = 1\n[commands.mine]\nargv = ["python3", "{benchmark}/agent.py"]\nsources = ["agent.py", "../lib/*"]\nsandbox = "none"\n',
        "agent.py": "import os, pathlib\nword = (pathlib.Path(__file__).parent / '../lib/word').read_text()\npathlib.Path('out').write_text(word + str(len(os.listdir('files'))))\n",
        "../lib/word": "seen ",
        "evals/a/prompt.md": "Go.",
        "evals/a/judge.py": "def judge(ctx):\n    text = ctx.workspace.text\n    return {'scores': {'a': text('out') + text('files/7') == 'seen 50<7>'}}\n",
    }
    with Bench(project / "bench", tmp_path / "store.db") as bench:
        report = bench.write(files).results.run(
            executor=cluster.url, on_progress=lambda _: shutil.rmtree(project, ignore_errors=True)
        )
    assert (report.models[0].percentage, project.exists()) == (100, False)


@pytest.mark.parametrize(
    ("lost", "message"),
    [
        ("workers", "has had no worker"),
        pytest.param("scheduler", "has gone", marks=pytest.mark.long),
    ],
)
def test_losing_the_cluster_stops_the_run(bench, tmp_path, monkeypatch, caplog, lost, message):
    monkeypatch.setattr(dask_pool, "NO_WORKERS_S", 0.5)
    judge = "import time\n\ndef judge(ctx):\n    time.sleep(0.3)\n    return {'scores': {'a': 1}}\n"
    import_answers(bench.write({"judge.py": judge}), map(str, range(50)))
    with Cluster(tmp_path, threads=1) as own:
        victim = own.scale_to(1).workers[0] if lost == "workers" else own.scale_to(1).scheduler
        with pytest.raises(StopRun, match=message):
            bench.results.rejudge(executor=own.url, on_progress=lambda p: p.done and victim.kill())
    assert {each.state for each in judgments(bench)} == {"completed"}
    gc.collect()  # A forgotten exception is logged when its task is collected.
    assert "never retrieved" not in caplog.text


def test_a_cluster_that_cannot_be_used_is_a_clear_error(sql, monkeypatch):
    monkeypatch.setattr(dask_pool, "CONNECT_S", 0.3)
    for executor in ("dask", "dask://127.0.0.1", "dask://127.0.0.1:99999"):
        with pytest.raises(InputError, match="dask://HOST:8786"):
            sql.results.run(executor=executor)
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        sql.results.run(executor=f"dask://127.0.0.1:{free_port()}")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(PluginError, match="`dask` extra"):
        sql.results.run(executor=f"dask://127.0.0.1:{free_port()}")
    assert sql.results.log() == []


def test_the_manual_page_runs(tmp_path, postgres, cluster):
    with postgres.database() as url:
        printed = follow("docs/scale.md", tmp_path, DATABASE=url, CLUSTER=cluster.url)
        with Bench(tmp_path / "my-benchmark", url) as shared:
            assert {each.selected for each in judgments(shared)} == {True, False}
    assert PASSWORD not in printed
