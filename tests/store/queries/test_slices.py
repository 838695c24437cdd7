"""Scores, lists, comparisons, diffs, exports and frames under `where` and `by`."""

import csv
import io
import json
import random
import time
from collections import Counter
from dataclasses import replace

import pytest

from openeval import InputError
from openeval.store.importing import cells
from support.bench import Bench

JUDGE = """
criteria = {"right": {"weight": 3}, "rude": {"weight": -1}, "cited": {"optional": True}}

def judge(ctx):
    words = ctx.response.text.split()
    if "crash" in words:
        raise ValueError("no verdict")
    cited = "n/a" if "plain" in words else "cited" in words
    scores = {"right": "right" in words, "rude": "rude" in words, "cited": cited}
    return {"scores": scores, "tags": {"failure": "none" if "right" in words else words[0]}}
"""


def judged(bench, runs):
    """Each run is an eval, a model, an answer and its data."""
    bench.write({"judge.py": JUDGE})
    for name, model, answer, data in runs:
        bench.record(answer, name, model, data=data)
    bench.results.rejudge()
    return bench.results


@pytest.fixture(scope="module")
def quiz(tmp_path_factory):
    """Six evals of law and two of art. The judge fails on one run."""
    law = [(f"law{n}", {"topic": "law", "level": 9 + n % 2}) for n in range(6)]
    art = {"topic": "art", "level": "-2", "doc": {"by": "@x"}}
    runs = [(name, "a/new", "right plain", data) for name, data in law]
    runs += [(e, "a/old", "right plain" if e < "law3" else "guess plain", d) for e, d in law]
    runs += [
        ("art0", "a/new", "=refusal plain", art),
        ("art0", "a/new", "right plain", art),
        ("art1", "a/old", "crash", {"topic": "art", "labels": ["x", "y"]}),
    ]
    with Bench(tmp_path_factory.mktemp("quiz")) as bench:
        judged(bench, runs)
        yield bench


def rows(card):
    return {row.name: row.runs for row in card.rows}


def test_a_slice_scores_as_a_store_with_only_its_runs(tmp_path):
    chance, words = random.Random(3), ["right", "rude", "cited", "plain", "other"]
    runs = [
        (f"e{e}", m, " ".join(chance.sample(words, 2)), {"part": chance.choice("ab")})
        for e in range(7)
        for m in ("a/x", "a/y")
        for _ in range(3)
    ]
    with Bench(tmp_path / "all") as whole, Bench(tmp_path / "part") as part:
        results = judged(whole, runs)
        expected = judged(part, [run for run in runs if run[3]["part"] == "a"]).scores().models
        assert results.scores(where="data.part=a").models == expected
        cited = Counter(str(run.scores["cited"]).removesuffix(".0") for run in results.list())
        assert rows(results.scores(by="score.cited")) == cited
        row = results.scores(by="data.part").rows[0].models
        figures = {each.model: (each.bounds, each.interval) for each in expected}
        assert {each.model: (each.bounds, each.interval) for each in row} == figures
        frame = results.frame(where="data.part=a")
        sums = (frame.score * frame.share).groupby(frame.model).sum()
        assert dict(sums) == {m.model: pytest.approx(m.percentage / 100) for m in expected}


def test_rows_count_every_run_with_what_is_missing_or_unresolved(quiz):
    scores, unresolved = quiz.results.scores, {"(unresolved)": 1}
    assert rows(scores(by="data.level")) == {"-2": 2, "9": 6, "10": 6, "(missing)": 1}
    assert rows(scores(by="data.labels")) == {"x": 1, "y": 1, "(missing)": 14}
    assert rows(scores(by="tag.failure")) == {"none": 10, "guess": 3, "=refusal": 1} | unresolved
    assert rows(scores(by="score.right", where="model=a/old")) == {"0": 3, "1": 3} | unresolved
    assert rows(scores(by="state")) == {"completed": 15}
    said = quiz.cli("scores", "--by", "data.topic", "--where", "eval!=art0").stdout
    assert "law a/old 6 6 50.0%" in " ".join(said.split())
    assert "Only where eval!=art0." in said


