"""Reading only the new end of a log gives what reading it whole would."""

import json
import random
from dataclasses import asdict

import pytest

from openeval.plugins.importers.rows.line import LineReader
from openeval.store.importing import import_sources
from support.bench import Bench
from support.recordings import chat_line

JUDGE = 'def judge(ctx):\n    return {"scores": {"yes": ctx.response.text == "yes"}}\n'


@pytest.fixture
def lines_read(monkeypatch):
    numbers, read = [], LineReader.read

    def noting(self, line, count):
        numbers.append(line.number)
        return read(self, line, count)

    monkeypatch.setattr(LineReader, "read", noting)
    return numbers


def append(bench, text):
    with (bench.root / "a.jsonl").open("a") as file:
        file.write(text)


def follow(bench, is_listed):
    if is_listed:
        return bench.results.run().imported
    return bench.results.import_(bench.root / "a.jsonl")


@pytest.mark.parametrize("is_listed", [False, True])
def test_only_appended_lines_are_read(bench, each_database, lines_read, is_listed):
    bench.write({"benchmark.toml": "recordings = ['a.jsonl']" * is_listed, "judge.py": JUDGE})
    append(bench, "".join(chat_line(f"t{n}", "no", reward=0) for n in range(100)))
    follow(bench, is_listed)
    for start in (100, 125):
        append(bench, "".join(chat_line(f"t{start + n}", "yes", reward=1) for n in range(25)))
        (report,) = follow(bench, is_listed).sources
    assert lines_read == [*range(1, 151)]
    assert (report.recordings, report.added, str(report.totals[0].ours)) == (150, 25, "33.3%")
    assert bench.percentages() == {"a/b": pytest.approx(100 / 3)}
    assert bench.results.verify().ok


def test_a_grown_log_keeps_its_run_of_an_eval_that_another_log_brings_too(bench):
    bench.write({"benchmark.toml": "recordings = ['*.jsonl']"})
    append(bench, "".join(chat_line(f"t{n}", "no", reward=0) for n in range(100)))
    bench.results.run()
    append(bench, chat_line("t100", "no", reward=0))
    bench.write({"b.jsonl": chat_line("t0", "yes", reward=1)}).results.run()
    assert bench.percentages() == {"a/b": pytest.approx(50 / 101)}


def history(bench, seed):
    """Append usual and odd lines among a person's choices, and return all that can be seen."""
    rng, seen, tasks = random.Random(seed), [], iter(range(10_000))
    is_listed, has_ids = seed % 2, seed % 3
    bench.write({"benchmark.toml": "recordings = ['*.jsonl']" * is_listed})

    def line(task=None, **more):
        fields = {"reward": rng.randrange(2)} | more
        row = json.loads(chat_line(task or f"t{next(tasks)}", rng.choice(["yes", "no"]), **fields))
        return json.dumps({k: v for k, v in row.items() if has_ids or k != "task_id"}) + "\n"

    def edit():
        path = bench.root / "a.jsonl"
        path.write_text(path.read_text().replace('"no"', '"ok"', 1))

    def some_run():
        return rng.choice(bench.results.list(selected=True)[:10]).id

    odd_lines = [
        lambda: line("t3"),
        lambda: line("t4", trial=0),
        lambda: line(model="a/c"),
        lambda: line(reward=7),
        lambda: line(reward={"other": 1}),
        lambda: line(passed=True),
        lambda: '{"task_id": "lost", "error": "429"}\n',
        lambda: f'{{"task_id": "t{next(tasks)}", "model": "a/b", "error": "429"}}\n',
        lambda: "\n" + line(),
    ]
    events = [
        edit,
        lambda: bench.results.revert(rng.choice(points)),
        lambda: bench.results.override(some_run(), "reward", 0.5, reason="Half"),
        lambda: bench.record("yes", eval="t5", model="a/b", repetition=1),
        lambda: bench.write({"b.jsonl": line(f"t{rng.randrange(20)}")}),
        lambda: bench.write({"b.jsonl": line(f"t{rng.randrange(20)}", trial=0)}),
        lambda: (bench.root / "b.jsonl").unlink(missing_ok=True),
    ]
    append(bench, "".join(line() for _ in range(10)))
    points = []
    for _ in range(8):
        report = follow(bench, is_listed)
        points.append(bench.results.scores().position)
        # A whole reading also counts as added an old run that moves to another repetition.
        unlike = {"path": "", "added": 0}
        sources = [
            asdict(each) | unlike | {"clashes": len(each.clashes), "totals": totals(each)}
            for each in report.sources
        ]
        runs = [
            (run.eval, run.model, run.repetition, run.state, run.selected, run.scores)
            for run in bench.results.list()
        ]
        seen.append((sources, len(report.problems), report.lost, sorted(map(str, runs))))
        append(bench, line() + line())
        if rng.random() < 0.3:
            append(bench, rng.choice(odd_lines)())
        if rng.random() < 0.6:
            rng.choice(events)()
    assert bench.results.verify().ok
    return seen


def totals(source):
    return sorted((each.ours.model, each.criterion, str(each.ours)) for each in source.totals)


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.long) for n in range(4, 60))]
)
def test_reading_on_changes_no_result(bench, tmp_path, monkeypatch, seed):
    for module in ("runs", "line"):
        monkeypatch.setattr(f"openeval.plugins.importers.rows.{module}.SAMPLE_LINES", 10)
    found = history(bench, seed)
    monkeypatch.setattr(import_sources, "read_growth", lambda *_: None)
    (tmp_path / "other").mkdir()
    with Bench(tmp_path / "other") as other:
        assert history(other, seed) == found
