"""A store that a release wrote opens, whole, in every later one."""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

import openeval
from openeval import StoreError
from openeval.core.codec import strict_json
from openeval.core.events import payloads as events
from support import older_store
from support.bench import Bench
from support.needs import program

FORMATS = Path(__file__).with_name("formats")
STORES = ["format-1", "format-1-later", "format-1-spending", "format-1-labelled"]
SECOND = json.loads((FORMATS / "format-1-second.json").read_text())
"""By benchmark run, what the store that `freeze_store.py` made must show."""


def within(expected, found):
    """Later releases may add keys, and change nothing else."""
    if isinstance(expected, dict):
        return {key: within(each, found.get(key)) for key, each in expected.items()}
    if isinstance(expected, list) and len(expected) == len(found):
        return list(map(within, expected, found))
    return found


def thaw(tmp_path, name):
    store = tmp_path / f"{name}.db"
    store.write_bytes(gzip.decompress((FORMATS / f"{name}.db.gz").read_bytes()))
    return Bench(tmp_path / "bench", store)


@pytest.fixture
def frozen(tmp_path):
    with thaw(tmp_path, "format-1") as bench:
        yield bench


@pytest.mark.parametrize("name", STORES)
def test_format_1_opens_whole(tmp_path, name):
    with thaw(tmp_path, name) as bench:
        check_whole(bench.results, json.loads((FORMATS / f"{name}.json").read_text()))


def test_a_frozen_signature_still_holds(tmp_path):
    program("ssh-keygen")
    with thaw(tmp_path, "format-1-labelled") as bench:
        report = bench.results.verify(signers=FORMATS / "format-1-labelled.signers")
    assert report.ok and len(report.signatures) == 1


@pytest.mark.parametrize("run", SECOND)
def test_the_second_store_opens_whole_and_costs_no_call(tmp_path, run):
    with (
        thaw(tmp_path, "format-1-second") as bench,
        openeval.open(bench.root, store=bench.store, run=run) as results,
    ):
        check_whole(results, SECOND[run])
        results.checkout()
        if run == older_store.RUN:  # OpenEval keeps no file of settings.
            bench.write({"benchmark.toml": older_store.SETTINGS})
        plan = results.plan()
    assert (plan.estimate.calls, [item for item in plan.work if item.is_due]) == (0, [])


def test_the_second_store_holds_all_that_the_first_lacks(tmp_path, frozen):
    program("ssh-keygen")
    with thaw(tmp_path, "format-1-second") as bench:
        log = [each for run in SECOND for each in log_of(bench, run)]
        assert bench.results.verify(signers=FORMATS / "format-1-second.signers").ok
        assert any(each.corrected for each in bench.results.scores(corrected=True).models)
        assert len(bench.results.list(where=["data.topic=sums", "tag.length=long"])) == 1
    assert {each.type for each in (*log, *frozen.results.log())} == set(events.PAYLOADS)
    used = {name for each in log for name, value in vars(each.payload).items() if value}
    assert used >= {"extract", "tags", "batched", "stopped_early", "checks", "schema"}


def log_of(bench, run):
    with openeval.open(bench.root, store=bench.store, run=run) as results:
        return list(results.log())


def check_whole(results, expected):
    assert results.verify(head=expected["head"]).problems == []
    for _ in ("as stored", "replayed"):
        found = {
            "head": results.scores().head,
            "scores": {point: results.scores(as_of=point).models for point in expected["scores"]},
            "eval_runs": [results.show(each.id) for each in results.list()],
        }
        assert within(expected, json.loads(strict_json(found))) == expected
        results.rebuild()


def test_format_1_takes_new_work_and_costs_no_call(frozen, server):
    frozen.results.checkout()
    before, plan = frozen.percentages(), frozen.results.plan()
    due = {(item.judge, item.reason) for item in plan.work if item.is_due}
    assert (plan.estimate.calls, due) == (0, {("judge.py", "how a judge sees its files changed")})
    assert frozen.results.run().ok and frozen.percentages() == before
    assert not any(item.is_due for item in frozen.results.plan().work)
    frozen.record("One more", eval="ask")
    assert frozen.results.verify().ok


def test_an_older_event_is_upgraded_on_reading(frozen, monkeypatch):
    @dataclass(frozen=True)
    class Later(events.Payload):
        TYPE, VERSION = "operation_finished", 2
        succeeded: bool

    monkeypatch.setitem(events.PAYLOADS, Later.TYPE, Later)
    monkeypatch.setitem(
        events.UPGRADES, (Later.TYPE, 1), lambda old: {"succeeded": old["state"] == "completed"}
    )
    (first, *_) = frozen.results.log(type=Later.TYPE)
    assert (first.version, first.payload, frozen.results.verify().ok) == (1, Later(True), True)
    with frozen.results.change() as (writer, run):
        writer.append(run.id, Later(False))
    monkeypatch.undo()
    with pytest.raises(StoreError, match="'operation_finished' event of version 2"):
        frozen.results.log()
