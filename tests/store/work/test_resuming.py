"""A command that asks for work anew pays for it once, however often it is cut short."""

from contextlib import closing
from itertools import count
from threading import Event

import pytest

import openeval
from openeval import InputError, StopRun
from support.bench import wait_until
from support.model_server import fails, says, submits

RUBRIC = "## Criterion: fine — Fine\n\nPass.\n"


@pytest.fixture
def four(bench, server):
    """Four slots, recorded and judged. Each call costs a dollar, and they are made one by one."""
    top = 'models = ["local/small"]\nrepetitions = 2\nconcurrency = 1'
    bench.settings(server, top, provider="price = { input = 1000, output = 0 }")
    bench.write({"judge.md": RUBRIC, "evals/a/prompt.md": "One.", "evals/b/prompt.md": "Two."})
    bench.results.run(yes=True)
    bench.ids = [each.id for each in bench.results.list()]
    bench.notices = []
    bench.results.notify = bench.notices.append
    server.take()
    return bench


def refused_after(calls, server, command):
    """Runs a command whose key stops working after so many calls."""
    numbers, usual = count(), (server.candidate, server.judge)
    server.candidate, server.judge = (
        lambda request, answer=answer: answer(request) if next(numbers) < calls else fails(401)
        for answer in usual
    )
    with pytest.raises(StopRun):
        command(yes=True)
    server.candidate, server.judge = usual
    assert sum(server.take()) == calls + 1


