"""What every scorecard says beside its scores, and the case that `show` gives."""

import html
import io
import json

import pytest

from openeval import EvalRun, JudgeRun
from openeval.core.events.payloads import InputFaultsNoted
from openeval.core.events.slots import IMPORTED, Slot
from openeval.core.scoring.selection import MetricMean, SelectionSummary
from support.viewing import viewing

SAID = [
    "2 runs truncated (cut at max_tokens, and judged as cut): my/agent 2.",
    "1 run blocked (refused by a provider's filter): my/agent 1.",
    "The score of my/agent spans replies from several models: v1 in 2 runs, v2 in 1 run.",
    "The judge secret/judge.py gave no scores for 1 run, and adds nothing there.",
    "The imported scorer steps is kept as a metric, and earns nothing. Mean: my/agent 4.5. "
    "If it is a score, --scale gives its range.",
]


def add(bench, name, eval, judgments=(), **fields):
    """Records and selects in separate appends, as a `select` long afterwards would."""
    run = EvalRun(f"eval_{name}", eval, "my/agent", 1, **fields)
    judged = [JudgeRun(f"judge_{name}{i}", run.id, **each) for i, each in enumerate(judgments)]
    with bench.results.change() as (writer, of):
        writer.append(of.id, run, *judged)
    with bench.results.change() as (writer, of):
        slot = Slot(run.id, {each.judge: each.id for each in judged})
        writer.select(of.id, "imported", [(run.slot, slot)])


def measured(steps):
    return {"judge": IMPORTED, "metrics": {"steps": steps}}


@pytest.fixture
def unusual(bench):
    bench.record("Done.", model="my/plain")
    silent = {"judge": "secret/judge.py"}
    add(bench, "a", "a", [measured(2), silent], state="truncated", served_by=["v1"])
    add(bench, "b", "b", [measured(7)], state="truncated", served_by=["v1", "v2"])
    add(bench, "c", "c", [measured(float("nan"))], state="blocked", has_evidence=False)
    return bench


def exported(bench, format):
    stream = io.BytesIO()
    bench.results.export(format, stream)
    return stream.getvalue().decode()


def test_every_scorecard_says_what_the_selected_runs_hold(unusual):
    card = unusual.results.scores()
    assert card.notes[1:] == unusual.results.why().notes == SAID
    assert card.selections == {
        "my/plain": SelectionSummary(),
        "my/agent": SelectionSummary(
            {"truncated": 2, "blocked": 1},
            {"v1": 2, "v2": 1},
            {"secret/judge.py": 1},
            {"steps": MetricMean(4.5, 2)},
        ),
    }
    texts = [unusual.cli(command).stdout for command in ("scores", "why")]
    texts += [exported(unusual, "markdown").replace("`", ""), exported(unusual, "html")]
    with viewing(unusual.results) as viewer:
        texts.append(viewer.get("/").text)
        assert json.loads(viewer.get("/scores.json").body)["notes"] == card.notes
        assert "secret" not in viewer.get("/", private=1).text
        assert "truncated" not in viewer.get("/", model="my/plain").text
    for text in texts:
        assert [each for each in SAID if each not in " ".join(html.unescape(text).split())] == []
    assert SAID[0] in unusual.cli("list").stdout
    assert unusual.results.why("my/plain").notes == []


def test_the_viewer_says_what_keeps_a_gate_from_passing(bench):
    bench.record("Done.")
    with bench.results.change() as (writer, run):
        writer.append(run.id, InputFaultsNoted(writer.put_json(["secret.jsonl is cut short."])))
    (note,) = bench.results.scores().notes
    with viewing(bench.results) as viewer:
        assert note in viewer.get("/").text
        hidden = viewer.get("/", private=1).text
    assert "No gate passes" in hidden and "secret" not in hidden


def test_the_counts_follow_the_selection_at_every_point(unusual):
    results = unusual.results
    before = results.scores()
    add(unusual, "huge", "a", [measured(1e30)])
    add(unusual, "again", "a", [measured(0.1)], served_by=["v2"])
    for _ in ("live", "rebuilt"):
        assert results.scores().selections["my/agent"] == SelectionSummary(
            {"truncated": 1, "blocked": 1}, {"v1": 1, "v2": 2}, {}, {"steps": MetricMean(3.55, 2)}
        )
        assert results.scores(as_of=before.position) == before
        results.rebuild()
    results.remove_models("my/agent")
    assert results.scores().notes == []
    results.revert(before.position)
    assert results.scores().selections == before.selections


def test_diff_follows_the_scorecard_when_two_judges_score_one_criterion(bench):
    results = bench.results
    bench.record("Done.", eval="a")
    add(bench, "a", "a", [{"judge": j, "scores": {"x": n}} for n, j in enumerate("pq")])
    before = results.scores()
    with results.change() as (writer, run):
        ((key, slot),) = writer.slots(run.id).items()
        writer.select(run.id, "selected", [(key, slot.judged("p", slot.judgments["p"]))])
    (change,) = results.diff(before.position).models
    assert (change.before.percentage, change.after.percentage) == (100, 0)
    assert list(change.parts) == ["reselection"]
    assert bench.percentages() == {"my/agent": 0}
    assert results.scores().notes[0].startswith("Several judges scored x for 1 run")
    assert not before.passes(0)


class Reads:
    name, version, in_process = "reads", "1", True

    def judge(self, ctx, options):
        return {"scores": {"right": ctx.response.text == ctx.data["target"]}}


def test_an_eval_of_a_cases_file_shows_the_row_that_its_judge_saw(bench, server):
    results, top = bench.results, 'models = ["local/small"]\nrepetitions = 1\n[judges.reads]'
    results.registry.put("judges", Reads())
    bench.settings(server, top)
    bench.write({"evals/qa/prompt.md": "{{q}}", "evals/qa/cases.csv": "id,q,target\n1,Two?,Deux"})
    first = results.run().position
    bench.edit("evals/qa/cases.csv", "Deux", "Zwei")
    results.run()
    (run,) = results.list()
    assert results.show(run.id, as_of=first).data["target"] == "Deux"
    row = results.show(run.id).data
    assert (row["q"], row["target"]) == ("Two?", "Zwei")
    assert json.loads(exported(bench, "jsonl"))["data"] == row
    assert results.show(run.id, as_of=run.position + 1).data["target"] == "Deux"
    with viewing(results) as viewer:
        assert "Zwei" in viewer.get("/run/metrics", id=run.id).text
        assert "Zwei" not in viewer.get("/run/metrics", id=run.id, private=1).text
