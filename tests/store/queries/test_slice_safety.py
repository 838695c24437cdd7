"""What must hold around filters: gates, secrets, redaction, reuse, counts, bounds and leaders."""

import io
import json

import pytest

from openeval import InputError
from openeval.store.session import Session
from support.model_server import says, submits

LISTED = 'recordings = [{ path = "l.jsonl", model = "m/a" }]'
TAGGER = 'def judge(ctx):\n    return {"tags": {"kind": "old"}}\n'


def write_log(bench, rows):
    messages = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Yes."}]
    lines = ({"task_id": n, "reward": 1, "messages": messages} | row for n, row in enumerate(rows))
    bench.write({"l.jsonl": "\n".join(map(json.dumps, lines))})


def imported(bench, rows):
    write_log(bench, rows)
    bench.write({"benchmark.toml": LISTED})
    bench.results.rejudge()
    return bench.results


def test_no_gate_passes_when_the_files_move_a_case_into_the_filter(bench, server):
    bench.settings(server, top='models = ["local/small"]\nrepetitions = 1')
    judge = 'def judge(ctx):\n    return {"scores": {"ok": ctx.data["q"] != "c"}}\n'
    cases = "id,q,topic\n1,a,law\n2,b,tax\n3,c,art\n"
    bench.write({"evals/t/cases.csv": cases, "evals/t/prompt.md": "{{q}}"})
    bench.write({"evals/t/judge.py": judge})
    server.candidate = lambda request: says("Yes.")
    bench.results.run(yes=True)
    bench.results.snapshot("one")
    bench.edit("evals/t/cases.csv", "art", "law")
    assert bench.results.scores(where="data.topic=tax").passes(90)
    assert not bench.results.scores(where="data.topic=law").passes(90)
    assert not bench.results.export("csv", io.BytesIO(), where="data.topic=law").scorecard.passes(9)
    done = bench.cli("diff", "one", "--where", "data.topic=law", "--fail-on-drop", 1, code=1)
    assert "what the filter selects (t/3)" in " ".join(done.stderr.split())


def test_a_key_that_is_known_late_is_masked_before_it_is_cut_or_drawn(bench):
    key = "Mm4kQ9zXv2Bn7Lp1Tr6Ws3JdAa11Bb22Cc33Dd44"
    bench.write({"judge.py": 'def judge(ctx):\n    return {"tags": {"t": ctx.data["key"]}}\n'})
    results = imported(bench, [{"key": "x" * 45 + key, "deep": [{"k": key}]}])
    bench.write({".env": f"MY_API_KEY={key}\n"})
    for by in ("data.key", "data.deep", "tag.t"):
        results.export("svg", drawn := io.BytesIO(), by=by)
        shown = f"{results.scores(by=by).slices_table()}{drawn.getvalue().decode()}"
        assert "***" in shown
        assert "Mm4k" not in shown
    assert "Mm4k" not in results.frame().to_csv()
    with pytest.raises(InputError, match="one of your secrets"):
        results.scores(where=f"data.key={key}")


def test_redact_masks_a_number_or_says_where_it_remains(bench):
    card = 4111111111111111
    results = imported(bench, [{"acct": card, "more": {"of": [float(card), 7]}}])
    assert results.redact(str(card)).eval_runs
    assert [row.name for row in results.scores(by="data.acct").rows] == ["*" * 16]
    with Session(bench.root) as session, session.ledger.read() as reader:
        assert not [at for at, data in reader.blobs.scan() if str(card).encode() in data]
    assert results.verify().ok
    bench.record("It is 987654.", tokens={"input": 987654, "output": 1})
    with pytest.raises(InputError, match=r"remains as a number.*metrics"):
        results.redact("987654")


