"""After `run`, the scores are those of a fresh store that is given the same listed logs."""

import gzip
import json
import os
import random
import shutil

import pytest

from openeval import InputError
from support.bench import Bench
from support.recordings import chat_line, chat_log, sample

YES = 'criteria = {"yes": {}}\n\ndef judge(ctx):\n    return {"scores": {"yes": ctx.response.text == "yes"}}\n'
RUBRIC = "## Criterion: good — Good\n\nPass if it is good.\n"


def bounds(card):
    return {m.model: (round(m.bounds.lower, 6), round(m.bounds.upper, 6)) for m in card.models}


def score(bench, files=None):
    """The only model's score after a run on these files."""
    (model,) = bench.write(files or {}).results.run().models
    return str(model)


def faults(bench):
    with bench.results.ledger.read() as reader:
        run = bench.results.require_run(reader)
        return reader.json(run.faults) if run.faults else []


def head(bench):
    return bench.results.scores().head


@pytest.fixture
def listed(bench):
    return bench.write({"benchmark.toml": "recordings = ['logs']", "judge.py": YES})


@pytest.fixture
def paid(listed, server):
    listed.settings(server, "recordings = ['logs']\nimported_scores = false")
    return listed.write({"judge.md": RUBRIC})


@pytest.mark.parametrize("more", [{}, {"trial": 0}])
def test_a_regenerated_log_is_followed_and_no_call_is_paid_twice(paid, server, more, each_database):
    versions = ["no no no no", "yes yes yes yes", "no no no yes", "no no no no"]
    found = [score(paid, {"logs/a.jsonl": chat_log(each, **more)}) for each in versions]
    assert (found, len(server.requests)) == (["50.0%", "100.0%", "62.5%", "50.0%"], 8)
    assert paid.results.verify().ok


def test_a_line_that_moves_among_its_repetitions_is_not_paid_for_again(paid, server):
    for answers in (["no"], ["yes"], ["yes", "no"], ["no", "yes"]):
        score(paid, {"logs/a.jsonl": "".join(chat_line("t", each) for each in answers)})
    assert (score(paid), len(server.requests)) == ("75.0%", 2)


def test_rewards_imports_and_records_go_back_and_forth(bench):
    for reward in (0, 1, 0, 1):
        bench.write({"a.jsonl": chat_line("t", "x", reward=reward)})
        bench.results.import_(bench.root / "a.jsonl")
        assert bench.percentages() == {"a/b": 100 * reward}
    bench.write({"judge.py": YES})
    for answer in ("no", "yes"):
        bench.record(answer, repetition=1)
        bench.results.rejudge()
    bench.record("no", repetition=1)
    assert [run.scores for run in bench.results.list(model="my/agent", selected=True)] == [
        {"yes": 0}
    ]


def test_what_an_imported_path_held_before_stays(bench):
    for model in ("a/b", "a/c"):
        bench.write({"out.jsonl": chat_line("t", "x", reward=1, model=model)})
        bench.results.import_(bench.root / "out.jsonl")
    assert bench.percentages() == {"a/b": 100, "a/c": 100}


@pytest.mark.parametrize(
    ("after", "unresolved", "is_fault"),
    [
        (chat_log("yes"), "50.0–100.0%", False),
        ("", "0.0–100.0%", False),
        ("{oh\n", "0.0–100.0%", True),
    ],
)
def test_lost_slots_are_unresolved_until_they_return(listed, after, unresolved, is_fault):
    score(listed, {"logs/a.jsonl": chat_log("yes yes")})
    assert (score(listed, {"logs/a.jsonl": after}), bool(faults(listed))) == (unresolved, is_fault)
    before = head(listed)
    (message,) = listed.results.run().imported.lost
    assert "`openeval keep logs/a.jsonl`" in message and head(listed) == before
    assert (score(listed, {"logs/a.jsonl": chat_log("yes yes")}), faults(listed)) == ("100.0%", [])


@pytest.mark.parametrize(("command", "left"), [("keep", "50.0%"), ("drop", "100.0%")])
def test_lost_slots_are_kept_or_dropped(listed, command, left):
    score(listed, {"logs/a.jsonl": chat_log("yes no")})
    score(listed, {"logs/a.jsonl": chat_log("yes")})
    listed.cli(command, "logs/a.jsonl")
    assert (score(listed), score(listed, {"logs/a.jsonl": chat_log("yes") + "\n"})) == (left, left)
    assert listed.results.run().imported.lost == []
    assert score(listed, {"logs/a.jsonl": chat_log("no no")}) == "0.0%"
    with pytest.raises(InputError, match=r"No log was imported from 'logs/b.jsonl'"):
        listed.results.keep("logs/b.jsonl")


