"""Which eval runs a filter finds."""

import pytest

from openeval import InputError
from openeval.store.queries.matching import matching_runs


def found(bench, where, **options):
    with bench.results.ledger.read() as reader:
        run = bench.results.require_run(reader)
        return matching_runs(reader, run, reader.head().position, where, **options)


def test_a_filter_finds_runs_selected_or_not(bench, each_database):
    old = bench.record("a", data={"doc": {"topic": "law"}}, tokens={"input": 5, "output": 9})
    new = bench.record("b", repetition=1, data={"doc": {"topic": "law"}})
    other = bench.record("c", eval="other", data={"doc": {"topic": "art"}})
    assert found(bench, []).eval_runs == [other.id, old.id, new.id]
    assert found(bench, "data.doc.topic=law").eval_runs == [old.id, new.id]
    assert found(bench, "data.Doc.topic=law", selected=True).eval_runs == [new.id]
    assert found(bench, ["state=completed", "metric.tokens.output>8"]).eval_runs == [old.id]
    assert found(bench, "data.doc.topic=lav").remarks == [
        "Only where data.doc.topic=lav.",
        "Nothing has data.doc.topic=lav. Did you mean 'law'?",
    ]
    with pytest.raises(InputError, match=r"Did you mean 'data\.doc\.topic'"):
        found(bench, "data.topic=law")
