"""What the first release paid for costs nothing again, and still follows the files."""

from contextlib import contextmanager

import pytest

from openeval.core.benchmark import judge_specs, loading
from openeval.core.codec import compact
from openeval.core.events.payloads import JudgeRun
from openeval.store.work import commits
from support.model_server import says
from support.plugins import Site

ONE_MODEL = 'models = ["local/small"]\nrepetitions = 1'
JUDGE = """import os, mine_words
uses_model = True
async def judge(ctx):
    await ctx.model(ctx.data["q"])  # See README.md.
    return {"scores": {"ok": %s}}
"""
PLUGIN = """import mine_words
class Agent:
    name, uses_model = "mine", False
    async def run(self, task):
        task.recorder.say("assistant", str(mine_words.OK))
@openeval.hookimpl
def openeval_candidates(): return [Agent()]
"""


@pytest.fixture
def words(tmp_path, monkeypatch):
    site = Site(tmp_path / "site", monkeypatch)
    (site.folder / "mine_words.py").write_text("OK = True")
    yield site
    site.uninstall_all()


@contextmanager
def first_release():
    """It kept no outside code or reads, and froze all of an eval's folder."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (judge_specs, loading):
            patch.setattr(module, "compact", lambda each: without_code(compact(each)))
        patch.setattr(judge_specs, "unread_documents", lambda *_: set())
        patch.setattr(commits, "JudgeRun", lambda *fields, **later: JudgeRun(*fields))
        yield


def without_code(fields):
    return {name: value for name, value in fields.items() if name != "code"}


def quiz(bench, server, verdict="mine_words.OK", judge=""):
    server.judge = lambda request: says("Fine.")
    bench.settings(server, ONE_MODEL, judge=judge)
    files = {"prompt.md": "{{q}}", "cases.csv": "id,q\n1,One?", "judge.py": JUDGE % verdict}
    return bench.write({f"evals/e/{name}": text for name, text in files.items()})


def outcome(bench, server):
    return bench.results.run().models[0].percentage, sum(server.take())


def calls(bench):
    return bench.results.plan().estimate.calls


def test_a_judgment_stands_for_the_code_that_the_next_run_saw(bench, server, words):
    with first_release():
        assert outcome(quiz(bench, server), server) == (100, 2)
    assert outcome(bench, server) == (100, 0)
    for source, expected in [("OK = False", (0, 1)), ("OK = True  # Again.", (100, 0))]:
        (words.folder / "mine_words.py").write_text(source)
        assert outcome(bench, server) == expected
    bench.write({"evals/e/cases.csv": "id,q,note\n1,One?,x"})
    assert outcome(bench, server) == (100, 0)


def test_a_plugins_recording_stands_for_the_code_that_the_next_run_saw(bench, words):
    words.install("mine", PLUGIN)
    settings = 'models = ["mine/x"]\nrepetitions = 1\ncandidate.agent = "mine"'
    judge = 'def judge(ctx): return {"scores": {"ok": True}}'
    bench.write({"benchmark.toml": settings, "evals/e/prompt.md": "Well?", "judge.py": judge})
    with first_release():
        bench.results.run()
    bench.results.run()
    assert len(bench.results.log(type="eval_run_recorded")) == 1
    for source, reasons in [("OK = False", ["the code that it imports changed"]), ("OK=True", [])]:
        (words.folder / "mine_words.py").write_text(source)
        assert [item.reason for item in bench.results.plan().work] == reasons


@pytest.mark.parametrize(
    ("verdict", "judge", "cost"),
    [
        ("True", "", 0),
        ("True", 'inputs = ["README.md"]', 1),
        ('bool(os.listdir("."))', "", 1),
        ('os.system("cat *.md") == 0', "", 1),
    ],
)
def test_a_document_counts_only_if_the_judge_may_read_it(
    bench, server, words, verdict, judge, cost
):
    with first_release():
        quiz(bench, server, verdict, judge).write({"evals/e/README.md": "One"}).results.run()
    assert calls(bench) == 0
    assert calls(bench.write({"evals/e/README.md": "Two", "evals/e/LICENSE": "Ours"})) == cost


def test_a_document_that_a_judgment_opened_counts(bench, server, words):
    quiz(bench, server, 'open("emdaer"[::-1].upper()).read() == "One"')
    assert outcome(bench.write({"evals/e/README": "One"}), server) == (100, 2)
    assert calls(bench.write({"evals/e/NOTES.md": "Later"})) == 0
    assert outcome(bench.write({"evals/e/README": "Two"}), server) == (0, 1)
