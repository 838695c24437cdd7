"""What each kind of edit costs, counted at the model server."""

import asyncio
import shutil

import pytest

from openeval import InputError
from support.bench import Bench
from support.model_server import fails, says


@pytest.fixture
def ran(sql, server):
    assert sql.results.plan().counts["candidate"] == 4
    assert sql.results.run().models[0].percentage == 100
    assert server.take() == (4, 4)
    return sql


def test_a_second_run_does_nothing(ran, server):
    head = ran.results.scores().head
    report = ran.results.run()
    assert (server.take(), report.head, report.work, report.counts["reuse"]) == (
        (0, 0),
        head,
        [],
        6,
    )


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("evals/ask/judge.md", "Categories: talk", "Categories: other, more"),
        ("evals/bind/judge.md", "Binds\n", "Binds\n\nCategories: new\n"),
        ("evals/ask/judge.md", "\n", "\r\n"),
        ("evals/ask/prompt.md", "query.", "query.\r\n\r\n"),
        ("evals/ask/prompt.md", "Write", "\ufeffWrite"),
        ("evals/ask/judge.py", '["style"]}', '["x"], "name": "Label"}'),
        ("evals/ask/judge.py", "(ctx):", '(ctx):  # why\n    """Doc."""'),
        ("benchmark.toml", "[judge]", 'suite = "S"\nconcurrency = 2\n[judge]\ntimeout_s = 99'),
        ("benchmark.toml", "[judge]", "[candidate]\ntimeout_s = 99\n[judge]"),
    ],
)
def test_edits_that_cannot_change_a_result_cost_nothing(ran, server, name, old, new):
    ran.edit(name, old, new)
    assert (ran.results.run().work, server.take()) == ([], (0, 0))


def test_a_category_edit_rescores(ran):
    ran.edit("evals/ask/judge.md", "talk", "Chat")
    ran.results.run()
    assert [row.name for row in ran.results.scores(by="category").rows] == ["Chat", "style"]


def test_a_rubric_edit_rejudges_that_eval_and_undoing_it_is_free(ran, server):
    ran.edit("evals/ask/judge.md", "Pass.", "STRICT")
    assert {(i.eval, i.judge, i.reason) for i in ran.results.plan().work} == {
        ("ask", "judge.md", "judge.md changed")
    }
    assert (ran.results.run().models[0].percentage, server.take()) == (75, (0, 2))
    ran.edit("evals/ask/judge.md", "STRICT", "Pass.")
    assert (ran.results.run().models[0].percentage, server.take()) == (100, (0, 0))
    judgments = ran.results.show(ran.results.list()[0].id).judgments
    assert [each.selected for each in judgments if each.judge == "judge.md"] == [True, False]


def test_editing_the_code_beside_a_rubric_calls_no_model(ran, server):
    ran.edit("evals/ask/judge.py", "< 80", "< 2")
    assert (ran.results.run().models[0].percentage, server.take()) == (75, (0, 0))


def test_a_prompt_edit_records_again_and_undoing_it_is_free(ran, server):
    ran.edit("evals/bind/prompt.md", "Bind", "Use")
    assert ran.results.plan().work[0].reason == "the prompt changed"
    ran.results.run()
    assert server.take() == (2, 2)
    ran.edit("evals/bind/prompt.md", "Use", "Bind")
    assert (ran.results.run().models[0].percentage, server.take()) == (100, (0, 0))


def test_a_number_never_mixes_versions(ran, server):
    ran.edit("evals/bind/judge.md", "Pass", "STRICT")
    report = ran.results.run(only_repetition=1)
    assert (server.take(), report.counts["deferred"]) == ((0, 1), 1)
    assert str(report.models[0]) == "50.0–75.0%"


