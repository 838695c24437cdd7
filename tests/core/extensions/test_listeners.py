import json
import sys
from contextlib import suppress

import pytest

import openeval
from openeval.core.events.payloads import SnapshotNamed
from support.plugins import site as site

LISTENER = """
calls = []

@openeval.hookimpl
def openeval_committed(events):
    calls.append(events)
"""
CODE_JUDGE = {"judge.py": "def judge(ctx):\n    return {'scores': {'fine': 1}}\n"}


@pytest.fixture
def results(site, bench):
    site.install("ears", LISTENER)
    with openeval.open(bench.write(CODE_JUDGE).root, store=bench.store) as opened:
        record(opened)
        yield opened


def record(results, answer="Yes."):
    results.record(eval="task", model="a/b", messages=[{"role": "assistant", "content": answer}])


def heard():
    return [event for call in sys.modules["ears"].calls for event in call]


def logged(results):
    with results.ledger.read() as reader:
        return list(reader.events())


def test_a_listener_hears_the_log_and_no_rehearsal_or_copy(results, tmp_path):
    results.plan()
    results.rejudge(preview=True)
    results.rejudge()
    results.snapshot("first")
    results.rebuild()
    assert results.verify().ok
    results.export("bundle", tmp_path / "copy.db")
    assert heard() == logged(results) and all(sys.modules["ears"].calls)


def test_what_is_undone_is_never_told(results):
    with suppress(KeyError), results.change() as (writer, run):
        writer.append(run.id, SnapshotNamed("rolled-back", None))
        raise KeyError
    with results.change() as (writer, run):
        with suppress(KeyError), writer.savepoint() as part:
            part.append(run.id, SnapshotNamed("undone", None))
            raise KeyError
        writer.append(run.id, SnapshotNamed("kept", None))
    names = [each.payload.name for each in heard() if isinstance(each.payload, SnapshotNamed)]
    assert names == ["kept"] and heard() == logged(results)


def test_a_long_append_comes_in_batches_of_copies(results):
    payloads = [SnapshotNamed(f"s{number}", None) for number in range(2001)]
    with results.change() as (writer, run):
        writer.append(run.id, *payloads)
    assert [len(call) for call in sys.modules["ears"].calls[-2:]] == [2000, 1]
    assert heard() == logged(results) and heard()[-1].payload is not payloads[-1]


def test_an_append_can_be_read_by_the_time_it_is_told(site, bench):
    reads = f"calls.append(openeval.open(store={str(bench.store)!r}).log()[-1].position)"
    site.install("ears", LISTENER.replace("calls.append(events)", reads))
    with openeval.open(bench.root, store=bench.store) as results:
        record(results)
        assert sys.modules["ears"].calls == [logged(results)[-1].position]


def test_a_listener_that_prints_and_exits_harms_nothing(site, bench, caplog):
    rude = "import os; print('a'); os.system('echo b'); raise SystemExit(events[0].position)"
    site.install("crude", LISTENER.replace("calls.append(events)", rude))
    site.install("ears", LISTENER)
    with openeval.open(bench.write(CODE_JUDGE).root, store=bench.store) as results:
        record(results)
        results.snapshot("first")
        assert heard() == logged(results) and caplog.text.count("crude 1.2") == 1
    done = bench.cli("rejudge", "--json")
    assert json.loads(done.stdout)["models"][0]["percentage"] == 100
    assert done.stderr.count("crude 1.2") == 1 and "a\nb\n" in done.stderr
    assert bench.json("plugins")[-1]["provides"] == {"listeners": ["openeval_committed"]}
