"""A large import keeps its lists in a temporary file, and gives what a small one would."""

import json
import random

import pytest

from openeval import StoreError
from openeval.store.db import scratch
from support.bench import Bench
from support.recordings import chat_line


@pytest.fixture
def spill(monkeypatch):
    """Make every list move to the file at once, and come back a key or two at a time."""

    def start():
        monkeypatch.setattr(scratch, "_HELD", 1)
        monkeypatch.setattr(scratch, "_BATCH", 2)

    return start


def history(bench, seed):
    """Change, join and delete listed logs, and return what each run reports and selects."""
    rng, seen = random.Random(seed), []
    bench.write({"benchmark.toml": "recordings = ['logs']"})

    def lines():
        trials = ({"trial": rng.randrange(2)} if rng.random() < 0.2 else {} for _ in range(12))
        return "".join(
            chat_line(f"t{rng.randrange(8)}", rng.choice("abc"), reward=rng.randrange(2), **trial)
            for trial in trials
        )

    a, b = lines(), lines()
    for files in ({"a": a}, {"a": a + lines(), "b": b}, {"a": lines(), "b": b}, {"c": b + a}):
        for path in bench.root.glob("logs/*"):
            path.unlink()
        bench.write({f"logs/{name}.jsonl": text for name, text in files.items()})
        report = bench.results.run().imported
        totals = [round(t.ours.bounds.lower, 6) for each in report.sources for t in each.totals]
        selected = [
            (run.eval, run.repetition, bench.results.show(run.id).response, run.scores)
            for run in bench.results.list(selected=True)
        ]
        seen.append((report.added, report.lost, report.problems, totals, sorted(selected, key=str)))
    assert bench.results.verify().ok
    return seen


@pytest.mark.parametrize("seed", range(2))
def test_spilling_changes_no_result(bench, tmp_path, spill, seed):
    expected = history(bench, seed)
    spill()
    (tmp_path / "other").mkdir()
    with Bench(tmp_path / "other") as other:
        assert history(other, seed) == expected


def test_a_score_that_nests_too_deeply_spoils_only_its_own_slot(bench, spill):
    spill()
    deep = chat_line("deep", "x", reward="DEEP").replace('"DEEP"', "[" * 600 + "]" * 600)
    bench.write({"a.jsonl": deep + chat_line("fine", "x", reward=1)})
    report = bench.results.import_(bench.root / "a.jsonl")
    assert (report.added, ["nests" in each for each in report.problems]) == (1, [True])


def test_a_full_temporary_folder_is_named_as_the_cause(spill):
    spill()
    with scratch.Scratch() as file:
        spool = file.spool(str, ["a", "b"])
        file._db.exec_driver_sql("PRAGMA max_page_count=1")
        with pytest.raises(StoreError, match=r"temporary file .* full.* TMPDIR"):
            spool.extend(["x" * 100_000] * 2)


def test_a_log_that_grows_stores_little_of_its_old_lines_again(bench):
    def stored_after(lines):
        bench.write({"a.jsonl": "".join(chat_line(f"t{n}", "x") for n in range(lines))})
        bench.results.import_(bench.root / "a.jsonl")
        with bench.results.ledger.read() as reader:
            return {data for _, data in reader.blobs.scan()}

    before = stored_after(505)
    new = b"".join(stored_after(506) - before)
    assert [n for n in range(506) if json.dumps(f"t{n}").encode() in new] == [*range(500, 506)]