def test_moving_touching_and_deleting_change_nothing(listed, tmp_path):
    score(listed, {"logs/a.jsonl": chat_log("yes no")})
    listed.results.close()
    with Bench(shutil.move(listed.root, tmp_path / "moved")) as moved:
        os.utime(moved.root / "logs/a.jsonl", (1, 1))
        assert (score(moved), len(moved.results.log(type="log_noted"))) == ("50.0%", 1)
        (moved.root / "logs/a.jsonl").rename(moved.root / "logs/b.jsonl")
        assert (score(moved), score(moved, {"logs/b.jsonl": chat_log("no no")})) == (
            "50.0%",
            "0.0%",
        )
        before = head(moved)
        (moved.root / "logs/b.jsonl").unlink()
        assert (score(moved), head(moved), moved.results.run().ok) == ("0.0%", before, True)


def test_a_packed_copy_is_the_same_source(listed):
    score(listed, {"logs/a.jsonl": chat_log("yes"), "logs/b.jsonl": chat_log("no")})
    assert score(listed, {"logs/a.jsonl.gz": gzip.compress(chat_log("yes").encode())}) == "50.0%"
    (listed.root / "logs/a.jsonl").unlink()
    assert score(listed) == "50.0%"


@pytest.mark.parametrize(("task", "runs_between"), [("t", False), ("t", True), (None, False)])
def test_shards_that_are_joined_and_deleted_count_once(listed, task, runs_between):
    shards = {f"logs/{each}.jsonl": chat_line(task, each) for each in ("no", "yes", "maybe")}
    score(listed, shards)
    listed.write({"logs/all.jsonl": "".join(shards.values())})
    if runs_between:
        score(listed)
    for name in shards:
        (listed.root / name).unlink()
    assert (score(listed), len(listed.results.list(selected=True))) == ("33.3%", 3)


@pytest.mark.parametrize(
    ("entries", "left"), [("'out'", "33.3%"), ("'out', 'l*/*.jsonl'", "66.7%")]
)
def test_a_deleted_log_that_is_no_longer_covered_is_replaced(listed, entries, left):
    score(listed, {"logs/a.jsonl": chat_log("yes yes yes")})
    shutil.rmtree(listed.root / "logs")
    files = {"benchmark.toml": f"recordings = [{entries}]", "out/a.jsonl": chat_log("no no")}
    assert score(listed, files) == left


def test_a_deleted_log_is_named_and_fails_the_gate_of_a_bundles_copy(listed, tmp_path):
    score(listed, {"logs/a.jsonl": chat_log("yes yes")})
    listed.cli("export", "--format", "bundle", "--output", str(tmp_path / "copy.db"))
    (listed.root / "logs/a.jsonl").unlink()
    for _ in range(2):
        (notice,) = listed.results.run().notices
        assert "2 slots rest on" in notice and "drop --whole logs/a.jsonl" in notice
    assert listed.results.faults() == []
    with Bench(listed.root, tmp_path / "copy.db") as copy:
        copy.results.run()
        assert "no log matches 'logs'" in copy.results.faults()[0]
        score(copy, {"logs/a.jsonl": chat_log("no no")})
        assert copy.results.faults() == []


def test_a_recording_under_other_names_keeps_its_judgments_and_overrides(paid, server):
    lines = chat_line(None, "yes") + chat_line(None, "no")
    score(paid, {"logs/a.jsonl": lines})
    paid.results.override(paid.results.list(eval="a/1")[0].id, "good", 0, reason="Wrong")
    (paid.root / "logs/a.jsonl").rename(paid.root / "logs/b.jsonl")
    score(paid)
    assert score(paid, {"logs/b.jsonl": lines + chat_line(None, "maybe")}) == "50.0%"
    paid.edit("benchmark.toml", "['logs']", "[{ path = 'logs', model = 'x/y', task = 'g' }]")
    assert score(paid) == "50.0%"
    paid.edit("benchmark.toml", ", task = 'g'", "")
    score(paid)
    (paid.root / "logs/b.jsonl").unlink()
    assert score(paid, {"logs/c.jsonl": chat_line(None, "maybe") + lines}) == "50.0%"
    assert len(server.requests) == 3
    assert paid.results.verify().ok


