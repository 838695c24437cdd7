"""A store that a release wrote opens, whole, in every later one."""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from openeval import StoreError
from openeval.core.codec import strict_json
from openeval.core.events import payloads as events
from support.bench import Bench
from support.needs import program

FORMATS = Path(__file__).with_name("formats")
STORES = ["format-1", "format-1-later", "format-1-spending", "format-1-labelled"]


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


def test_every_kind_of_event_is_in_a_frozen_store(tmp_path):
    kinds = set()
    for name in STORES:
        with thaw(tmp_path, name) as bench:
            kinds |= {event.type for event in bench.results.log()}
    assert kinds == set(events.PAYLOADS)


@pytest.mark.parametrize("name", STORES)
def test_format_1_opens_whole(tmp_path, name):
    with thaw(tmp_path, name) as bench:
        check_whole(bench.results, json.loads((FORMATS / f"{name}.json").read_text()))


def test_a_frozen_signature_still_holds(tmp_path):
    program("ssh-keygen")
    with thaw(tmp_path, "format-1-labelled") as bench:
        report = bench.results.verify(signers=FORMATS / "format-1-labelled.signers")
    assert report.ok and len(report.signatures) == 1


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
