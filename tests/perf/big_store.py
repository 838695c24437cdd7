"""Times the ledger in process on a million judgments, half of them superseded.

python tests/perf/big_store.py [--judgments N] [--evals N ...]
"""

import argparse
import gc
import random
import tempfile
import time
from pathlib import Path

import openeval
from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.benchmark.definition import Definition, Folder, JudgeRef
from openeval.core.chunking import chunked
from openeval.core.events.ids import new_id, rising_id
from openeval.core.events.payloads import BenchmarkRunCreated, DefinitionAdopted, EvalRun, JudgeRun
from openeval.core.events.slots import Slot, SlotKey
from openeval.store.ledger.chain import checked_rows

MODELS = [f"lab/model-{number}" for number in range(10)]
CRITERIA = ("correct", "safe", "tidy")


def fill(results, judgments, evals):
    """Returns the position after the first of two rounds of judging.

    The first is in the order of `run`, and the second in that of `rejudge`.
    With too many evals for two whole rounds, each slot is judged once and the point is halfway.
    """
    chance, run = random.Random(0), "run_big"
    repetitions = max(1, judgments // 2 // evals // len(MODELS))
    keys = [
        SlotKey(f"task/{e}", m, r + 1)
        for r in range(repetitions)
        for e in range(evals)
        for m in MODELS
    ]
    with results.write() as writer:
        spec = writer.put_json({"kind": "judge.py"})
        judge = JudgeRef(spec, "judge.py", tuple(map(CriterionDefinition.undeclared, CRITERIA)))
        definition = writer.put(Definition(folders={"": Folder(judges=(judge,))}).encode())
        writer.append(run, BenchmarkRunCreated(), DefinitionAdopted(definition))
    eval_runs, done, middle = {}, 0, None
    for batch in chunked((keys + sorted(keys))[:judgments], 1000):
        with results.write() as writer:
            new = [EvalRun(new_id("eval"), *key) for key in batch if key not in eval_runs]
            eval_runs.update((each.slot, each.id) for each in new)
            judged = {
                key: JudgeRun(
                    rising_id("judge"),
                    eval_runs[key],
                    "judge.py",
                    scores={c: int(chance.random() < 0.7) for c in CRITERIA},
                    spec=spec,
                )
                for key in batch
            }
            writer.append(run, *new, *judged.values())
            writer.select(
                run,
                "judged",
                ((k, Slot(j.eval_run, {j.judge: j.id}, "task")) for k, j in judged.items()),
            )
            if (done := done + len(batch)) >= judgments // 2:
                middle = middle or writer.head().position
    return middle


def cpu(work, repeats=1):
    times = []
    for _ in range(repeats):
        gc.collect()
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return sorted(times)[len(times) // 2]


def check_chain(results):
    with results.ledger.read() as reader:
        return sum(map(len, checked_rows(reader)))


def measure(judgments, evals):
    """CPU seconds by kind of work, and the number of events."""
    with (
        tempfile.TemporaryDirectory() as folder,
        openeval.open(folder, store=Path(folder, "big.db")) as results,
    ):
        middle = fill(results, judgments, evals)
        return {
            "scorecard": cpu(results.scores, 3),
            "as-of": cpu(lambda: results.scores(as_of=middle), 3),
            "chain check": cpu(lambda: check_chain(results)),
            "rebuild": cpu(results.rebuild),
        }, results.scores().position


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--judgments", type=int, default=1_000_000)
    parser.add_argument("--evals", type=int, nargs="+", default=[100, 100_000])
    given = parser.parse_args()
    for count in given.evals:
        figures, events = measure(given.judgments, count)
        print(
            f"{count:,} evals, {events:,} events:",
            ", ".join(f"{k} {v:.3f} s" for k, v in figures.items()),
        )
