"""Tags, from a judge's file to every output."""

import json

import pytest

from openeval import InputError
from support.model_server import fails
from support.runtimes import runtime  # noqa: F401
from support.tagging import RUBRIC, tags_by_answer

ANSWERS = {"a": "a bad refund", "b": "I gave up", "c": "all done"}
TAGGED = {"a": {"failure": "refund"}, "b": {"failure": "gave up"}, "c": {"failure": "none"}}
UNRESOLVED = dict.fromkeys(ANSWERS, {"failure": None})  # noqa: RUF024
FIRST_WORD = 'def judge(ctx):\n    return {"tags": {"word": ctx.response.text.split()[0]}}\n'


@pytest.fixture
def logs(bench, server):
    """Three recordings whose only scores are imported, and a judge model."""
    bench.settings(server, top="")
    server.judge = tags_by_answer
    rows = (
        {"id": name, "prompt": "Do it.", "response": answer, "scores": {"reward": int(name == "c")}}
        for name, answer in ANSWERS.items()
    )
    bench.write({"log.jsonl": "\n".join(map(json.dumps, rows))})
    bench.results.import_(bench.root / "log.jsonl", model="my/agent")
    return bench


@pytest.fixture
def tagged(logs):
    assert logs.write({"judge.md": RUBRIC}).results.rejudge(yes=True).ok
    return logs


def tags(bench, **options):
    return {each.eval: each.tags for each in bench.results.list(selected=True, **options)}


def shown(bench, name):
    return bench.results.show(bench.results.list(eval=name, selected=True)[0].id)


def has_its_imported_score(bench):
    return bench.percentages() == {"my/agent": pytest.approx(100 / 3)}


def test_a_rubric_of_one_tag_is_cited_and_leaves_the_score(each_database, tagged):
    assert tags(tagged) == TAGGED
    assert has_its_imported_score(tagged)
    assert not any("judge.md" in note for note in tagged.results.scores().notes)
    tag = shown(tagged, "a").tag_of("failure")
    assert (tag.reason, tag.evidence[0].span) == ("It says a bad refund.", [0, 12])
    tagged.results.rebuild()
    report = tagged.results.verify()
    assert (report.ok, report.citations, tags(tagged)) == (True, 3, TAGGED)


def test_a_judge_that_is_due_or_fails_leaves_the_tag_unresolved_and_the_score(logs, server):
    logs.write({"judge.md": RUBRIC})
    server.judge = lambda r: fails(400) if "refund" in r.response else tags_by_answer(r)
    logs.results.rejudge(only_eval=["a", "b"], yes=True)
    assert tags(logs) == UNRESOLVED | {"b": TAGGED["b"]}
    assert has_its_imported_score(logs)


def test_a_value_outside_the_list_or_without_a_citation_is_corrected(logs, server):
    faults = iter([{"value": "lazy"}, {"evidence": []}, {"value": "Gave_Up"}])
    server.judge = lambda request: tags_by_answer(request, **next(faults))
    logs.write({"judge.md": RUBRIC}).results.rejudge(only_eval="b", yes=True)
    assert tags(logs)["b"] == {"failure": "gave up"}
    said = server.requests[-1].text
    assert "must be one of: refund, wrong tool, gave up, none" in said
    assert "'failure' needs 'evidence'" in said


def check_first_words(bench):
    bench.results.rejudge()
    assert tags(bench) == {"a": {"word": None}, "b": {"word": "I"}, "c": {"word": "all"}}
    assert has_its_imported_score(bench)


def test_python_that_only_tags_need_declare_nothing(logs):
    source = FIRST_WORD.replace("return", 'assert "bad" not in ctx.response.text\n    return')
    check_first_words(logs.write({"judge.py": source}))


def test_typescript_that_only_tags_need_declare_nothing(logs, runtime):  # noqa: F811
    source = """export default (ctx) => {
      if (ctx.response.text.includes("bad")) throw new Error("No.");
      return { tags: { word: ctx.response.text.split(" ")[0] } };
    }"""
    check_first_words(logs.write({"judge.ts": source}))


def test_a_tag_that_code_gave_elsewhere_is_unresolved_where_it_failed(logs):
    source = """def judge(ctx):
    assert "bad" not in ctx.response.text
    return dict(scores={"ok": 1}, tags={"quit": True} if "up" in ctx.response.text else {})
"""
    logs.write({"judge.py": source}).results.rejudge()
    assert tags(logs) == {"a": {"quit": None}, "b": {"quit": "true"}, "c": {}}


@pytest.mark.parametrize(
    ("written", "found"), [(["a", "b"], {}), ("a", {}), ({"env": ["a"], "?": 1}, {"env": None})]
)
def test_what_is_no_tag_stays_free_output(logs, written, found):
    source = f'def judge(ctx):\n    return {{"scores": {{"ok": 1}}, "tags": {written!r}}}\n'
    assert logs.write({"judge.py": source}).results.rejudge().ok
    run = shown(logs, "a")
    assert (run.tags, run.scores["ok"], run.judgments[-1].output) == (found, 1, {"tags": written})


def test_two_judges_cannot_give_one_tag(tagged):
    tagged.write({"judge.py": FIRST_WORD.replace("word", "failure")})
    with pytest.raises(InputError, match=r"Both .* declare 'failure'"):
        tagged.results.check()
    tagged.write({"judge.py": 'def judge(ctx):\n    return dict(tags={"failure": "x"})\n'})
    tagged.results.rejudge()
    assert tags(tagged) == UNRESOLVED
    assert "Several judges gave the tag failure for 3 runs" in tagged.results.scores().faults[0]
