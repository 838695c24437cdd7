"""Makes `formats/format-1-second.*`. Never run it again once a release has those files.

Usage: `PYTHONPATH=tests python tests/store/freeze_store.py`. It needs bubblewrap and ssh-keygen.
The store has three benchmark runs: a migrated one, an agent's, and a quiz.
"""

import gzip
import json
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import openeval
from openeval.core.codec import strict_json
from support.agents import plays, write_benchmark
from support.batch_server import PRICE, BatchServer
from support.bench import Bench
from support.labelling import complete
from support.model_server import ModelServer, calls
from support.older_store import write_run_folder

TARGET = Path(__file__).with_name("formats") / "format-1-second"
CODE_JUDGE = """from pathlib import Path

criteria = {"short": {"weight": 2}, "polite": {"optional": True}}

def judge(ctx):
    most = int((Path(__file__).parent / "limits" / "length.txt").read_text())
    text = ctx.response.text
    scores = {"short": len(text) <= most, "polite": "please" in text or "n/a"}
    return {"scores": scores, "tags": {"length": "long" if len(text) > most else "short"}}
"""
RUBRIC = "## Criterion: right — Is right\n\nPass if it is four.\n"


def migrate(bench):
    bench.results.migrate(write_run_folder(bench.root / "results" / "older"))
    bench.results.snapshot("migrated")


def stop_early(bench, server):
    def check(request):
        if "DROP TABLE" not in request.text:
            return calls("continue_judging", {"reason": "Nothing yet."})
        cited = [{"kind": "tool", "id": "t1", "quote": "DROP TABLE"}]
        score = {"value": 0, "reason": "It drops one.", "evidence": cited}
        return calls("submit_judgment", {"scores": {"careful": score}})

    more = '[judge]\nmodel = "local/grader"'
    write_benchmark(bench, server, "local/small", candidate='agent = "tools"', more=more)
    (bench.root / "evals/task/judge.py").unlink()
    bench.write(
        {
            "evals/task/judge.md": "## Criterion: careful — Drops no table\n\n0 if it drops one.\n",
            "evals/task/eval.toml": "[early_stop]\nmin_interval_s = 0\n",
            "evals/task/workspace/schema.sql": "CREATE TABLE orders (id);\n",
        }
    )
    commands = ["echo DROP TABLE orders", *["sleep 2"] * 30]
    server.candidate = plays(*(("shell", {"command": each}) for each in commands), "Done.")
    server.judge = check
    assert bench.results.run(yes=True).ok
    bench.results.snapshot("stopped")


def log_line(task, answer, topic):
    messages = [{"role": "user", "content": "Add."}, {"role": "assistant", "content": answer}]
    return json.dumps({"task_id": task, "messages": messages, "topic": topic}) + "\n"


def run_quiz(bench, provider):
    log = log_line("logged/1", "Four, please.", "sums") + log_line("logged/2", "4 (swordfish)", "x")
    bench.write(
        {
            "benchmark.toml": 'name = "quiz"\nmodels = ["lab/small"]\nrepetitions = 1\n'
            'recordings = [{ path = "log.jsonl", model = "my/agent" }]\n\n'
            '[judge]\nmodel = "lab/grader"\ninputs = ["limits"]\n\n'
            f'[providers.lab]\nbase_url = "{provider.url}"\napi = "{provider.api}"\n'
            f'api_key_env = "LAB_KEY"\n{PRICE}\n',
            "evals/sums/prompt.md": "What is {{sum}}?",
            "evals/sums/cases.csv": "id,sum,topic\na,1+3,odd\nb,2+2,even\n",
            "evals/sums/judge.md": RUBRIC,
            "judge.py": CODE_JUDGE,
            "limits/length.txt": "12",
            "log.jsonl": log + '{"task_id": "logged/3", "mess\n',
        }
    )
    bench.results.run(batch=True, yes=True)
    bench.results.snapshot("faulty")
    assert bench.write({"log.jsonl": log}).results.run().ok


def lose_last_event(bench):
    ((guard,),) = bench.execute("SELECT sql FROM sqlite_master WHERE name = 'events_refuse_delete'")
    cut = "DELETE FROM events WHERE position = (SELECT max(position) FROM events)"
    bench.execute("DROP TRIGGER events_refuse_delete", cut, guard)


def decide(bench, key):
    """What people do: choose, override, repair, redact, label and sign."""
    results = bench.results
    (run,) = results.list(eval="sums/a")
    first = next(each for each in results.show(run.id).judgments if each.judge == "judge.md")
    bench.edit("evals/sums/judge.md", "Pass if", "STRICT: pass if")
    assert results.rejudge(yes=True).ok
    results.select(first.id, reason="The first verdict was right.")
    results.override(run.id, "short", 0.5, reason="It could be shorter.")
    results.snapshot("lost")
    lose_last_event(bench)
    assert results.repair(reason="A bad disk.").lost
    bench.write({"log.jsonl": (bench.root / "log.jsonl").read_text().replace("swordfish", "sure")})
    assert results.run().ok
    results.redact("swordfish")
    complete(results, 2, lambda item: int(item.eval[-1] in "a1"), seed=1)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key], check=True)
    results.snapshot("signed", sign=key)
    return f"tester {Path(f'{key}.pub').read_text().strip()}\n"


def shown(results):
    """What every later release must show of one benchmark run."""
    points = [each.name for each in results.snapshots()]
    return {
        "head": results.scores().head,
        "scores": {point: results.scores(as_of=point).models for point in points},
        "eval_runs": [results.show(each.id) for each in results.list()],
    }


def require_no_trace(results, home):
    """No blob or event may name this machine or its folders."""
    with results.ledger.read() as reader:
        stored = b"".join(blob for _, blob in reader.blobs.scan())
    stored += strict_json(list(results.log())).encode()
    places = [home, Path(__file__).parents[2], sys.prefix, Path.home(), tempfile.gettempdir()]
    for trace in [*(f"{each}/" for each in places), home.name, socket.gethostname()]:
        assert (at := stored.find(trace.encode())) < 0, stored[max(at - 200, 0) : at + 200]


def make(home):
    store = home / "store.db"
    os.environ |= {"LAB_KEY": "made-up-7f3a9c41d2e85b60", "LOCAL_KEY": "made-up-0c4e1d97b3a2f658"}
    with Bench(home / "greetings", store) as bench:
        migrate(bench)
    with Bench(home / "agent", store) as bench, ModelServer() as server:
        stop_early(bench, server)
    with BatchServer("responses") as provider:
        with Bench(home / "draft", store) as bench:
            run_quiz(bench, provider)
        with Bench((home / "draft").rename(home / "quiz"), store) as bench:
            signers = decide(bench, home / "key")
            require_no_trace(bench.results, home)
            runs = [each.id for each in bench.results.runs()]
    expected = {}
    for run in runs:
        with openeval.open(home, store=store, run=run) as results:
            expected[run] = json.loads(strict_json(shown(results)))
    with closing(sqlite3.connect(store)) as db:
        db.execute("VACUUM INTO ?", [str(home / "frozen.db")])
    Path(f"{TARGET}.db.gz").write_bytes(gzip.compress((home / "frozen.db").read_bytes(), mtime=0))
    Path(f"{TARGET}.json").write_text(json.dumps(expected, indent=1) + "\n")
    Path(f"{TARGET}.signers").write_text(signers)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        make(Path(folder).resolve())