def test_rejudge_runs_no_candidate(ran, server):
    ran.edit("benchmark.toml", "repetitions = 2", "repetitions = 3")
    assert (ran.results.rejudge().counts["deferred"], server.take()) == (2, (0, 0))
    ran.results.rejudge(ran.results.list()[0].id)
    assert server.take() == (0, 1)
    ran.results.rejudge(force=True)
    assert server.take() == (0, 4)


def test_retired_slots_return_for_free(ran, server):
    ran.edit("benchmark.toml", "repetitions = 2", "repetitions = 1")
    ran.results.run()
    assert len(ran.results.list(selected=True)) == 2
    ran.edit("benchmark.toml", "repetitions = 1", "repetitions = 2")
    ran.results.run()
    assert (len(ran.results.list(selected=True)), server.take()) == (4, (0, 0))


def test_a_moved_benchmark_is_current(ran, server, tmp_path):
    ran.results.close()
    with Bench(shutil.copytree(ran.root, tmp_path / "é lsewhere")) as moved:
        assert (moved.results.run().work, server.take()) == ([], (0, 0))


def test_one_changed_case_is_judged_again(bench, server):
    bench.settings(server, 'models = ["local/small"]\nrepetitions = 1')
    rubric = "## Criterion: right — Right\nThe answer is {{target}}."
    cases = "id,target\na,1\nb,2\n"
    bench.write(
        {"evals/q/prompt.md": "Q {{id}}", "evals/q/judge.md": rubric, "evals/q/cases.csv": cases}
    )
    bench.results.run()
    server.take()
    bench.edit("evals/q/cases.csv", "b,2", "b,3")
    bench.results.run()
    assert ["The answer is 3." in request.text for request in server.requests] == [True]


def test_a_failed_judge_is_unresolved_and_tried_three_times(sql, server):
    server.judge = lambda request: fails(400)
    for _ in range(3):
        assert not sql.results.run(only_eval="bind").ok
        assert server.take()[1] == 2
    report = sql.results.run(only_eval="bind")
    assert (server.take(), report.counts["failed"], str(report.models[0])) == (
        (0, 0),
        2,
        "0.0–100.0%",
    )
    for again in ({"force": True}, {"failed": True}):
        sql.results.rejudge(**again)
        assert server.take() == (0, 2)


def test_an_outage_is_unresolved_and_tried_again(sql, server):
    sql.settings(server, provider="retries = 0")
    server.candidate = lambda request: fails(503)
    assert (sql.results.run().counts["failed"], server.take()) == (4, (4, 0))
    server.candidate = lambda request: says("Fine.")
    assert sql.results.run().models[0].percentage == 100


def test_a_filter_that_matches_nothing_is_an_error(sql):
    with pytest.raises(InputError, match="Did you mean 'bind'"):
        sql.results.plan(only_eval="bnid")


def test_categories_compose_a_benchmark(sql, server):
    sql.settings(server, 'models = ["local/small"]\nrepetitions = 1\ncategories = ["Style"]')
    sql.edit("evals/ask/judge.md", "Pass.", "STRICT")
    assert (sql.results.run().models[0].percentage, server.take()) == (100, (1, 1))


def test_chat_measures_tokens_cost_and_time(sql, server):
    sql.settings(server, provider="price = { input = 2, output = 10 }")
    sql.results.run()
    metrics = sql.results.show(sql.results.list()[0].id).metrics
    assert (metrics["tokens"]["input"], metrics["tokens"]["output"]) == (1000, 100)
    assert metrics["cost"]["usd"] == pytest.approx(0.003)
    assert metrics["timing"]["elapsed_ms"] > 0


def test_the_api_works_inside_a_running_event_loop(sql):
    async def notebook():
        return sql.results.run()

    assert asyncio.run(notebook()).models[0].percentage == 100


@pytest.mark.parametrize("concurrency", [0, -1])
def test_a_concurrency_that_would_start_nothing_is_refused(sql, concurrency):
    with pytest.raises(InputError, match="--concurrency"):
        sql.results.run(concurrency=concurrency)
