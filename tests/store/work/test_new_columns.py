"""What a slot last selected follows its recording through new columns and new names."""

import json

import pytest

from support.labelling import complete
from support.model_server import says, submits

RUBRIC = "## Criterion: right — Right\n\nPass if it is {{target}}.\n"
CODE = 'def judge(ctx):\n    return {"scores": {"right": True}}\n'
MESSAGES = [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "Yes."}]


def listed(bench, server):
    bench.settings(server, top='recordings = [{ path = "l.jsonl", model = "m/a" }]')
    bench.write({"judge.md": RUBRIC})
    server.judge = submits
    return rejudged(bench)


def rejudged(bench, **data):
    rows = ({"task_id": n, "messages": MESSAGES, "target": f"t{n}"} | data for n in range(12))
    bench.write({"l.jsonl": "\n".join(map(json.dumps, rows))})
    bench.results.rejudge(yes=True)
    return verdicts(bench)


def verdicts(bench):
    return sorted(each.scores["right"] for each in bench.results.list(selected=True))


def force_zeros(bench, server):
    server.judge = lambda request: submits(request, 0)
    bench.results.rejudge(force=True, yes=True)
    server.take()


def test_superseded_verdicts_do_not_come_back_with_other_columns(bench, server):
    assert listed(bench, server) == rejudged(bench, topic="a") == [1] * 12
    force_zeros(bench, server)
    for data in ({"topic": "a", "lang": "en"}, {}, {"topic": "b"}, {"topic": "a"}):
        assert rejudged(bench, **data) == [0] * 12
    assert server.take()[1] == 0
    assert bench.results.verify().ok


def test_nor_with_an_earlier_rubric(bench, server):
    listed(bench, server)
    rejudged(bench, topic="a")
    force_zeros(bench, server)
    bench.edit("judge.md", "Pass if", "Pass only if")
    rejudged(bench)
    bench.write({"judge.md": RUBRIC})
    assert rejudged(bench) == [0] * 12


def test_a_selected_judgment_follows_a_column(bench, server):
    listed(bench, server)
    rejudged(bench, topic="a")
    first = bench.results.show(bench.results.list(selected=True)[0].id).judgments[0].id
    force_zeros(bench, server)
    bench.results.select(first, reason="It was right.")
    for data in ({"topic": "b"}, {}):
        assert rejudged(bench, **data) == [0] * 11 + [1]


@pytest.mark.parametrize(
    ("name", "text", "edit"),
    [("judge.md", RUBRIC, ("Pass if", "STRICT: pass if")), ("judge.py", CODE, ("True", "False"))],
)
def test_an_outdated_choice_follows_a_column_until_an_edit(bench, server, name, text, edit):
    bench.settings(server, top='recordings = [{ path = "l.jsonl", model = "m/a" }]')
    rejudged(bench.write({name: text}))
    first = bench.results.show(bench.results.list(selected=True)[0].id).judgments[0].id
    bench.edit(name, *edit)
    rejudged(bench)
    bench.results.select(first, reason="It was right.")
    server.take()
    for data in ({"topic": "a"}, {"topic": "b"}, {}, {"topic": "a"}):
        assert rejudged(bench, **data) == [0] * 11 + [1]
        assert bench.results.scores().models[0].stale == 1 and not bench.results.plan().work
    assert server.take() == (0, 0) and bench.results.verify().ok
    assert rejudged(bench, messages=[MESSAGES[0], MESSAGES[1] | {"content": "No."}]) == [0] * 12


def test_a_choice_from_before_a_draw_does_not_upset_it(bench, server):
    listed(bench, server)
    first = bench.results.show(bench.results.list(selected=True)[0].id).judgments[0].id
    force_zeros(bench, server)
    bench.results.select(first, reason="It was right.")
    complete(bench.results, 10, lambda item: int(item.eval) % 2)
    for data in ({"topic": "a"}, {}):
        rejudged(bench, **data)
        assert bench.results.scores(corrected=True).models[0].corrected


def test_superseded_verdicts_do_not_come_back_with_another_name(bench, server):
    def renamed(old, new):
        (bench.root / "evals" / old).rename(bench.root / "evals" / new)
        bench.results.run(yes=True)
        return verdicts(bench)

    bench.settings(server, top='models = ["local/small"]\nrepetitions = 1')
    cases = "id,target\n" + "".join(f"{n},t{n}\n" for n in range(6))
    bench.write({"evals/a/cases.csv": cases, "evals/a/prompt.md": "{{target}}", "judge.md": RUBRIC})
    server.candidate, server.judge = lambda request: says("Yes."), submits
    bench.results.run(yes=True)
    assert renamed("a", "b") == [1] * 6
    force_zeros(bench, server)
    assert renamed("b", "c") == renamed("c", "d") == [0] * 6
    assert server.take() == (0, 0)


def test_labels_follow_a_column_that_the_labeller_was_not_shown(bench, server):
    def corrected():
        return bench.results.scores(corrected=True).models[0].corrected

    listed(bench, server)
    items = complete(bench.results, 10, lambda item: int(item.eval) % 2)
    assert (before := corrected())
    for data in ({"topic": "a"}, {"topic": "b", "lang": "en"}):
        rejudged(bench, **data)
        assert corrected() == before
    assert bench.results.calibrate(against="labels").criteria[0].labelled == 10
    (run,) = (each for each in bench.results.list(selected=True) if each.eval == items[0].eval)
    bench.results.label(run.id, "right", 1 - int(run.eval) % 2)
    assert (mended := corrected()) != before
    rejudged(bench, target="other")
    assert corrected() is None
    rejudged(bench)
    assert corrected() == mended


def test_a_column_does_not_mend_an_upset_draw(bench, server):
    listed(bench, server)
    first = bench.results.show(bench.results.list(selected=True)[0].id).judgments[0].id
    force_zeros(bench, server)
    complete(bench.results, 10, lambda item: int(item.eval) % 2)
    bench.results.select(first, reason="It was right.")
    rejudged(bench, topic="a")
    assert "no random sample" in " ".join(bench.results.scores(corrected=True).notes)


def test_an_outdated_choice_follows_a_column_of_the_cases(bench, server):
    def ran(header, row):
        bench.write({"evals/a/cases.csv": f"id,target{header}\n1,{row}\n"}).results.run(yes=True)
        return verdicts(bench)

    bench.settings(server, top='models = ["local/small"]\nrepetitions = 1')
    bench.write({"evals/a/prompt.md": "Go.", "judge.md": RUBRIC})
    server.candidate, server.judge = lambda request: says("Yes."), submits
    ran("", "t")
    first = bench.results.show(bench.results.list()[0].id).judgments[0].id
    bench.edit("judge.md", "Pass if", "Pass only if")
    force_zeros(bench, server)
    bench.results.select(first, reason="It was right.")
    assert ran(",topic", "t,law") == ran(",topic", "t,art") == [1]
    assert ran(",topic", "other,art") == [0]
