"""Tags, from a judge's file to every output."""

import io
import json

import pytest

import openeval
from openeval import InputError
from openeval.core.benchmark.case_criteria import CRITERIA_A_PART
from support.bench import Bench
from support.model_server import fails, says
from support.runtimes import runtime  # noqa: F401
from support.tagging import RUBRIC, tags_by_answer
from support.viewing import viewing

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
    report = logs.write({"judge.md": RUBRIC}).results.rejudge(yes=True)
    assert report.ok and not any(item.ended for item in report.work)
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
    tagged.write({"judge.py": 'def judge(ctx):\n    return {"ta" + "gs": {"failure": 1}}\n'})
    tagged.results.rejudge()
    assert tags(tagged) == UNRESOLVED
    assert "Several judges gave the tag failure for 3 runs" in tagged.results.scores().faults[0]


def moves(diff):
    return {each.value: (each.before, each.after) for each in diff.tags}


def test_an_edit_rejudges_and_previews_diffs_and_reverts_follow_it(tagged, server):
    results, start = tagged.results, tagged.results.scores().position
    tagged.edit("judge.md", "Values: refund,", "**values:** `refund`;")
    assert not results.plan().work
    tagged.edit("judge.md", "`refund`;", "bad,")
    moved = {"refund": (1, 0), "bad": (0, 1)}
    server.take()
    assert moves(results.rejudge(preview=True, yes=True).diff) == moved
    assert tags(tagged) == TAGGED
    results.rejudge(yes=True)
    assert (moves(results.diff(start)), server.take()) == (moved, (0, 3))
    assert tags(tagged, as_of=start) == TAGGED
    assert "my/agent failure refund 1 0 -1" in " ".join(tagged.cli("diff", start).stdout.split())
    for format in ("markdown", "html"):
        results.export(format, stream := io.BytesIO(), since=start)
        assert "Runs by tag" in stream.getvalue().decode()
    assert moves(results.revert(start).diff) == {"refund": (0, 1), "bad": (1, 0)}


def test_a_diff_counts_the_unresolved(tagged, server):
    start, server.judge = tagged.results.scores().position, lambda _: fails(400)
    tagged.edit("judge.md", "Name it", "Name the cause")
    tagged.results.rejudge(yes=True)
    gone = dict.fromkeys(["refund", "gave up", "none"], (1, 0))
    assert moves(tagged.results.diff(start)) == gone | {None: (0, 3)}
    (trace,) = tagged.results.why(eval="a").models[0].evals[0].tags
    assert trace.value is None
    assert "400" in trace.reason
    with viewing(tagged.results) as viewer:
        page = viewer.get("/changes/causes", **{"from": start})
        assert "failure ? unresolved 0 3" in page.text


def test_a_chosen_judgment_brings_its_tags(tagged, server):
    results, first = tagged.results, shown(tagged, "a").tagged_by["failure"]
    server.judge = lambda request: tags_by_answer(request, value="wrong tool")
    results.rejudge(force=True, only_eval="a", yes=True)
    assert tags(tagged)["a"] == {"failure": "wrong tool"}
    results.select(first)
    assert tags(tagged) == TAGGED


def test_a_chosen_judgment_from_before_a_tag_leaves_it_unresolved(logs):
    criterion = "## Criterion: kind — Is kind\n\n"
    logs.write({"judge.md": criterion}).results.rejudge(yes=True)
    earlier = shown(logs, "a").scored_by["kind"]
    logs.write({"judge.md": criterion + RUBRIC}).results.rejudge(yes=True)
    logs.results.select(earlier)
    assert tags(logs) == TAGGED | {"a": {"failure": None}}