def test_a_new_column_costs_only_the_judge_that_reads_it_and_keeps_overrides(bench, server):
    def rejudged(**data):
        write_log(bench, [{"task_id": 1, "n": n} | data for n in range(3)])
        bench.results.rejudge(yes=True)
        return server.take()[1], sorted(
            r.scores["right"] for r in bench.results.list(selected=True)
        )

    bench.settings(server, top=LISTED)
    bench.write({"judge.md": "## Criterion: right — Right\n\nPass if it is {{target}}.\n"})
    server.judge = submits
    assert rejudged(target="yes") == (3, [1, 1, 1])
    bench.results.override(bench.results.list()[0].id, "right", 0, reason="It is not.")
    assert rejudged(target="yes", topic="law") == (0, [0, 1, 1])
    assert rejudged(target="no", topic="law") == (3, [0, 1, 1])
    (run,) = bench.results.list(where="score.right=0")
    bench.results.override(run.id, "right", lift=True)
    assert rejudged(target="yes") == (0, [1, 1, 1])
    assert bench.results.verify().ok


def test_tags_are_counted_in_the_same_runs_on_both_sides(bench):
    bench.write({"judge.py": TAGGER})
    results = imported(bench, [{"task_id": n // 2, "reward": n % 2} for n in range(8)])
    results.snapshot("one")
    bench.edit("judge.py", "old", "new")
    with pytest.raises(InputError, match="--sample"):
        results.rejudge(preview=True, within=10)
    sampled = results.rejudge(preview=True, sample=1).diff
    results.rejudge()
    for diff, n in ((sampled, 2), (results.diff("one", where="score.reward<1"), 4)):
        assert [(t.value, t.before, t.after) for t in diff.tags] == [("new", 0, n), ("old", n, 0)]
        assert f"the same {n} runs" in diff.tags_title


def test_a_text_that_equals_a_value_only_as_a_number_passes_no_gate(bench):
    results = imported(bench, [{"v": "3.10", "n": 0.5, "w": "10"}, {"v": "3.11", "n": "0.50"}])
    card = results.scores(where="data.v=3.1")
    assert not card.passes(0)
    assert "ambiguous" in card.faults[0]
    for where in ("data.v=3.10", "data.n=0.5", "data.w=10.0"):
        assert results.scores(where=where).passes(100)


def test_a_frame_keeps_integers_exact(bench):
    big = 1234567890123456789
    frame = imported(bench, [{"a": big, "b": big}, {"a": big - 1, "b": 0.5}, {}]).frame()
    assert frame["data.a"].dropna().tolist() == [big, big - 1]
    assert frame["data.b"].dropna().tolist() == [big, 0.5]


@pytest.mark.parametrize("criteria", ["", 'criteria = {"a": {"weight": 4}, "b": {"weight": -1}}'])
def test_a_frames_bounds_are_the_scorecards(bench, criteria):
    judge = 'def judge(ctx):\n    return {"scores": {"a": int(ctx.response.text), "b": 0}}\n'
    bench.write({"judge.py": f"{criteria}\n{judge}"})
    for name, answer in (("x", "1"), ("y", "1"), ("z", "crash"), ("z", "crash too")):
        bench.record(answer, name)
    (total,) = bench.results.rejudge().models
    with pytest.warns(UserWarning, match="unresolved"):
        frame = bench.results.frame()
    ends = [100 * (frame[end] * frame.share).sum() for end in ("lower", "upper")]
    assert ends == pytest.approx([total.bounds.lower, total.bounds.upper])


def test_different_evals_have_no_leader_and_a_clipped_row_has_a_note(bench):
    judge = """
criteria = {"a": {"categories": ["c"]}, "b": {"weight": -2, "categories": ["c"]}}

def judge(ctx):
    return {"scores": {"a": 1, "b": ctx.response.text == "rude"}}
"""
    bench.write({"judge.py": judge})
    bench.record("fine", "g/1", "m/a", data={"topic": "law"})
    bench.record("rude", "g/2", "m/b", data={"topic": "law"})
    bench.results.rejudge()
    for by in ("category", "criterion", "group", "data.topic"):
        card = bench.results.scores(by=by)
        assert not any(lead for row in (card.overall, *card.rows) for lead in row.leaders)
        assert by == "criterion" or "for m/b -100.0%" in " ".join(card.remarks)
