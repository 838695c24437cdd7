"""Times `search` on distinct recordings of 8 kB, each with a judgment that gives a reason.

python tests/perf/search.py [--recordings N] [--folder DIR]
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from timing import OPENEVAL, timed

import openeval
from openeval.core.chunking import chunked
from openeval.core.events.ids import new_id, rising_id
from openeval.core.events.payloads import BenchmarkRunCreated, EvalRun, JudgeRun
from openeval.core.events.slots import IMPORTED, Slot
from openeval.core.judging.judgment import CriterionScore, JudgeDetail, Judgment
from openeval.core.recording.model import Message, Recording, ToolCall

SEARCHES = {
    "no match": ["zeppelin"],
    "a word in each run": ["refund"],
    "a word in each run, as JSON": ["refund", "--json"],
    "a word in each message": ["the"],
    "a regex": ["--regex", r"(zeppelin|airship)s? \d+"],
    "a regex without a word": ["--regex", r"\d{3}-\d{4}"],
}


def fill(results, size):
    chance = random.Random(0)
    letters = "etaoinshrdlucmfw"
    words = [
        "the",
        *("".join(chance.choices(letters, k=chance.randint(2, 9))) for _ in range(9000)),
    ]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    prose = " ".join(chance.choices(words, cum_weights=weights, k=2_000_000))

    def text(length):
        return prose[(start := chance.randrange(len(prose) - length)) : start + length]

    def recorded(writer, n):
        prompt, answer = text(600), f"It’s done, with refund {n}. {text(600)}"
        calls = [
            ToolCall(f"t{c}", "find", input={"q": text(60)}, content=text(1400)) for c in "123"
        ]
        items = [Message("m0", "user", prompt), Message("m1", "assistant", text(900)), *calls]
        stored = Recording(prompt, answer, [*items, Message("m2", "assistant", answer)]).encode()
        key = (f"task/{n // 10}", f"lab/model-{n % 10}", 1)
        run = EvalRun(new_id("eval"), *key, recording=writer.put(stored), size=len(stored))
        detail = writer.put(JudgeDetail(Judgment({"good": CriterionScore(1, text(300))})).encode())
        return run, JudgeRun(
            rising_id("judge"), run.id, IMPORTED, scores={"good": 1}, detail=detail
        )

    with results.write() as writer:
        writer.append("run_big", BenchmarkRunCreated())
    for some in chunked(range(size), 1000):
        with results.write() as writer:
            made = [recorded(writer, n) for n in some]
            writer.append("run_big", *(each for pair in made for each in pair))
            slots = ((run.slot, Slot(run.id, {IMPORTED: j.id}, "task")) for run, j in made)
            writer.select("run_big", "imported", slots)


def first_in_terminal(folder):
    start = time.perf_counter()
    with subprocess.Popen([OPENEVAL, "search", "refund"], cwd=folder, stdout=subprocess.PIPE) as p:
        assert p.stdout.readline()
        waited = time.perf_counter() - start
        p.stdout.close()
    return waited


def first_in_viewer(folder):
    sys.path.append(str(Path(__file__).parents[1]))
    from support.viewing import viewing

    with openeval.open(folder) as results, viewing(results) as viewer:
        start = time.perf_counter()
        assert "<mark>" in viewer.get("/search", q="refund").html
        return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recordings", type=int, default=100_000)
    parser.add_argument("--folder", type=Path, help="Keeps the store, for another timing.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch)
        if not (folder / "results").exists():
            with openeval.open(folder) as results:
                fill(results, given.recordings)
        for name, arguments in SEARCHES.items():
            used = timed(OPENEVAL, "search", *arguments, cwd=folder)
            print(f"{name}: {used.cpu:.1f} CPU s, {used.megabytes:.0f} MB", flush=True)
        print(f"first match in the terminal: {first_in_terminal(folder):.2f} s", flush=True)
        print(f"first matches in the viewer: {first_in_viewer(folder):.2f} s")