def test_a_log_that_is_renamed_and_changed_is_still_one_log(listed):
    score(listed, {"logs/old.jsonl": chat_line(None, "no"), "logs/a.jsonl": chat_log("no")})
    (listed.root / "logs/old.jsonl").rename(listed.root / "logs/new.jsonl")
    (listed.root / "logs/a.jsonl").unlink()
    score(listed, {"logs/b.jsonl": chat_log("no yes")})
    files = {"logs/new.jsonl": chat_line(None, "yes"), "logs/b.jsonl": chat_log("yes yes")}
    assert score(listed, files) == "100.0%"


def test_other_options_or_entries_replace_what_the_old_ones_gave(listed):
    listed.write({"logs/a.jsonl": chat_log("yes"), "other.jsonl": chat_log("no")})
    listed.write({"mine.jsonl": chat_log("yes", model="my/own")}).results.import_(
        listed.root / "mine.jsonl"
    )
    for entries, models in [
        ("{ path = 'logs', model = 'x/one' }", {"x/one": 100}),
        ("{ path = 'logs', model = 'x/two', task = 'g' }", {"x/two": 100}),
        ("'other.jsonl'", {"a/b": 0}),
        ("", {}),
    ]:
        listed.write({"benchmark.toml": f"recordings = [{entries}]"}).results.run()
        selected = listed.results.list(selected=True)
        assert {run.model: 100 * run.scores["yes"] for run in selected} == models | {"my/own": 100}


@pytest.mark.parametrize("choice", ["select", "revert"])
def test_a_persons_choice_stands_until_that_log_changes(listed, choice):
    score(listed, {"logs/a.jsonl": chat_log("no no")})
    point, first = listed.results.scores().position, listed.results.list(eval="t0")[0].id
    score(listed, {"logs/a.jsonl": chat_log("yes no")})
    getattr(listed.results, choice)(first if choice == "select" else point)
    assert (score(listed), score(listed, {"logs/b.jsonl": chat_line("u", "no")})) == (
        "0.0%",
        "0.0%",
    )
    assert score(listed, {"logs/a.jsonl": chat_log("yes yes")}) == "66.7%"


def test_a_reverted_import_does_not_compete(bench):
    bench.record("x")
    point = bench.results.scores().position
    for name, reward in (("wrong.jsonl", 0), ("right.jsonl", 1)):
        bench.results.revert(point)
        bench.write({name: chat_line("t", name, reward=reward, trial=0)})
        assert bench.results.import_(bench.root / name).problems == []
    assert bench.percentages()["a/b"] == 100


def test_a_record_that_names_no_slot_is_a_fault_until_it_is_mended_or_dropped(listed):
    score(listed, {"logs/a.jsonl": chat_log("yes") + '{"task_'})
    assert [each.split(" ")[0] for each in faults(listed)] == ["logs/a.jsonl:2:"]
    assert not listed.results.run().ok
    assert (score(listed, {"logs/a.jsonl": chat_log("yes")}), faults(listed)) == ("100.0%", [])
    for mend in (lambda: listed.results.drop("b.jsonl"), None):
        listed.write({"b.jsonl": chat_line("u", "yes") + f"{{{mend}"})
        listed.results.import_(listed.root / "b.jsonl")
        assert score(listed) and len(faults(listed)) == 1
        if mend:
            mend()
        else:
            listed.write({"b.jsonl": chat_line("u", "yes")}).results.import_(
                listed.root / "b.jsonl"
            )
        assert faults(listed) == []


def test_a_broken_record_that_names_its_slot_is_unresolved_and_no_fault(listed):
    broken = "".join(chat_line(n, "", error="crashed", messages=[]) for n in range(3))
    assert score(listed, {"logs/a.jsonl": broken + chat_log("yes")}) == "25.0–100.0%"
    assert faults(listed) == []


