"""Slips of a small judge model that have one possible meaning cost no second request."""

import pytest

from support.model_server import calls

CITED = {"evidence": [{"kind": "response"}]}
SCORED = {"reason": "It is right.", "value": 1}


@pytest.mark.parametrize(
    ("scores", "percentage", "requests"),
    [
        ({"fine": CITED} | SCORED, 100, 1),
        (CITED | SCORED, 100, 1),
        ({"fine": SCORED | {"evidence": [{"kind": "metric", "id": "other"}]}}, 100, 1),
        ({"fine": CITED | SCORED, "value": 0}, None, 4),
        ({"fine": SCORED | {"evidence": [{"kind": "metric", "id": "invented"}]}}, None, 4),
    ],
)
def test_only_a_slip_with_one_meaning_is_put_right(bench, server, scores, percentage, requests):
    bench.settings(server, "")
    bench.write({"judge.md": "## Criterion: fine — Fine\n\nCompare with {{other}}.\n"})
    bench.record("Yes.", data={"other": "No."})
    server.judge = lambda request: calls("submit_judgment", {"scores": scores})
    assert bench.results.rejudge().models[0].percentage == percentage
    assert (server.take(), bench.results.verify().problems) == ((0, requests), [])


@pytest.mark.parametrize(("ending", "percentage"), [("wordwords", 100), ("wordword", None)])
def test_a_quote_that_the_schema_cut_loses_its_last_word(bench, server, ending, percentage):
    bench.settings(server, "")
    bench.write({"judge.md": "## Criterion: fine — Fine\n"})
    bench.record("A" * 10 + " word" * 40)
    cited = {"kind": "response", "quote": f"{'A' * 10}{' word' * 20} {ending}"}
    scores = {"fine": SCORED | {"evidence": [cited]}}
    server.judge = lambda request: calls("submit_judgment", {"scores": scores})
    assert bench.results.rejudge().models[0].percentage == percentage
