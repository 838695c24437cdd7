"""The score follows the files, and what was paid for is not paid for again."""

import os

import openeval
from support.model_server import ModelServer
from support.plugins import Site

RUBRIC = "## Criterion: fits — Fits\n\nPass if it says {{target}}.\n"


def cases(*rows, header="id,q,target"):
    return {"evals/e/cases.csv": "\n".join([header, *rows])}


def quiz(bench, server):
    bench.settings(server, 'models = ["local/small"]\nrepetitions = 1')
    bench.write(
        {"evals/e/prompt.md": "{{q}}", "evals/e/judge.md": RUBRIC} | cases("1,One?,a", "2,Two?,b")
    )
    bench.results.run()
    assert server.take() == (2, 2)
    return bench


def test_a_column_that_the_rubric_does_not_read_costs_nothing(bench, server):
    quiz(bench, server).write(
        cases("1,One?,a,x", "2,Two?,b,y", header="id,q,target,note")
    ).results.run()
    bench.write(cases("1,One?,a,z", "2,Two?,c,y", header="id,q,target,note")).results.run()
    assert server.take() == (0, 1)


def test_renaming_costs_nothing_and_keeps_a_persons_score(bench, server):
    results = quiz(bench, server).results
    results.override(results.list(eval="e/1")[0].id, "fits", 0, reason="Wrong.")
    spent = results.log(type="eval_run_recorded")
    os.rename(bench.root / "evals/e", bench.root / "evals/f")
    assert (results.plan().estimate.calls, results.run().models[0].percentage) == (0, 50)
    assert [run.eval for run in results.list(selected=True)] == ["f/1", "f/2"]
    assert [
        each.payload.cost_usd for each in results.log(type="eval_run_recorded")[len(spent) :]
    ] == [0, 0]
    bench.edit("evals/f/judge.md", "says", "holds")
    assert (results.run().ok, server.take()) == (True, (0, 2))
    os.rename(bench.root / "evals/f", bench.root / "evals/e")
    assert (results.run().models[0].percentage, server.take(), results.verify().ok) == (
        50,
        (0, 0),
        True,
    )


def test_a_renamed_evals_override_keeps_its_author(bench, server):
    with openeval.open(quiz(bench, server).root, actor="ada") as hers:
        hers.override(hers.list(eval="e/1")[0].id, "fits", 0, reason="Wrong.")
    os.rename(bench.root / "evals/e", bench.root / "evals/f")
    bench.results.run()
    (override,) = bench.results.show(bench.results.list(eval="f/1")[0].id).overrides
    assert override.actor == "ada"


def test_renumbered_cases_keep_their_answers_and_equal_ones_share_none(bench, server):
    quiz(bench, server).write(cases("1,Zero?,z", "2,One?,a", "3,Two?,b", "4,Two?,b"))
    assert (bench.results.run().models[0].percentage, server.take()) == (100, (2, 2))


def test_another_server_is_another_model_unless_a_revision_names_it(bench, server):
    top = 'models = ["local/small"]\nrepetitions = 1'
    quiz(bench, server)
    with ModelServer() as other:
        for where, revision, calls in [
            (other, "", (2, 2)),
            (server, "", (0, 0)),
            (server, 'revision = "a"', (2, 2)),
            (other, 'revision = "a"', (0, 0)),
            (other, 'models.small.revision = "b"\nrevision = "a"', (2, 2)),
        ]:
            bench.settings(where, top, provider=revision)
            assert (bench.results.run().ok, where.take()) == (True, calls)


def test_an_address_from_the_environment_counts_without_its_key(bench, server, monkeypatch):
    quiz(bench, server)
    bench.settings(server, 'models = ["ollama/small"]\nrepetitions = 1')
    with ModelServer() as other:
        for address, calls in [(server.url, 2), (other.url, 2), (server.url + "/", 0)]:
            monkeypatch.setenv("OLLAMA_BASE_URL", address.replace("//", f"//me:hunter{calls}@"))
            assert bench.results.run().ok
            assert server.take()[0] + other.take()[0] == calls


def test_a_rubric_with_a_placeholder_and_no_data_is_not_sent(bench, server):
    bench.settings(server, "")
    bench.write({"judge.md": "## Criterion: right — Right\nThe answer is {{target}}."})
    run = bench.record("4")
    assert not bench.results.rejudge().ok and server.take() == (0, 0)
    assert "{{target}} has no value" in bench.results.show(run.id).judgments[0].error


def test_editing_a_plugin_that_is_not_released_redoes_its_work(bench, tmp_path, monkeypatch):
    site = Site(tmp_path / "site", monkeypatch)
    source = """import mine_words
class Agent:
    name, uses_model = "mine", False
    async def run(self, task):
        task.recorder.say("assistant", mine_words.ANSWER)
class Judge:
    name, version = "mine", "1"
    def judge(self, ctx, options):
        return {"scores": {"ok": ctx.response.text == "yes"}}
@openeval.hookimpl
def openeval_candidates(): return [Agent()]
@openeval.hookimpl
def openeval_judges(): return [Judge()]
"""
    site.install("mine", source)
    settings = 'models = ["mine/x"]\nrepetitions = 1\ncandidate.agent = "mine"\n[judges.mine]'
    bench.write({"benchmark.toml": settings, "evals/e/prompt.md": "Well?"})
    for answer, wanted, score in [("no", "yes", 0), ("yes", "yes", 100), ("yes", "maybe", 0)]:
        (site.folder / "mine_words.py").write_text(f"ANSWER = {answer!r}")
        (site.folder / "mine.py").write_text(
            "import openeval\n" + source.replace('== "yes"', f"== {wanted!r}")
        )
        assert bench.json("run")["models"][0]["percentage"] == score
    assert bench.json("plan")["work"] == []