def test_no_gate_passes_on_a_slip_or_on_runs_that_may_yet_match(quiz):
    scores = quiz.results.scores
    assert scores(where="data.topic=law").passes(50)
    assert scores(where=["data.topic=law", "state!=failed", "tag.failure!=guess"]).passes(100)
    for where, said in [
        ("data.topic=Law", "Did you mean 'law'"),
        ("data.topic!=arts", "Did you mean 'art'"),
        ("score.right>0", "1 run is left out, as score.right is unresolved"),
        ("tag.failure!=guess", "1 run is left out, as tag.failure is unresolved"),
        (["data.topic=law", "score.right=0"], "No run of a/new matches"),
        ("data.level>99", "No run matches"),
    ]:
        card = scores(where=where)
        assert not card.passes(0)
        assert said in " ".join(card.remarks)
    gated = quiz.cli("scores", "--where", "data.topic=lav", "--fail-under", 0, code=1)
    assert "Did you mean 'law'" in gated.stderr


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"where": "data.topik=law"}, "'data.topic'"),
        ({"by": "tag.failur"}, "'tag.failure'"),
        ({"by": "score.rigth"}, "'score.right'"),
        ({"by": "metric.tools.cals"}, "'metric.tools.calls'"),
        ({"by": "categry"}, "'category'"),
        ({"where": "data.topic=law", "corrected": True}, "Leave out --corrected"),
    ],
)
def test_a_mistyped_key_is_an_error(quiz, options, said):
    with pytest.raises(InputError, match=said):
        quiz.results.scores(**options)


def test_a_list_warns_of_what_it_cannot_decide(quiz, caplog):
    found = quiz.results.list(where="score.right<1")
    assert [run.eval for run in found] == ["art0", "law3", "law4", "law5"]
    assert "1 run is left out" in caplog.text


def test_a_comparison_on_an_outcome_keeps_the_same_evals_for_both(quiz):
    found = quiz.results.compare("a/new", "a/old", where=["data.topic=law", "score.right=0"])
    assert (found.paired, found.first.percentage, found.second.percentage) == (3, 100, 0)
    assert "not which is better overall" in " ".join(found.notes)
    assert quiz.results.compare("a/new", "a/old", where="data.level=10").paired == 3


def test_a_diff_keeps_the_same_evals_on_both_sides_and_the_past_is_sliced_as_it_was(bench):
    evals = ("law1", "law2", "art1")
    results = judged(bench, [(e, "a/x", "guess plain", {"topic": e[:3]}) for e in evals])
    before = results.scores().position
    bench.record("right plain", "law1", "a/x", repetition=1, data={"topic": "law"})
    results.rejudge()
    (moved,) = results.diff(before, where=["data.topic=law", "score.right=0"]).models
    assert (moved.before.percentage, moved.after.percentage, moved.after.evals) == (0, 50, 2)
    assert results.diff(before, where="data.topic=art").flips == []
    assert rows(results.scores(by="tag.failure", as_of=before)) == {"guess": 3}
    with pytest.raises(InputError, match="Did you mean 'law'"):
        results.diff(before, where="data.topic=lav").drops(5)
    bench.cli("diff", before, "--where", "data.topic=lav", "--fail-on-drop", 5, code=1)


def test_a_case_that_is_not_run_yet_stays_in_its_slice(bench, server):
    bench.settings(server, 'models = ["local/small"]\nrepetitions = 1')
    cases = "id,topic,q\n1,law,a\n2,law,b\n3,art,c\n"
    judge = 'criteria = {"ok": {}}\ndef judge(ctx):\n    return {"scores": {"ok": 1}}\n'
    bench.write({"evals/q/prompt.md": "{{q}}", "evals/q/cases.csv": cases, "judge.py": judge})
    bench.results.run(only_eval="q/1", yes=True)
    assert str(bench.results.scores(where="data.topic=law").models[0]) == "50.0–100.0%"
    assert rows(bench.results.scores(by="metric.tools.calls")) == {"0": 1, "(unresolved)": 2}


def test_only_a_text_may_be_a_version(bench):
    rows = [{"a": "3.9", "b": "3.9", "n": 3.9}, {"a": "3.10", "b": "3.11", "n": 3.11}]
    results = judged(bench, [(row["a"], "a/b", "right", row) for row in rows])
    with pytest.raises(InputError, match="is ambiguous"):
        results.scores(where="data.a>=3.9")
    assert len(results.list(where="data.a>=v3.9")) == 2
    assert "compared as numbers" in " ".join(results.scores(where="data.b>=3.9").notes)
    assert "compared" not in " ".join(results.scores(where="data.n>=3.90").notes)


def test_a_day_is_local(bench, monkeypatch):
    bench.record("a", started_at="2027-01-02T23:30:00+00:00")
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        card = bench.results.scores(by="day", where="day>=2027-01-03")
    time.tzset()
    assert rows(card) == {"2027-01-03": 1}
    assert "JST" in " ".join(card.notes)


def exported(bench, format, **options):
    bench.results.export(format, out := io.BytesIO(), **options)
    return out.getvalue().decode()


