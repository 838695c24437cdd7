"""Listed logs in a store of the first release, which noted no claims.

It holds, each as a model of its own: a log regenerated back and forth, two that clashed, one that
lost a line, an import by name, and a version that a person reverted. A model judged each recording.
"""

import gzip
from pathlib import Path

import pytest

from support.bench import Bench
from support.recordings import chat_log

FROZEN = Path(__file__).parents[1] / "formats" / "format-1-listed.db.gz"
LOGS = {
    "logs/back.jsonl": chat_log("no no no yes", model="m/back"),
    "logs/one.jsonl": chat_log("no", model="m/clash"),
    "logs/two.jsonl": chat_log("yes", model="m/clash"),
    "logs/short.jsonl": chat_log("yes", model="m/short"),
    "logs/undone.jsonl": chat_log("yes", model="m/undone"),
}


@pytest.fixture
def bench(tmp_path):
    (store := tmp_path / "old.db").write_bytes(gzip.decompress(FROZEN.read_bytes()))
    with Bench(tmp_path / "bench", store) as made:
        yield made


def test_the_first_run_corrects_selections_and_calls_no_model(bench):
    then = {"m/back": 100, "m/clash": 100, "m/named": 100, "m/short": 100, "m/undone": 50}
    point = bench.results.scores().position
    assert bench.percentages() == then
    bench.results.checkout()
    assert bench.write(LOGS).results.plan().estimate.calls == 0
    assert bench.results.run().counts["failed"] == 0
    assert bench.percentages() == then | {"m/back": 62.5, "m/short": None}
    assert bench.percentages(as_of=point) == then
    head = bench.results.scores().head
    assert (bench.results.run().head, bench.results.verify().ok) == (head, True)
    bench.write({"logs/one.jsonl": LOGS["logs/one.jsonl"] + "\n"})
    assert (bench.results.run().ok, bench.percentages()["m/clash"]) == (True, 75)


def test_a_misread_log_fails_gates_until_that_reading_is_dropped(bench):
    bench.results.checkout()
    bench.write(LOGS).results.run()
    bench.results.run()
    (fault,) = bench.results.faults()
    assert "`openeval drop logs/one.jsonl`" in fault
    bench.results.drop("logs/one.jsonl")
    bench.results.run()
    assert (bench.percentages()["m/clash"], bench.results.faults()) == (75, [])
