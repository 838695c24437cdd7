"""Points, diffs, and the choices that a person can make."""

import pytest

from openeval import InputError
from support.model_server import fails, says

pytestmark = pytest.mark.usefixtures("each_database")


@pytest.fixture
def ran(sql, server):
    sql.results.run()
    sql.results.snapshot("first")
    server.take()
    return sql


@pytest.fixture
def edited(ran, server):
    """The rubric of `ask` became strict, which took the score from 100 to 75."""
    ran.edit("evals/ask/judge.md", "Pass.", "STRICT")
    ran.results.run(reason="Too lenient")
    server.take()
    return ran


def parts(diff):
    return {cause: round(part.lower, 6) for cause, part in diff.models[0].parts.items()}


def test_a_point_has_the_definition_and_categories_of_its_time(edited):
    edited.edit("evals/ask/judge.md", "talk", "renamed")
    edited.results.run()
    then = edited.results.scores(as_of="first", by="category")
    assert ([row.name for row in then.rows], then.models[0].percentage) == (["talk", "style"], 100)
    event = edited.results.log(as_of="first")[-1]
    assert (then.position, then.head) == (event.position, event.hash)
    assert edited.percentages(as_of="2999-01-01T00:00Z") == {"local/small": 75}
    with pytest.raises(InputError, match="already names"):
        edited.results.snapshot("first")
    with pytest.raises(InputError, match="Did you mean 'first'"):
        edited.results.scores(as_of="frist")


def test_a_diff_explains_an_edit(edited):
    diff = edited.results.diff("first")
    assert parts(diff) == {"judge_edited": -25}
    assert [(f.criterion, f.before.reason, f.after.reason) for f in diff.flips] == [
        ("asked", "It earns 1.", "It earns 0.")
    ] * 2
    assert "-Pass.\n+STRICT" in diff.files[0].diff
    assert [(action.actor, action.reason) for action in diff.actions] == [("tester", "Too lenient")]
    assert parts(edited.results.diff("now", "first")) == {"judge_edited": 25}


def test_each_cause_gets_its_own_part(ran, server):
    results, good = ran.results, server.judge
    ask, _, bind, _ = results.list()
    server.judge = lambda request: good(
        type(request)(request | {"messages": [*request["messages"], {"content": "STRICT"}]})
    )
    results.rejudge(bind.id)
    server.judge, server.candidate = good, lambda request: says("long " * 50)
    results.retry(ask.id, force=True)
    results.override(results.list(eval="ask", selected=True)[1].id, "asked", 0.5, reason="Half")
    assert parts(results.diff("first")) == {
        "rejudged": -25,
        "new_recording": -12.5,
        "override": -6.25,
    }
    assert results.scores().models[0].retries == 1
    results.snapshot("second")
    results.select(ask.id)
    ran.write(
        {"evals/more/prompt.md": "More.", "evals/more/judge.md": "## Criterion: m — M\nSTRICT"}
    )
    results.run()
    assert parts(results.diff("second")) == {
        "composition": -18.75,
        "reselection": pytest.approx(25 / 3),
    }


def test_why_reaches_the_quote_and_the_selection(edited):
    (model,) = edited.results.why("local/small", "ask", "asked").models
    (score, _) = model.evals[0].criteria[0].scores
    assert (model.evals[0].points.lower, score.value, score.evidence[0].quote) == (
        25,
        0,
        "Which databa",
    )
    assert (score.selected.actor, score.selected.reason, score.judge_model) == (
        "tester",
        "Too lenient",
        "local/grader",
    )
    earlier = edited.results.why(eval="ask", criterion="asked", as_of="first").models[0]
    assert earlier.evals[0].criteria[0].scores[0].judge_version != score.judge_version


def test_why_gives_the_error_of_an_attempt_that_failed(sql, server):
    def cause(**point):
        (model,) = sql.results.why(eval="bind", **point).models
        return model.evals[0].criteria[0].scores[0].unresolved

    sql.results.run(only_eval="ask")
    sql.results.snapshot("untried")
    server.candidate = lambda request: fails(400, "No such parameter.")
    sql.results.run()
    assert "the last attempt" in cause() and "No such parameter." in cause()
    assert cause(as_of="untried") == "not recorded"


def test_a_diff_explains_a_cause_that_has_two_figures(ran):
    ran.edit("evals/bind/judge.md", "Pass if", "Pass, if")
    ran.results.run()
    assert ran.results.diff("first").remarks == []
    ran.write({"evals/bind/prompt.md": "Bind it.", "evals/bind/judge.md": "## Criterion: new — N"})
    ran.results.run()
    printed = " ".join(ran.cli("diff", "first").stdout.split())
    assert "edited -50.0 / 0.0" in printed and "a new judge never saw the old recording" in printed
    for format in ("markdown", "html"):
        assert "Two figures are" in ran.cli("export", "--format", format, "--since", "first").stdout


