"""Times each command, as a whole process, on stores of very different shapes.

With --against, another build does the same on a store of its own, command by command.
"""

import argparse
import json
import random
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from typing import NamedTuple

from timing import OPENEVAL, timed

JUDGE = """criteria = {{"short": {{"categories": ["style"]}}, "even": {{"categories": ["logic"]}}}}

def judge(ctx):
    text = ctx.response.text
    even = {{"value": len(text) % 2, "reason": "Counted.", "evidence": [{{"kind": "response", "quote": text[:9]}}]}}
    return {{"scores": {{"short": len(text) < {limit}, "even": even}}}}
"""


class Shape(NamedTuple):
    evals: int
    models: int = 1
    kilobytes: int = 0
    """Of each recording."""
    versions: int = 1
    """Of the judge."""
    repetitions: int = 1


SHAPES = {
    "small": Shape(10, 2, 1, 1),
    "500 models": Shape(4, 500, 1, 1),
    "100,000 evals": Shape(100_000),
    "50 MB traces": Shape(2, 2, 50_000, 1),
    "50 versions": Shape(1000, 2, 1, 50),
    "one eval": Shape(1, 2, repetitions=10_000),
}
FORMATS = ("jsonl", "csv", "markdown", "junit", "png", "html", "bundle")
COMMANDS = [
    *("import log.jsonl", "check", "plan", "rejudge"),
    *("scores", "scores --by eval", "scores --by eval --json", "scores --as-of before"),
    *("scores --by data.topic", "scores --where score.even=1"),
    *("list", "list --json", "list --where data.topic=t1", "log", "log --json"),
    *("diff before", "diff before --json", "diff before --where data.topic=t1"),
    *("why", "show {run}", "search answer --limit 0", "compare lab/m0 lab/m1"),
    *("override {run} even 1 --reason Timing", "sample --size 20", "label {run} even 1"),
    "calibrate --against labels",
    *(f"export --format {name} --output out.{name}" for name in FORMATS),
    "export --format markdown --since before --output since.md",
    "merge-runs out.bundle --store restored.db",
    *("revert before", "verify", "rebuild", "redact --text-file secret.txt"),
]
ALWAYS = ("import log.jsonl", "rejudge")
"""They make the store, so they run even if they were not chosen."""


def write_log(path, shape):
    chance = random.Random(0)
    runs = product(range(shape.evals), range(shape.models), range(shape.repetitions))
    with path.open("w") as file:
        for task, model, _ in runs:
            texts = (
                chance.randbytes(min(500 * shape.kilobytes, 25_000)).hex() or "Go"
                for _ in range(1 + shape.kilobytes // 50)
            )
            messages = [
                *({"role": "user", "content": text} for text in texts),
                {"role": "assistant", "content": "An answer " + "x" * chance.randrange(99)},
            ]
            record = {"task_id": f"task/{task}", "model": f"lab/m{model}", "topic": f"t{task % 7}"}
            print(json.dumps(record | {"messages": messages}), file=file)


def judge_and_edit(openeval, folder, shape):
    """Judge under each version, and leave an edit. Return the id of an eval run."""
    for version in range(shape.versions):
        (folder / "judge.py").write_text(JUDGE.format(limit=20 + version))
        timed(openeval, "rejudge", cwd=folder)
    timed(openeval, "snapshot", "before", cwd=folder)
    (folder / "judge.py").write_text(JUDGE.format(limit=90))
    (folder / "secret.txt").write_text("An answer " + "x" * 98)
    newest = [openeval, "log", "--type", "judge_run_recorded", "--limit", "1", "--json"]
    return json.loads(subprocess.check_output(newest, cwd=folder))[0]["payload"]["eval_run"]


def measure(openeval, folder, shape, commands):
    """Yield a table's cell for each command."""
    folder.mkdir()
    # Elsewhere, since a child's peak memory starts at its parent's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_log, folder / "log.jsonl", shape).result()
    run = None
    for command in commands:
        if command.startswith("compare") and shape.models == 1:
            yield ""
            continue
        try:
            used = timed(openeval, *shlex.split(command.format(run=run)), cwd=folder)
        except AssertionError as error:
            if command in ALWAYS:
                raise
            print(error, file=sys.stderr)  # An older build lacks some commands.
            yield "fails"
        else:
            yield f"{used.cpu:.1f} ({used.megabytes:.0f})"
        run = run or judge_and_edit(openeval, folder, shape)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--evals", type=int, help="in place of each shape's own number")
    parser.add_argument("--commands", nargs="+", default=[""], help="their beginnings")
    parser.add_argument("--against", type=Path, metavar="PATH/TO/openeval")
    given = parser.parse_args()
    for start in given.commands:
        if not any(each.startswith(start) for each in COMMANDS):
            parser.error(f"No command begins with '{start}'.")
    commands = [each for each in COMMANDS if each.startswith((*ALWAYS, *given.commands))]
    builds = {"": OPENEVAL} | ({", other build": given.against.absolute()} if given.against else {})
    columns = defaultdict(list)
    for name in given.shapes:
        shape = SHAPES[name]._replace(evals=given.evals or SHAPES[name].evals)
        title = f"{name}, with {shape.evals:,} evals" if given.evals else name
        with tempfile.TemporaryDirectory() as scratch:
            sides = {
                title + side: measure(openeval, Path(scratch, str(at)), shape, commands)
                for at, (side, openeval) in enumerate(builds.items())
            }
            for command, (heading, cells) in product(commands, sides.items()):
                columns[heading].append(cell := next(cells))
                print(f"{heading}: {command}: {cell}", file=sys.stderr)
    print("| CPU seconds (MB) |", " | ".join(columns), "|\n" + "|---" * (len(columns) + 1) + "|")
    for command, *cells in zip(commands, *columns.values(), strict=True):
        print(f"| `{command}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
