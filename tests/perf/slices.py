"""Times `scores --where` and `--by` on recordings of 8 kB, imported or made from a cases file.

python tests/perf/slices.py FOLDER [--recordings N]

The two benchmarks are built in FOLDER once, and are kept for later timings.
"""

import argparse
import json
import random
from pathlib import Path

from timing import OPENEVAL, timed

TOPICS = ("law", "art", "maths", "travel", "health", "money", "code", "sport")
WORDS = [f"{a}{b}{c}" for a in "bcdfglmnprst" for b in "aeiou" for c in ("n", "st", "ll", "ver")]
JUDGE = """criteria = {"correct": {}}

def judge(ctx):
    word = ctx.response.text[0]
    return {"scores": {"correct": word < "p"}, "tags": {"failure": "none" if word < "p" else word}}
"""
AGENT = f"""import random

def answer(prompt):
    return " ".join(random.Random(prompt).choices({WORDS}, k=750))
"""
SETTINGS = 'models = ["function/a"]\nrepetitions = 1\n[functions.a]\ntarget = "agent:answer"\n'
QUESTIONS = (
    "",
    "--where data.topic=law",
    "--by data.topic",
    "--by data.user",
    "--by day",
    "--by tag.failure",
    "--where score.correct<1",
    "--where metric.tools.calls=0",
)


def case(n):
    return {"topic": TOPICS[n % 8], "level": n % 10, "user": f"user{n % 5000}", "q": f"Task {n}?"}


def write_imported(root, count):
    chance = random.Random(0)
    (root / "benchmark.toml").write_text('recordings = ["log.jsonl"]\n')
    with (root / "log.jsonl").open("w") as log:
        for n in range(count):
            texts = (" ".join(chance.choices(WORDS, k=k)) for k in (100, 600, 550, 100))
            roles = zip(("user", "assistant") * 2, texts, strict=True)
            messages = [{"role": role, "content": text} for role, text in roles]
            row = {"task_id": f"t{n}", "model": "lab/a", "messages": messages}
            log.write(json.dumps(row | case(n)) + "\n")


def write_cases(root, count):
    (folder := root / "evals" / "q").mkdir(parents=True)
    (folder / "prompt.md").write_text("{{q}}")
    rows = (json.dumps({"id": n} | case(n)) + "\n" for n in range(count))
    (folder / "cases.jsonl").write_text("".join(rows))
    (root / "agent.py").write_text(AGENT)
    (root / "benchmark.toml").write_text(SETTINGS)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--recordings", type=int, default=100_000)
    given = parser.parse_args()
    for name, write in (("imported", write_imported), ("cases", write_cases)):
        if not (root := given.folder / name).exists():
            root.mkdir(parents=True)
            write(root, given.recordings)
            (root / "judge.py").write_text(JUDGE)
            print(name, "built:", timed(OPENEVAL, "run", "--yes", cwd=root), flush=True)
        for question in QUESTIONS:
            used = timed(OPENEVAL, "scores", *question.split(), cwd=root)
            print(f"{name:9} {question:30} {used.cpu:5.2f} s {used.megabytes:5.0f} MB", flush=True)


if __name__ == "__main__":
    main()