def test_a_preview_selects_nothing_and_is_reused(ran, server):
    ran.edit("evals/ask/judge.md", "Pass.", "STRICT")
    report = ran.results.rejudge(preview=True)
    assert (parts(report.diff), len(report.diff.flips), server.take()) == (
        {"judge_edited": -25},
        2,
        (0, 2),
    )
    assert (report.models[0].percentage, ran.percentages()) == (75, {"local/small": 100})
    assert (ran.results.rejudge().models[0].percentage, server.take()) == (75, (0, 0))


def test_an_override_outlives_rejudging(ran):
    run = ran.results.list(eval="bind")[0].id
    with pytest.raises(InputError, match="needs a reason"):
        ran.results.override(run, "bound", 0)
    with pytest.raises(InputError, match="Did you mean 'bound'"):
        ran.results.override(run, "bund", 0, reason="x")
    ran.results.override(run, "bound", "fail", reason="It pastes the id")
    ran.results.rejudge(run)
    ran.edit("evals/bind/judge.md", "binds", "really binds")
    ran.results.rejudge()
    shown = ran.results.show(run)
    assert [each.scores["bound"].value for each in shown.judgments] == [1, 1, 1]
    assert [(each.value, each.in_force, each.actor) for each in shown.overrides] == [
        (0, True, "tester")
    ]
    assert ran.percentages() == {"local/small": 75}
    assert parts(ran.results.override(run, "bound", lift=True).diff) == {"override": 25}


def test_a_selection_stands_until_the_judge_is_edited(edited, server):
    run = edited.results.list(eval="ask")[0].id
    old = next(each for each in edited.results.show(run).judgments if each.judge == "judge.md")
    assert parts(edited.results.select(old.id, reason="Right after all").diff) == {
        "reselection": 12.5
    }
    score = edited.results.run().models[0]
    assert (score.percentage, score.stale, server.take()) == (87.5, 1, (0, 0))
    edited.edit("evals/ask/judge.md", "STRICT", "Very STRICT")
    score = edited.results.run().models[0]
    assert (score.percentage, score.stale) == (75, 0)


def test_a_revert_stands_and_the_rubric_can_be_written_back(edited, server):
    results, rubric = edited.results, edited.root / "evals/ask/judge.md"
    results.override(results.list()[0].id, "short", 0, reason="Long")
    assert parts(results.revert("first").diff) == {"reselection": 25, "override": 12.5}
    assert "disagree with a revert" in results.plan().notices[0]
    edited.edit("evals/bind/judge.md", "Pass", "Credit")
    assert (results.run().models[0].percentage, server.take()) == (100, (0, 2))
    assert results.checkout().written == ["evals/ask/judge.md"] and "Pass." in rubric.read_text()
    assert (results.plan().notices, results.plan().work) == ([], [])
    edited.edit("evals/ask/judge.md", "Pass.", "STRICT")
    assert (results.run().models[0].percentage, server.take()) == (75, (0, 0))


def test_a_reverted_judge_never_runs_from_the_store(edited, server):
    edited.results.revert("first")
    edited.record("New answer", eval="ask")
    deferred = [item for item in edited.results.run().work if item.action == "deferred"]
    assert ([item.judge for item in deferred], server.take()) == (["judge.md"], (0, 0))


def test_checkout_keeps_edits_that_the_store_lacks(edited):
    edited.edit("evals/ask/judge.md", "STRICT", "My only copy")
    with pytest.raises(InputError, match="--force"):
        edited.results.checkout("first")
    assert edited.results.checkout("first", force=True).written == ["evals/ask/judge.md"]


def test_a_retry_keeps_the_scored_attempt_until_the_new_one_is_recorded(ran, server):
    run = ran.results.list()[0].id
    with pytest.raises(InputError, match="inflates"):
        ran.results.retry(run)
    server.candidate = lambda request: fails(400)
    assert not ran.results.retry(run, force=True).ok
    assert (ran.results.show(run).selected, ran.percentages()) == (True, {"local/small": 100})


def test_models_stay_added_and_removed(ran, server):
    assert len(ran.results.add_models("local/big").models) == 2
    assert server.take() == (4, 4)
    ran.results.remove_models("local/small")
    report = ran.results.run()
    assert [each.model for each in report.models] == [
        "local/big"
    ] and "add-models" in report.notices[0]
    with pytest.raises(InputError, match="must remain"):
        ran.results.remove_models("local/big")
    assert (len(ran.results.add_models("local/small").models), server.take()) == (2, (0, 0))


def test_the_gate_against_a_bundle(ran, server, tmp_path):
    bundle = tmp_path / "main.bundle"
    ran.results.export(format="bundle", output=bundle)
    ran.cli("diff", bundle, "--fail-on-drop", "0")
    ran.edit("evals/bind/judge.md", "Pass", "Credit")
    server.judge = lambda request: fails(400)
    ran.results.run()
    assert (
        "dropped from 100.0% to 50.0–100.0%"
        in ran.cli("diff", bundle, "--fail-on-drop", "49", code=1).stderr
    )
    assert not ran.results.diff(bundle).drops(50)


def test_an_imported_model_returns_without_being_run(ran, server):
    ran.record("Mine", eval="bind", model="mine")
    ran.results.remove_models("mine")
    assert (len(ran.results.add_models("mine").models), server.take()) == (2, (0, 1))
