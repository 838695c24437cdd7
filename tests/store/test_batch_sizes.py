"""A store is read in batches, pages and parts. Their sizes change no answer."""

import io
import json
import random

import pytest

from openeval.cli.terminal import say_json, table
from openeval.core.codec import strict_json
from openeval.core.events.payloads import JudgeRun
from openeval.core.judging.judgment import CriterionScore, JudgeDetail, Judgment
from openeval.core.recording.citations import Citation
from openeval.store.queries.log import log
from support.bench import Bench
from support.large_store import RUN, fill

TINY = {
    "store.projections.slots._CELLS_AT_ONCE": 2,
    "store.projections.slots._REMEMBERED": 5,
    "store.projections.states._PAGE": 7,
    "store.ledger.reader._PAGE_BYTES": 3000,
    "store.ledger.reachable_blobs._REMEMBERED": 2,
    "store.ledger.reachable_blobs._KEPT_BYTES": 900,
    "store.db.bulk._LONG": 150,
    "store.db.scratch._HELD": 20,
    "store.queries._diff_slots._BATCH": 5,
    "cli.terminal._BLOCK": 50,
}


@pytest.fixture
def results(bench):
    fill(bench.results, ["a/1", "a/10", "a/2", "b"], ["lab/x", "lab/y"], repetitions=11, judges=1)
    return bench.results


def shrink(monkeypatch):
    for name, size in TINY.items():
        monkeypatch.setattr(f"openeval.{name}", size)


def answers(results):
    written = io.BytesIO()
    results.export("csv", written)
    found = results.verify(), results.log(), results.list(), results.diff(0)
    return [*map(strict_json, found), written.getvalue()]


@pytest.mark.usefixtures("each_database")
def test_tiny_batches_give_the_same_answers(results, monkeypatch):
    start = results.scores()
    results.remove_models("lab/x")
    usual = answers(results)
    shrink(monkeypatch)
    assert answers(results) == usual
    results.revert(start.position)
    monkeypatch.undo()
    assert results.scores().models == start.models and results.verify().ok


@pytest.mark.parametrize("is_tiny", [False, True])
def test_verify_follows_every_citation(results, monkeypatch, is_tiny):
    if is_tiny:
        shrink(monkeypatch)
    run, lost = results.show(results.list()[0].id), "0" * 64
    with results.write() as writer:
        for at, recording in enumerate([run.recording, lost]):
            cited = Citation("response", quote="binds", recording=recording, span=[0, 5])
            detail = JudgeDetail(Judgment({"c": CriterionScore(1, "", [cited])})).encode()
            judged = JudgeRun(
                f"judge_{at}", run.id, "j", scores={"c": 1}, detail=writer.put(detail)
            )
            writer.append(RUN, judged)
    report = results.verify()
    assert [(each.position - report.position, each.message) for each in report.problems] == [
        (-1, "judge_0, 'c': The quote is not at its place in the recording."),
        (0, f"The blob {lost} is missing."),
    ]
    assert report.citations == 88 * 3 + 1


@pytest.mark.usefixtures("each_database")
def test_long_blobs_among_short_ones_are_copied_and_checked(bench, tmp_path):
    for size in (10, 200_000, 200_001, 11):
        bench.record(random.Random(size).randbytes(size).hex())
    for point in (None, bench.results.scores().position - 1):
        bench.results.export("bundle", tmp_path / "copy.db", as_of=point)
        with Bench(tmp_path / "other", tmp_path / "copy.db") as copy:
            report = copy.results.verify()
        assert report.ok and report.blobs == bench.results.verify().blobs


def test_streamed_json_is_the_json_of_the_whole(results, monkeypatch, capsys):
    shrink(monkeypatch)
    for found in (log(results), results.scores(by="eval"), results.diff(0), []):
        say_json(found)
        assert json.loads(capsys.readouterr().out) == json.loads(strict_json(found))


def test_a_long_table_is_as_wide_as_its_last_row():
    lines = table([*[["a", "1"]] * 2500, ["日本語", "100"]], right=(1,))
    assert (lines[0], lines[-1]) == ("a         1", "日本語  100")


def test_the_api_gives_plain_lists_however_long(bench):
    fill(bench.results, [f"e{n}" for n in range(700)], ["lab/x"], repetitions=1, judges=2)
    runs, entries = bench.results.list(), bench.results.log()
    assert (type(runs), len(runs), type(entries)) == (list, 700, list) and len(entries) > 2100
