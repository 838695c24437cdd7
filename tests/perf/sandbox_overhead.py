"""What a sandboxed run costs beyond the program itself. The goal is under 100 ms.

    python tests/perf/sandbox_overhead.py [SANDBOX] [RUNS]

The program is `cat`, on a workspace of 20 small files, one run at a time. The figure is the whole
`run` divided by the runs: the sandbox, the meter's relay, both snapshots, a judge and the commits.
"""

import sys
import tempfile
import time
from pathlib import Path

import openeval

GOAL_MS = 100


def measure(sandbox, runs):
    files = {f"evals/task/workspace/src/{n}.py": f"value = {n}\n" * 100 for n in range(20)}
    files |= {
        "benchmark.toml": f'models = ["command/cat"]\nrepetitions = {runs}\nconcurrency = 1\n'
        f'[candidate]\nsandbox = "{sandbox}"\n[commands.cat]\nargv = ["cat"]\n',
        "evals/task/prompt.md": "Echo.",
        "evals/task/judge.py": 'def judge(ctx):\n    return {"scores": {"same": ctx.response.text == "Echo."}}\n',
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        with openeval.open(folder) as results:
            results.run(only_repetition=1)  # Imports are paid for once a command.
            start = time.perf_counter()
            report = results.run(new=True)
            seconds = time.perf_counter() - start
    assert report.models[0].percentage == 100
    return 1000 * seconds / runs


if __name__ == "__main__":
    sandbox, runs = [*sys.argv[1:], *["bubblewrap", "100"][len(sys.argv) - 1 :]]
    overhead = measure(sandbox, int(runs))
    print(f"{sandbox}: {overhead:.0f} ms a run over {runs} runs; the goal is under {GOAL_MS} ms")
    sys.exit(overhead >= GOAL_MS)