def test_numbered_runs_without_an_order_are_an_error(listed):
    files = {
        "logs/a.jsonl": chat_log("yes yes", trial=0),
        "logs/b.jsonl": chat_log("yes no", trial=0),
    }
    assert score(listed, files) == "50.0–100.0%"
    assert "logs/a.jsonl and logs/b.jsonl give different runs" in faults(listed)[0]
    (listed.root / "logs/a.jsonl").unlink()
    assert (score(listed), faults(listed)) == ("50.0%", [])
    listed.results.drop("logs/a.jsonl", whole=True)
    with pytest.raises(InputError, match="is listed"):
        listed.results.drop("logs/b.jsonl", whole=True)


@pytest.mark.parametrize("order", ["abc", "cba"])
def test_runs_without_numbers_or_an_order_are_further_repetitions(paid, server, order):
    files = {
        "a": chat_line("t", "no"),
        "b": chat_line("t", "yes"),
        "c": chat_line("t", "maybe", trial=0),
    }
    for name in order:
        found = score(paid, {f"logs/{name}.jsonl": files[name]})
    assert (found, len(server.requests), faults(paid)) == ("66.7%", 3, [])


def inspect_log(day, *samples):
    spec = {"task": "t", "model": "a/b", "created": f"2026-01-0{day}T00:00:00+00:00"}
    said = {"messages": [{"role": "assistant", "content": "x"}], "epoch": 1}
    rows = [said | {"id": n} | each for n, each in enumerate(samples)]
    return json.dumps({"version": 2, "status": "success", "eval": spec, "samples": rows})


def scored(value, **more):
    return {"scores": {"grade": {"value": value} | more}}


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_the_later_source_wins_errors_included(bench, order):
    error = {"error": {"message": "RateLimitError: 429"}}
    bench.write({"a": inspect_log(1, scored(1), scored(0)), "b": inspect_log(2, error, scored(1))})
    for name in order:
        bench.results.import_(bench.root / name)
    assert str(bench.results.scores().models[0]) == "50.0–100.0%"


def epochs(day, *values):
    return inspect_log(day, *(scored(v) | {"id": 0, "epoch": n} for n, v in enumerate(values, 1)))


def test_a_later_source_with_fewer_repetitions_has_them_all(bench):
    bench.write({"benchmark.toml": "recordings = ['logs']"})
    assert score(bench, {"logs/a.json": epochs(1, 0, 1, 1)}) == "66.7%"
    assert score(bench, {"logs/b.json": epochs(2, 0)}) == "0.0%"
    assert score(bench, {"logs/c.json": epochs(3, 0, 1)}) == "50.0%"
    assert score(bench, {"benchmark.toml": "recordings = ['logs/a.json']"}) == "66.7%"


def test_a_later_import_with_fewer_repetitions_has_them_all(bench):
    def imported(name, log):
        bench.write({name: log}).results.import_(bench.root / name)
        return str(bench.results.scores().models[0])

    imported("a.json", epochs(1, 1, 1, 1))
    point = bench.results.scores().position
    assert imported("a.json", epochs(2, 0)) == "0.0%"
    bench.results.revert(point)
    assert imported("b.json", epochs(3, 0, 1)) == "50.0%"


def test_a_sources_edit_comes_and_goes_with_it(bench):
    history = [{"value": 0}, {"value": 1, "provenance": {"author": "ann"}}]
    bench.write({"benchmark.toml": "recordings = ['a.json']"})
    versions = [scored(1, history=history), scored(0)] * 2
    found = [score(bench, {"a.json": inspect_log(1, each)}) for each in versions]
    assert found == ["100.0%", "0.0%"] * 2


def test_someone_elses_failure_is_judged_by_nobody(listed):
    failed = scored(0) | {"error": {"message": "RateLimitError: 429"}}
    cut = scored(0) | {"limit": {"type": "token", "limit": 5}}
    assert score(listed, {"logs/a.json": inspect_log(1, failed, cut)}) == "0.0–50.0%"