def test_tables_hold_data_and_tags_as_text_and_warn_of_what_is_unresolved(quiz):
    table = list(csv.DictReader(io.StringIO(exported(quiz, "csv", where="data.topic=art"))))
    first = [table[0][name] for name in ("data.level", "data.doc.by", "tag.failure")]
    assert first == ["-2", "'@x", "'=refusal"]
    assert [table[-1][c] for c in ("data.labels", "tag.failure")] == ['["x", "y"]', "(unresolved)"]
    with pytest.warns(UserWarning, match="3 of 9 scores are unresolved"):
        frame = quiz.results.frame(where="data.topic=art")
    assert (list(frame.columns), len(frame)) == (list(table[0]), len(table))
    line = json.loads(exported(quiz, "jsonl", where="tag.failure= =refusal"))
    assert (line["data"]["topic"], line["tags"]) == ("art", {"failure": "=refusal"})


@pytest.mark.parametrize("format", ["csv", "jsonl", "junit", "markdown", "html", "svg"])
def test_every_export_names_its_filter_and_holds_nothing_else(quiz, format):
    text = exported(quiz, format, where="data.topic=law")
    assert "data.topic=law" in text
    assert "art0" not in text


def test_an_export_takes_rows_or_refuses_them(quiz, tmp_path):
    assert "| guess | a/old | 3 | 3 | 0.0% | - |" in exported(quiz, "markdown", by="tag.failure")
    assert "guess" in exported(quiz, "html", by="tag.failure")
    for format, options in [
        ("csv", {"by": "day"}),
        ("bundle", {"where": "state=completed"}),
        ("openeval5", {"where": "state=completed"}),
    ]:
        with pytest.raises(InputError, match=r"--by|--where"):
            quiz.results.export(format, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_very_many_values_are_cut_for_people_only(quiz):
    card = quiz.results.scores(by="data.topic")
    many = [replace(card.rows[0], name=str(n), runs=n) for n in range(1, 101)]
    shown, more = replace(card, rows=many).readable_rows()
    assert [row.runs for row in shown] == list(range(41, 101))
    assert more.startswith("40 more values, with 820 runs")


def test_a_slice_reads_no_recording_and_a_redaction_reaches_its_values(bench, each_database):
    long = "x" * 500
    run = bench.record("a", data={"user": {"name": "Secret Name", "story": long}})
    assert rows(bench.results.scores(by="data.user.story")) == {long: 1}
    bench.results.redact("Secret", reason="private")
    assert not bench.results.verify().problems
    with bench.results.ledger.read() as reader:
        assert not any(b"Secret" in data for _, data in reader.blobs.scan())
        (masked,) = reader.blobs.current([run.recording])
    literal = f"'\\x{masked}'" if each_database else f"x'{masked}'"
    bench.execute(f"DELETE FROM blobs WHERE address = {literal}")
    assert rows(bench.results.scores(by="data.user.name")) == {"****** Name": 1}
    assert rows(bench.results.scores(by="metric.tools.calls")) == {"0": 1}


def test_runs_of_the_first_release_are_sliced_from_their_recordings(bench, monkeypatch):
    monkeypatch.setattr(cells, "with_extracts", lambda writer, runs, summaries: runs)
    bench.record("a", data={"topic": "law"})
    assert rows(bench.results.scores(by="data.topic", where="metric.tools.calls=0")) == {"law": 1}


def test_a_tag_is_counted_where_no_eval_has_a_score(bench):
    bench.write({"judge.py": 'def judge(ctx):\n    return {"tags": {"kind": ctx.response.text}}\n'})
    for name in ("one", "two"):
        bench.record("refund", name)
    bench.results.rejudge()
    assert "refund 2 2" in " ".join(bench.cli("scores", "--by", "tag.kind").stdout.split())


def test_the_command_line_slices_imported_data(bench):
    rows = [("law", 9, 1), ("law", 10, 0), ("art", 10, 1)]
    answer = {"model": "my/agent", "messages": [{"role": "assistant", "content": "Yes."}]}
    lines = [
        json.dumps({"task_id": n, "topic": topic, "level": level, "reward": reward} | answer)
        for n, (topic, level, reward) in enumerate(rows)
    ]
    bench.write({"chats.jsonl": "\n".join(lines)}).results.import_(bench.root / "chats.jsonl")
    assert "law 2 2 50.0%" in " ".join(bench.cli("scores", "--by", "data.topic").stdout.split())
    listed = bench.cli("list", "--where", "data.topic=law", "--where", "score.reward<1").stdout
    assert listed.count("eval_") == 1
    table = bench.cli("export", "--format", "csv", "--where", "data.level>=10").stdout
    assert [row["data.level"] for row in csv.DictReader(io.StringIO(table))] == ["10", "10"]