COMMANDS = {
    "run --new": (8, lambda b, **more: b.results.run(new=True, **more)),
    "run --force": (4, lambda b, **more: b.results.run(force=True, **more)),
    "rejudge --force": (4, lambda b, **more: b.results.rejudge(force=True, **more)),
    "rejudge RUN": (4, lambda b, **more: b.results.rejudge(*b.ids, **more)),
    "preview": (4, lambda b, **more: b.results.rejudge(force=True, preview=True, **more)),
    "calibrate": (
        8,
        lambda b, **more: b.results.calibrate(against="overrides", force=True, repeats=2, **more),
    ),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_it_resumes_until_it_is_finished_and_then_starts_anew(four, server, name):
    for each in four.ids:
        four.results.override(each, "fine", 1, reason="Read it.")
    calls, call = COMMANDS[name]

    def command(**more):
        return call(four, **more)

    refused_after(1, server, command)
    assert four.notices == []
    assert command(max_cost=2).counts["deferred"] and server.requests
    assert (command(yes=True).ok, sum(server.take())) == (True, calls - 1)
    assert [each.startswith("Resuming the unfinished") for each in four.notices] == [True, True]
    assert (command(yes=True).ok, sum(server.take()), len(four.notices)) == (True, calls, 2)


def test_a_new_run_resumes_after_a_kill_and_plan_agrees(four, server):
    released = Event()

    def hang_at_the_fourth(request):
        if len(server.requests) == 4:
            released.wait(60)
        return submits(request) if request["model"] == "grader" else says("An answer.")

    server.candidate = server.judge = hang_at_the_fourth
    process = four.start("run", "--new", "--yes")
    wait_until(lambda: len(server.requests) == 4)
    wait_until(lambda: four.results.plan().estimate.calls == 5)
    process.kill()
    process.communicate()
    released.set()
    server.take()
    planned = four.results.plan(new=True)
    assert (planned.estimate.calls, planned.run) == (5, four.results.scores().run)
    assert "Resuming" in four.cli("run", "--new", "--yes").stderr
    assert (sum(server.take()), len(four.results.runs())) == (5, 2)
    assert four.percentages() == {"local/small": 100}
    assert four.results.plan(new=True).estimate.calls == 8


def test_a_stop_after_the_last_result_costs_nothing_and_ends_it(four, server, each_database):
    def interrupt(progress):
        if progress.done == progress.total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        four.results.rejudge(force=True, on_progress=interrupt)
    assert server.take() == (0, 4)
    assert "Resuming" in four.cli("rejudge", "--force").stderr
    assert server.take() == (0, 0)
    assert (four.results.rejudge(force=True).ok, server.take()) == (True, (0, 4))


def test_a_watch_resumes_a_new_run(four, server):
    started = four.results.run(new=True, max_cost=1).run
    with closing(four.results.watch(new=True, yes=True)) as rounds:
        assert next(rounds).run == started


def test_a_plain_run_finishes_a_new_run_but_a_part_of_one_does_not(four, server):
    four.results.run(new=True, max_cost=1)
    four.results.run(only_eval="a")
    assert four.results.plan(new=True).estimate.calls == 4
    four.results.run()
    four.write({"evals/b/prompt.md": "Edited."})
    assert four.results.plan(new=True).estimate.calls == 8


def test_another_command_is_not_taken_for_a_repeat(four, server):
    four.results.rejudge(force=True, max_cost=1)
    server.take()
    assert (four.results.rejudge(force=True, only_eval="a").ok, server.take()) == (True, (0, 2))
    assert (four.results.rejudge(force=True).ok, server.take()) == (True, (0, 2))
    four.results.run(new=True, max_cost=1)
    assert four.results.plan(new=True, model="local/large").run is None
    named = openeval.open(four.root, run=four.results.scores().run)
    with named, pytest.raises(InputError, match="only one"):
        named.run(new=True)


def test_work_that_other_commands_finished_is_done_anew(four, server):
    four.results.rejudge(force=True, max_cost=1)
    four.edit("judge.md", "Pass.", "STRICT")
    four.results.rejudge()
    server.take()
    assert (four.results.rejudge(force=True).ok, server.take(), four.notices) == (True, (0, 4), [])


def test_a_judgment_under_an_older_rubric_is_not_resumed(four, server):
    four.results.rejudge(force=True, max_cost=2)
    four.edit("judge.md", "Pass.", "STRICT")
    server.take()
    assert (four.results.rejudge(force=True).models[0].percentage, server.take()) == (0, (0, 4))


def test_failures_do_not_keep_it_unfinished(four, server):
    server.judge = lambda request: fails(400) if "Two." in request.text else submits(request)
    assert four.results.rejudge(force=True).counts["failed"] == 2
    assert four.results.rejudge(force=True, max_cost=0).counts["deferred"] == 4


@pytest.mark.parametrize("preview", [False, True])
def test_the_result_has_the_judgments_from_before_the_stop(four, server, preview):
    start = four.results.scores().position
    server.judge = lambda request: submits(request, 0)
    four.results.rejudge(force=True, preview=preview, max_cost=2)
    if not preview:
        four.results.revert(str(start), reason="Not yet.")
    report = four.results.rejudge(force=True, preview=preview)
    assert (report.models[0].percentage, server.take()) == (0, (0, 4))
    assert four.percentages() == {"local/small": 100 * preview}


def test_a_retry_records_each_run_once_and_judges_it(four, server):
    server.candidate = lambda request: says("Another answer.")

    def command(**more):
        return four.results.retry(*four.ids, force=True, **more)

    refused_after(3, server, command)
    assert four.results.plan_retry(*four.ids, force=True).estimate.calls == 5
    assert (command(yes=True).models[0].percentage, sum(server.take())) == (100, 5)
    assert len(four.notices) == 1
    with pytest.raises(InputError, match="not the selected run"):
        command(yes=True)


def test_a_named_run_that_is_not_selected_is_judged_once(four, server):
    four.results.retry(*four.ids, force=True, yes=True)
    server.take()
    four.results.rejudge(*four.ids, max_cost=3)
    assert (four.results.rejudge(*four.ids).ok, server.take()) == (True, (0, 4))


@pytest.mark.parametrize("asked", ["--force", "--force --only-eval a", "--force --sample 1", "RUN"])
def test_the_command_that_a_preview_names_applies_it_for_nothing(four, server, asked):
    server.judge = lambda request: submits(request, 0)
    four.results.rejudge(force=True, preview=True, yes=True)
    words = asked.replace("RUN", four.ids[0]).split()
    named = four.cli("rejudge", "--preview", "--yes", *words).stdout.split("`openeval ")[-1]
    command, calls = named.partition("`")[0].split(), server.take()[1] - 4
    four.cli(*command, "--yes")
    assert (four.percentages(), server.take()) == ({"local/small": 100 - 25 * calls}, (0, 0))
    four.cli(*command, "--yes")
    assert server.take() == (0, calls)


def test_a_resumed_command_keeps_what_it_took_from_a_preview(four, server):
    four.results.rejudge(force=True, preview=True, only_eval="a")
    assert four.results.rejudge(force=True, max_cost=1).counts["deferred"]
    assert (four.results.rejudge(force=True).ok, server.take()) == (True, (0, 4))
