"""Times each command, as a whole process, on stores of very different shapes."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import OPENEVAL, timed

JUDGE = """criteria = {{"short": {{"categories": ["style"]}}, "even": {{"categories": ["logic"]}}}}

def judge(ctx):
    text = ctx.response.text
    even = {{"value": len(text) % 2, "reason": "Counted.", "evidence": [{{"kind": "response", "quote": text[:9]}}]}}
    return {{"scores": {{"short": len(text) < {limit}, "even": even}}}}
"""
# Evals, models, kilobytes a recording, judge versions.
SHAPES = {
    "small": (10, 2, 1, 1),
    "500 models": (4, 500, 1, 1),
    "100,000 evals": (100_000, 1, 0, 1),
    "50 MB traces": (2, 2, 50_000, 1),
    "50 versions": (1000, 2, 1, 50),
}
FORMATS = ("jsonl", "csv", "markdown", "junit", "png", "html", "bundle")


def write_log(path, evals, models, kilobytes):
    chance = random.Random(0)
    with path.open("w") as file:
        for task in range(evals):
            for model in range(models):
                steps = [
                    {
                        "role": "user",
                        "content": chance.randbytes(min(500 * kilobytes, 25_000)).hex() or "Go",
                    }
                    for _ in range(1 + kilobytes // 50)
                ]
                messages = [
                    *steps,
                    {"role": "assistant", "content": "An answer " + "x" * chance.randrange(99)},
                ]
                print(
                    json.dumps(
                        {"task_id": f"task/{task}", "model": f"lab/m{model}", "messages": messages}
                    ),
                    file=file,
                )


def measure(folder, evals, models, kilobytes, versions):
    def time(label, *command):
        used = timed(OPENEVAL, *(command or label.split()), cwd=folder)
        print(f"{label}: {used.cpu:.1f} s, {used.megabytes:.0f} MB", file=sys.stderr)
        return label, used

    # Elsewhere, since a child's peak memory starts at its parent's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_log, folder / "log.jsonl", evals, models, kilobytes).result()
    yield time("import", "import", "log.jsonl")
    for version in range(versions):
        (folder / "judge.py").write_text(JUDGE.format(limit=20 + version))
        timed(OPENEVAL, "rejudge", cwd=folder)
    timed(OPENEVAL, "snapshot", "before", cwd=folder)
    listed = subprocess.check_output([OPENEVAL, "list", "--eval", "task/1", "--json"], cwd=folder)
    run = json.loads(listed)[0]["id"]
    (folder / "judge.py").write_text(JUDGE.format(limit=90))
    (folder / "secret.txt").write_text("An answer " + "x" * 98)
    yield from map(
        time, ("check", "plan", "rejudge", "scores", "scores --by eval", "scores --as-of before")
    )
    yield from map(time, ("list", "log", "diff before", "why"))
    yield time("show", "show", run)
    yield time("override", "override", run, "even", "1", "--reason", "Timing")
    if models > 1:
        yield time("compare", "compare", "lab/m0", "lab/m1")
    for name in FORMATS:
        yield time(f"export {name}", "export", "--format", name, "--output", f"out.{name}")
    yield from map(time, ("revert before", "verify", "rebuild"))
    yield time("redact", "redact", "--text-file", "secret.txt")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    columns = {}
    for shape in parser.parse_args().shapes:
        with tempfile.TemporaryDirectory() as scratch:
            columns[shape] = dict(measure(Path(scratch), *SHAPES[shape]))
    print("| CPU seconds (MB) |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for label in dict.fromkeys(label for column in columns.values() for label in column):
        cells = (
            f"{used.cpu:.1f} ({used.megabytes:.0f})" if (used := column.get(label)) else ""
            for column in columns.values()
        )
        print(f"| `{label}` |", " | ".join(cells), "|")