def test_a_bundle_and_a_merge_keep_tags(tagged, tmp_path):
    tagged.results.export("bundle", tmp_path / "copy.db")
    with openeval.open(tagged.root, store=tmp_path / "copy.db") as copy:
        assert copy.verify().ok
        assert {each.eval: each.tags for each in copy.list()} == TAGGED
    with Bench(tmp_path / "other") as other:
        other.write(
            {name: (tagged.root / name).read_text() for name in ("benchmark.toml", "judge.md")}
        )
        other.record("Hello.", eval="d")
        other.results.rejudge(yes=True)
        other.results.merge_runs(tmp_path / "copy.db")
        assert tags(other) == TAGGED | {"d": {"failure": "none"}}
        assert other.results.verify().ok


def test_secrets_and_redactions_reach_values_reasons_and_quotes(logs, monkeypatch):
    key = "sk-test-" + "a1b2c3d4" * 4
    monkeypatch.setenv("OPENAI_API_KEY", key)
    source = f"""def judge(ctx):
    text, key = ctx.response.text, "{key[::-1]}"[::-1]
    said = {{"value": text, "reason": text, "evidence": [{{"kind": "response", "quote": text}}]}}
    return {{"tags": {{"said": said, "key": {{"value": key, "reason": key}}}}}}
"""
    logs.write({"judge.py": source}).results.rejudge()
    logs.results.redact("bad refund")
    run = shown(logs, "a")
    tag = run.tag_of("said")
    assert run.tags["said"] == tag.reason == tag.evidence[0].quote == "a **********"
    assert key not in repr(run.tags) + repr(run.tag_of("key"))
    assert logs.results.verify().ok
    with logs.results.ledger.read() as reader:
        stored = b"".join(data for _, data in reader.blobs.scan())
    assert b"bad refund" not in stored
    assert key.encode() not in stored


def test_the_terminal_shows_tags_with_their_quotes(tagged):
    for command in (["show", shown(tagged, "b").id], ["why", "my/agent", "b"]):
        said = tagged.cli(*command).stdout
        assert "= gave up" in said
        assert "cites response: “I gave up”" in said
    assert "Tag failure: refund | wrong tool | gave up | none" in tagged.cli("check").stdout


def test_the_viewer_leads_from_a_tag_to_its_quote(tagged):
    run = shown(tagged, "b")
    with viewing(tagged.results) as viewer:
        for path, name in (("/run", run.id), ("/judgment", run.tagged_by["failure"])):
            page = viewer.get(path, id=name)
            assert "tag.failure gave up" in page.text
            cited = next(link for link in page.links if "cite=" in link)
            assert "I gave up</mark>" in viewer.get(cited).html
            assert "gave up" not in viewer.get(path, id=name, private=1).text


def test_tags_go_with_the_first_part_of_a_cases_own_criteria(bench, server):
    bench.settings(server, 'models = ["local/small"]\nrepetitions = 1')
    server.candidate, server.judge = lambda _: says("a refund"), tags_by_answer
    rows = [{"id": "long", "own": [f"Point {n}" for n in range(CRITERIA_A_PART + 1)]}]
    bench.write(
        {
            "evals/e/prompt.md": "Do {{id}}.",
            "evals/e/eval.toml": '[cases]\ncriteria = "own"',
            "evals/e/cases.json": json.dumps(rows),
            "evals/e/judge.md": RUBRIC,
        }
    )
    assert bench.results.run(yes=True).ok
    assert (tags(bench), bench.percentages()) == ({"e/long": TAGGED["a"]}, {"local/small": 100})


def test_evaluate_takes_tags_and_a_failed_tagger_leaves_the_score(bench):
    def right(ctx):
        return {"value": 1, "tags": {"size": len(ctx.response.text)}}

    def kind(ctx):
        return {"tags": {"kind": {"yes": "agreed"}[ctx.response.text]}}

    cases = [{"id": "yes"}, {"id": "no"}]
    report = bench.results.evaluate(str, cases, prompt="{{id}}", judges=[right, kind], model="m/a")
    assert report.models[0].percentage == 100
    assert list(tags(bench).values()) == [
        {"kind": None, "size": "2"},
        {"kind": "agreed", "size": "3"},
    ]