def test_rounding_noise_is_no_metric_and_a_scale_maps_a_range(bench):
    rewards = [{"near": 1.0000000000000002, "ten": 5, "n": 7}, {"near": -1e-17, "ten": 11, "n": 1}]
    bench.write({"a.jsonl": "".join(chat_line(n, "x", reward=r) for n, r in enumerate(rewards))})
    bench.results.import_(bench.root / "a.jsonl")
    bench.cli("import", "a.jsonl", "--scale", "ten=0:10")
    runs = bench.results.list(selected=True)
    expected = [{"near": 1, "ten": 0.5}, {"near": 0, "ten": None}]
    assert [run.scores for run in sorted(runs, key=lambda run: run.eval)] == expected
    judged = [e.payload for e in bench.results.log(type="judge_run_recorded")]
    assert [each.metrics for each in judged[-2:]] == [{"n": 7}, {"n": 1}]
    entry = "recordings = [{ path = 'a.jsonl', scale = { ten = [0, 20] } }]"
    assert score(bench, {"benchmark.toml": entry}) == "45.0%"
    assert (
        "no score 'tne'"
        in bench.results.import_(bench.root / "a.jsonl", scale="tne=0:1").problems[0]
    )
    with pytest.raises(InputError, match="two different numbers"):
        bench.results.import_(bench.root / "a.jsonl", scale="ten=10")


def test_a_file_that_may_be_a_log_is_read_or_named(listed):
    files = {
        "logs/a.jsonl.gz": gzip.compress(chat_line("a", "yes").encode()),
        "logs/b.jsonl": chat_line("b", "no").encode("utf-16"),
        "logs/c.zip": b"PK",
        "logs/README.md": "Logs.",
    }
    assert (score(listed, files), faults(listed)) == ("50.0%", [])
    (skipped,) = listed.results.run().imported.skipped
    assert "c.zip" in skipped
    score(listed, {"logs/d.jsonl.gz": gzip.compress(chat_line("d", "no").encode())[:30]})
    assert "d.jsonl.gz" in faults(listed)[0]


def test_a_session_that_is_copied_as_it_grows_is_one_recording(listed):
    lines = sample("claude-code/compaction.jsonl").read_text().splitlines(keepends=True)
    score(listed, {"logs/a.jsonl": "".join(lines), "logs/b.jsonl": "".join(lines[:2])})
    (selected,) = listed.results.list(selected=True)
    sizes = {run.id: len(listed.results.show(run.id).messages) for run in listed.results.list()}
    assert (len(sizes), max(sizes, key=sizes.get), faults(listed)) == (2, selected.id, [])


class Editor:
    """Edits a folder of logs at random. Each file's lines have tasks, trials and rewards."""

    def __init__(self, root, seed):
        self.rng, self.folder, self.past = random.Random(seed), root / "logs", []
        self.folder.mkdir()
        self.add(None)

    def lines(self, least=0):
        rng, lines = self.rng, []
        for _ in range(rng.randint(least, 4)):
            trial = {"trial": rng.randrange(3)} if rng.random() < 0.2 else {}
            answer, reward = rng.choice(["yes", "no", "maybe"]), rng.randrange(2)
            lines.append(chat_line(f"t{rng.randrange(3)}", answer, reward=reward, **trial))
        return "".join(lines)

    def edit(self):
        path = self.rng.choice(sorted(self.folder.iterdir()))
        self.past.append(path.read_text())
        edits = [self.regenerate, self.go_back, self.grow, self.lose, self.add, self.rename]
        self.rng.choice([*edits, self.touch])(path)

    def regenerate(self, path):
        path.write_text(self.lines(1))

    def go_back(self, path):
        path.write_text(self.rng.choice(self.past))

    def grow(self, path):
        path.write_text(path.read_text() + self.lines(1))

    def lose(self, path):
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(each for each in lines if self.rng.random() < 0.5))

    def add(self, _):
        self.regenerate(self.folder / f"{self.rng.randrange(10**9)}.jsonl")

    def rename(self, path):
        path.rename(self.folder / f"{self.rng.randrange(10**9)}.jsonl")

    def touch(self, path):
        os.utime(path, (moment := self.rng.randrange(10**9), moment))


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.long) for n in range(3, 30))]
)
def test_any_edits_leave_the_scores_of_a_fresh_store(bench, tmp_path, seed):
    bench.write({"benchmark.toml": "recordings = ['logs']"})
    editor = Editor(bench.root, seed)
    for step in range(15):
        report = bench.results.run()
        with Bench(bench.root, tmp_path / f"{step}.db") as fresh:
            expected = bounds(fresh.results.run()), len(faults(fresh))
        if report.imported.lost:
            assert report.models[0].percentage is None
            bench.results.drop()
        before = head(bench)
        assert (bounds(bench.results.run()), len(faults(bench))) == expected
        assert head(bench) == before
        editor.edit()
