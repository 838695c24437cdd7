"""How many results a second one coordinator can handle: python tests/perf/dask_ceiling.py

The coordinator and Dask's scheduler each use one core, so CPU time for a result sets their ceiling.
Two workers on loopback do jobs that take no time. Planning and committing count; imports do not.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.bench import Bench
from support.cluster import Cluster
from support.model_server import ModelServer, says

CODE = 'def judge(ctx):\n    return {"scores": {"short": len(ctx.response.text) < 80}}\n'
RUBRIC = "## Criterion: right — Right\n\nPass if the answer is right.\n"


def answer(number):
    return " ".join(f"word{number * position % 9973}" for position in range(500))


def recorded(bench, count, judge):
    lines = (
        json.dumps({"task_id": f"t{n}", "model": "my/agent", "messages": [says(answer(n))]})
        for n in range(count)
    )
    bench.write({"answers.jsonl": "\n".join(lines), **judge})
    bench.results.import_(bench.root / "answers.jsonl")


def code_judgments(bench, server, count):
    recorded(bench, count, {"judge.py": CODE})


def model_judgments(bench, server, count):
    bench.settings(server, "concurrency = 64")
    recorded(bench, count, {"judge.md": RUBRIC})


def candidates_with_their_judgments(bench, server, count):
    bench.settings(server, 'models = ["local/small"]\nrepetitions = 1\nconcurrency = 64')
    server.candidate = lambda request: says(answer(len(server.requests)))
    cases = "id\n" + "\n".join(map(str, range(count)))
    bench.write(
        {"evals/q/prompt.md": "Q {{id}}", "evals/q/cases.csv": cases, "evals/q/judge.py": CODE}
    )


def measure(folder, cluster, server, prepare, count):
    """CPU seconds for each result, in the coordinator and in the scheduler."""
    scheduler = psutil.Process(cluster.scheduler.pid)

    def clocks():
        # The coordinator works in this thread. The scripted model has the others.
        return time.thread_time(), sum(scheduler.cpu_times()[:2])

    with Bench(folder / f"{prepare.__name__}-{count}") as bench:
        prepare(bench, server, count)
        before = clocks()
        assert bench.results.run(executor=cluster.url, yes=True).ok
        return [(end - start) / count for start, end in zip(before, clocks(), strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500, help="and 20 times as many code jobs")
    count = parser.parse_args().count
    print("| Work | Count | Coordinator, ms each | Scheduler, ms each | Ceiling, a second |")
    print("|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer() as server,
        Cluster(Path(folder), threads=8) as cluster,
    ):
        cluster.scale_to(2)
        for prepare, size in (
            (code_judgments, 20 * count),
            (model_judgments, count),
            (candidates_with_their_judgments, count),
        ):
            measure(Path(folder), cluster, server, prepare, 7)
            ours, theirs = measure(Path(folder), cluster, server, prepare, size)
            name = prepare.__name__.replace("_", " ").capitalize()
            ceiling = 1 / max(ours, theirs)
            print(f"| {name} | {size:,} | {1e3 * ours:.2f} | {1e3 * theirs:.2f} | {ceiling:,.0f} |")


if __name__ == "__main__":
    main()
