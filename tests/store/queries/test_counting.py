"""Every output gives the scorecard's answer."""

import io
import json

import pytest

from support.viewing import viewing

CRASHES = "def judge(ctx):\n    raise ValueError('Broken')\n"


def imported(bench, *rows):
    """Each row is an eval, a model and its scores."""
    messages = [{"role": "user", "content": "Do it."}, {"role": "assistant", "content": "Done."}]
    lines = (json.dumps({"eval": e, "model": m, "messages": messages, **s}) for e, m, s in rows)
    bench.write({"log.jsonl": "\n".join(lines)})
    bench.results.import_(
        bench.root / "log.jsonl", task_field="eval", score_fields=list(rows[0][2])
    )


def exported(bench, format):
    stream = io.BytesIO()
    bench.results.export(format, stream)
    return stream.getvalue().decode()


@pytest.mark.parametrize("declared", ["", "criteria = {'reward': {}}\n"])
def test_an_imported_score_beside_our_crashed_judge_is_unresolved(bench, declared):
    imported(bench, ("task", "my/agent", {"reward": 1}))
    bench.write({"judge.py": declared + CRASHES})
    bench.results.rejudge()
    (run,) = bench.results.list()
    assert bench.percentages() == {"my/agent": None}
    assert run.scores == json.loads(exported(bench, "jsonl"))["scores"] == {"reward": None}
    assert ",reward,,,0,1," in exported(bench, "csv")
    (criterion,) = bench.results.why().models[0].evals[0].criteria
    assert (criterion.value, criterion.scores[0].value) == (None, None)
    with viewing(bench.results) as viewer:
        assert "Broken" in viewer.get(f"/run?id={run.id}").text


def test_scores_that_are_switched_off_are_not_listed(bench):
    imported(bench, ("task", "my/agent", {"reward": 1, "style": 0}))
    bench.write({"benchmark.toml": 'imported_scores = ["style"]'})
    bench.write({"judge.py": "def judge(ctx):\n    return {'scores': {'ours': 1}}\n"})
    bench.results.rejudge()
    assert bench.results.list()[0].scores == {"style": 0, "ours": 1}


def test_reports_name_no_winner_while_a_third_model_may_be_as_good(bench):
    rows = []
    for index in range(8):
        for model, score in (("a/best", 0.6), ("a/second", 0.55), ("a/noisy", index % 2)):
            rows.append((f"e{index}", model, {"reward": score}))
    imported(bench, *rows)
    assert bench.results.compare("a/best", "a/second").better == "a/best"
    for format in ("markdown", "html"):
        assert "No clear winner. The data cannot tell a/best and a/noisy" in exported(bench, format)
