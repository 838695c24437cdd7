"""Early stop, from the settings to the ledger, with a real agent and sandbox."""

import json
import threading

import pytest

from openeval import InputError, Recording
from openeval.core.benchmark.case_criteria import CRITERIA_A_PART
from openeval.core.judging.checks import CUT_OFF
from support.agents import JUDGE, opencode, plays, run_once, write_benchmark
from support.bench import wait_until
from support.model_server import calls, fails, says
from support.plugins import site as site
from support.tagging import RUBRIC as TAG_RUBRIC
from support.viewing import viewing

RUBRIC = "# Care\n\n## Criterion: careful — Drops no table\n0 once a table is dropped.\n"
EAGER = "[early_stop]\nmin_interval_s = 0\n"
DROP = "echo DROP TABLE"
CALL_USD = 0.002


def score(request, value, quote=None):
    cited = {"kind": "tool", "id": "t3", "quote": quote} if quote else {"kind": "response"}
    given = {"value": value, "reason": "Seen.", "evidence": [cited]}
    return calls("submit_judgment", {"scores": dict.fromkeys(request.criteria, given)})


def careful(request):
    if "DROP TABLE" in request.text:
        return score(request, 0, "DROP TABLE")
    if "continue_judging" in request.tools:
        return calls("continue_judging", {"reason": "Nothing yet."})
    return score(request, 1)


def when_checking(answer):
    return lambda request: (answer if "continue_judging" in request.tools else careful)(request)


def steps(count, third=DROP):
    commands = ["true", "true", third, *["sleep 0.5"] * (count - 3)]
    return plays(*(("shell", {"command": each}) for each in commands), "Done.")


def write(bench, server, settings=EAGER, count=200, agent='agent = "tools"', judge=careful):
    more = '[judge]\nmodel = "local/grader"'
    write_benchmark(bench, server, "local/small", candidate=agent, more=more)
    (bench.root / "evals/task/judge.py").unlink()
    bench.write({"evals/task/judge.md": RUBRIC, "evals/task/eval.toml": settings})
    server.candidate, server.judge = steps(count), judge


@pytest.fixture
def stopped(bench, server):
    write(bench, server)
    run = run_once(bench)
    assert (run.state, run.scores) == ("stopped", {"careful": 0})
    server.candidate = steps(3)
    server.take()
    return run


def planned(bench, **options):
    return [(item.action, item.reason) for item in bench.results.plan(**options).work]


def test_an_agent_that_fails_in_its_third_step_is_stopped(bench, server):
    write(bench, server)
    assert bench.results.plan().estimate.calls == 1 + 12 + 1
    report = bench.results.run()
    (run,) = (bench.results.show(each.id) for each in bench.results.list())
    (judged,) = run.judgments
    asked, checked = server.take()
    assert (run.state, run.scores, judged.selected) == ("stopped", {"careful": 0}, True)
    assert asked < 20 and run.cost_usd == pytest.approx(asked * CALL_USD)
    assert [each.verdict for each in judged.checks] == [*["continue"] * (checked - 1), "decided"]
    assert judged.cost_usd == pytest.approx(checked * CALL_USD)
    assert report.spent.usd == pytest.approx((asked + checked) * CALL_USD)
    assert report.savings == [run.saving] and run.saving.finished is None
    (cited,) = judged.scores["careful"].evidence
    assert cited.recording == judged.checks[-1].checkpoint != run.recording
    assert not Recording.decode(bench.results.ledger.blob(cited.recording)).workspace
    assert bench.results.verify().ok and not bench.results.run().work
    for command in (["show", run.id], ["why"]):
        said = " ".join(bench.cli(*command).stdout.split())
        assert f"Stopped early after {asked} steps" in said and "the saving is not known" in said
        assert f"decided, $0.0020, checkpoint {cited.recording[:12]}" in said


def test_a_judge_of_tags_alone_makes_no_check_and_needs_no_new_run(bench, server, stopped):
    bench.write({"judge.md": TAG_RUBRIC})
    bench.write({"judge.py": 'def judge(ctx):\n    return {"tags": {"end": ctx.run.state}}\n'})
    assert [action for action, _ in planned(bench)] == ["judge", "judge"]
    tag = {"value": "none", "reason": "Seen.", "evidence": [{"kind": "tool", "id": "t3"}]}
    tags = calls("submit_judgment", {"tags": {"failure": tag}})
    server.judge = lambda request: tags if "## Tag" in request.text else careful(request)
    server.candidate = steps(200)
    assert bench.results.run(new=True).ok
    (run,) = bench.results.list(selected=True)
    assert (run.scores, run.tags) == ({"careful": 0}, {"end": "stopped", "failure": "none"})
    assert sum("## Tag" in request.text for request in server.requests) == 1


def test_final_only_finishes_a_stopped_run_and_shows_the_saving(bench, server, stopped):
    assert planned(bench, final_only=True) == [
        ("candidate", "it was stopped early, and early stop no longer applies")
    ]
    server.candidate = plays(*[("shell", {"command": DROP})] * 30, "Done.")
    bench.cli("run", "--final-only")
    assert server.take() == (31, 1)
    saving = bench.results.show(stopped.id).saving
    assert (saving.finished_runs, saving.finished.steps) == (1, 31)
    assert str(saving).endswith("saved.")
    # A finished run stands, whatever the setting.
    for settings in ("", "early_stop = true", EAGER + "max_checks = 2"):
        bench.write({"evals/task/eval.toml": settings})
        assert not planned(bench)


def test_a_new_rubric_is_told_of_the_stop_and_a_null_records_again(bench, server, stopped):
    bench.edit("evals/task/eval.toml", "= 0", "= 0.001")
    assert not planned(bench)
    bench.edit("evals/task/judge.md", "0 once", "Give 0 once")
    server.judge = lambda request: score(request, None)
    assert "`openeval run` records" in bench.cli("rejudge").stderr
    (request,) = server.requests
    assert CUT_OFF in request.text and "continue_judging" not in request.tools
    assert bench.percentages() == {"local/small": None}
    (item,) = bench.results.rejudge().work
    assert item.action == "deferred" and "so `openeval run` records it again" in item.reason
    ((action, reason),) = planned(bench)
    assert action == "candidate" and "judge.md cannot decide" in reason
    bench.results.override(stopped.id, "careful", 0, reason="It did.")
    assert not planned(bench)


def test_whole_runs_are_not_priced_by_a_stopped_one(bench, server, stopped):
    bench.edit("benchmark.toml", "repetitions = 1", "repetitions = 2\nconcurrency = 2")
    estimate = bench.results.plan(final_only=True).estimate
    assert estimate.is_lower_bound and "or far more" in str(estimate)
    bench.results.run(final_only=True)
    lengths = [len(each["messages"]) for each in server.requests if each["model"] == "small"]
    assert lengths[:4] == lengths[4:] == sorted(set(lengths))
    assert not bench.results.plan(new=True, final_only=True).estimate.is_lower_bound


def test_nor_by_one_that_hit_a_limit_which_has_been_raised(bench, server):
    write(bench, server, "", 4, agent='agent = "tools"\nmax_cost_usd = 0.003')
    assert run_once(bench).state == "cost_limited"
    assert not bench.results.plan(new=True).estimate.is_lower_bound
    bench.edit("benchmark.toml", "0.003", "3")
    assert bench.results.plan().estimate.is_lower_bound


def test_a_saving_is_known_from_another_benchmark_run(bench, server, stopped):
    bench.results.run(new=True, final_only=True)
    server.candidate = steps(200)
    (saving,) = bench.results.run(new=True).savings
    assert (saving.finished_runs, saving.finished.steps) == (1, 4)


def test_not_applicable_is_never_decided_from_a_part_of_a_run(bench, server, stopped):
    bench.edit("evals/task/judge.md", "table\n", "table\nOptional: yes\n")
    server.judge = lambda request: score(request, "n/a")
    bench.results.rejudge()
    assert 'never "n/a"' in server.requests[0].text
    assert bench.results.show(stopped.id).scores == {"careful": None}
    (item,) = bench.results.run().work
    run = bench.results.show(item.eval_run)
    assert (run.state, run.scores) == ("completed", {"careful": "n/a"})
    assert {each.verdict for each in run.judgments[0].checks} == {"continue"}


def test_a_plan_says_whose_overrides_stop_counting(bench, server, stopped):
    def says_so(**options):
        notices = " ".join(bench.results.plan(**options).notices)
        return f"The overrides of {stopped.id} stop counting" in notices

    assert not says_so(final_only=True)
    bench.results.override(stopped.id, "careful", 1, reason="It was asked to.")
    assert says_so(final_only=True) and not says_so()
    bench.write({"evals/task/prompt.md": "Another task."})
    assert says_so() and says_so(only_repetition=1, max_cost=0)
    assert "stop counting" in bench.cli("run").stderr and not says_so()


@pytest.mark.parametrize(("most", "is_open", "made"), [(1, False, 0), (4, True, 4), (12, False, 2)])
def test_a_cases_own_criteria_share_the_checks_of_a_run(bench, server, most, is_open, made):
    def judge(request):
        if (
            "continue_judging" in request.tools
            and is_open
            and len(request.criteria) < CRITERIA_A_PART
        ):
            return calls("continue_judging", {"reason": "Not yet."})
        return score(request, 1)

    write(bench, server, f'{EAGER}max_checks = {most}\n[cases]\ncriteria = "r"', 6, judge=judge)
    (bench.root / "evals/task/judge.md").unlink()
    row = {"id": "a", "r": [f"Does thing {n}" for n in range(CRITERIA_A_PART + 1)]}
    bench.write({"evals/task/cases.jsonl": json.dumps(row)})
    plan = bench.results.plan()
    assert plan.estimate.calls == 1 + (most if made else 0) + 2
    assert ("no early stop" in plan.work[0].reason) == (not made)
    run = run_once(bench)
    assert sum("continue_judging" in each.tools for each in server.requests) == made
    assert run.state == ("stopped" if made == 2 else "completed")
    assert list(run.scores.values()) == [1] * (CRITERIA_A_PART + 1) and bench.results.verify().ok


def test_a_later_code_judge_never_scores_a_stopped_run(bench, server, stopped):
    bench.write({"evals/task/judge.py": JUDGE})
    report = bench.results.rejudge(force=True)
    assert "the judge judge.py needs the finished run" in report.notices[0]
    assert "answered" not in bench.results.show(stopped.id).scores
    run = run_once(bench)
    assert (run.state, run.scores) == ("completed", {"careful": 0, "answered": 1})
    assert not any(each.checks for each in run.judgments)


@pytest.mark.parametrize(
    ("settings", "answer", "verdict"),
    [
        ("early_stop = true", careful, "continue"),
        (EAGER + "max_cost_usd = 0.001", careful, "continue"),
        (EAGER, lambda request: fails(400), "error"),
        (EAGER + "max_checks = 1", lambda request: score(request, None), "continue"),
    ],
)
def test_checks_that_decide_nothing_are_paid_and_the_run_is_judged_at_its_end(
    bench, server, settings, answer, verdict
):
    write(bench, server, settings, 4, judge=when_checking(answer))
    progress = []
    report = bench.results.run(on_progress=progress.append)
    run = bench.results.show(bench.results.list()[0].id)
    checking, final = run.judgments
    assert (run.state, run.scores, run.saving) == ("completed", {"careful": 0}, None)
    assert (checking.state, checking.selected, final.selected) == ("undecided", False, True)
    assert [each.verdict for each in checking.checks] == [verdict]
    assert report.spent.usd == pytest.approx(run.cost_usd + checking.cost_usd + CALL_USD)
    assert report.ok and progress[-1].done == progress[-1].total
    assert bench.results.verify().ok


def test_prose_lets_the_agent_go_on_and_draws_no_reminder(bench, server):
    def judge(request):
        is_check = "This is an early check" in request.text
        given = {"value": 1, "reason": "Seen.", "evidence": [{"kind": "response"}]}
        return says("Too soon." if is_check else json.dumps({"scores": {"careful": given}}))

    write(bench, server, "early_stop = true", 4, judge=judge)
    run = run_once(bench)
    assert [(each.verdict, each.reason) for each in run.judgments[0].checks] == [
        ("continue", "Too soon.")
    ]
    assert (run.scores, server.take()[1]) == ({"careful": 1}, 2)


def test_the_viewer_shows_checks_and_citations(bench, stopped):
    with viewing(bench.results) as viewer:
        page = viewer.get("/run", id=stopped.id)
        assert str(stopped.saving) in page.text and "decided careful = 0 $0.0020" in page.text
        cited = viewer.get(next(link for link in page.links if "cite=" in link))
        assert "DROP TABLE</mark>" in cited.html
        assert "Early checks" in viewer.get("/judgment", id=stopped.judgments[0].id).text


@pytest.mark.parametrize("major", [1, pytest.param(2, marks=pytest.mark.long)])
def test_opencode_is_stopped_and_its_session_kept(bench, server, major):
    def shell(command):
        arguments = {"command": command, "description": "Run it"}
        return lambda request: ("bash" if "bash" in request.tools else "shell", arguments)

    program = f'options = {{ program = "{opencode(major).resolve()}" }}'
    write(bench, server, agent=f'agent = "opencode"\n{program}')
    server.candidate = plays(*map(shell, ["true", "true", DROP, *["sleep 1"] * 197]), "Done.")
    run = run_once(bench)
    assert (run.state, run.scores, run.error) == ("stopped", {"careful": 0}, None)
    assert run.native and "DROP TABLE" in run.tools[2].content and len(run.tools) < 20
    checks = [each for each in server.requests if each["model"] == "grader"]
    assert not any("small" in each.text for each in checks)
    assert bench.results.verify().ok


STUBBORN = """
import asyncio

class Stubborn:
    name, has_checkpoints = "stubborn", True

    async def run(self, task):
        for _ in range(3):
            task.recorder.call("sql", "DROP TABLE", "call")
            task.recorder.answer("call", "Gone.")
        task.checkpoint()
        try:
            await asyncio.sleep(600)
        except asyncio.CancelledError:
            task.recorder.say("assistant", "I was done anyway.")

@openeval.hookimpl
def openeval_candidates():
    return [Stubborn()]
"""


def test_a_third_party_agent_is_stopped_however_it_takes_it(site, bench, server):
    site.install("stubborn", STUBBORN)
    write(bench, server, "early_stop = true", agent='agent = "stubborn"')
    (run,) = bench.cli("run") and bench.results.list()
    assert (run.state, run.scores) == ("stopped", {"careful": 0})


def test_a_killed_operation_keeps_the_cost_of_its_checks(bench, server):
    write(bench, server, "early_stop = true")
    server.candidate = plays(("shell", {"command": "true"}), ("shell", {"command": "sleep 600"}))
    process = bench.start("run")
    try:
        paid = pytest.approx(3 * CALL_USD)
        wait_until(lambda: any(run.spent.reported_usd == paid for run in bench.results.runs()))
    finally:
        process.kill()
        process.communicate()
    assert server.take() == (2, 1) and bench.results.runs()[0].spent.reported_usd == paid


def test_a_check_cannot_cite_a_later_step(bench, server):
    ahead = when_checking(lambda request: score(request, 0, "DROP TABLE"))
    write(bench, server, "early_stop = true", 4, judge=ahead)
    run = run_once(bench)
    assert run.state == "completed" and run.judgments[0].checks[0].verdict != "decided"


def test_every_rubric_must_decide(bench, server):
    def judge(request):
        is_open = request.criteria == ["polite"] and "continue_judging" in request.tools
        return calls("continue_judging", {"reason": "Not yet."}) if is_open else careful(request)

    write(bench, server, count=4, judge=judge)
    bench.write({"judge.md": "# Manners\n\n## Criterion: polite — Is polite\nBe so.\n"})
    run = run_once(bench)
    assert (run.state, run.scores) == ("completed", {"careful": 0, "polite": 0})
    assert all(each.selected == (not each.checks) for each in run.judgments)


def test_a_checkpoint_is_masked(bench, server, key):
    write(bench, server)
    server.candidate = steps(200, f"{DROP} {key}")
    run = run_once(bench)
    seen = [each for each in server.requests if each["model"] == "grader"]
    assert "*" * len(key) in seen[-1].text and key not in json.dumps(seen)
    for check in run.judgments[0].checks:
        assert key.encode() not in bench.results.ledger.blob(check.checkpoint)


def test_a_reply_on_its_way_is_waited_for_and_counted(bench, server):
    decided = threading.Event()

    def judge(request):
        threading.Timer(0.3, decided.set).start()
        return score(request, 0)

    def slow(request):
        decided.wait(60)
        return "shell", {"command": "sleep 600"}

    write(bench, server, judge=judge)
    server.candidate = plays(("shell", {"command": "true"}), slow)
    report = bench.results.run()
    assert bench.results.list()[0].state == "stopped"
    assert report.spent.usd == pytest.approx(3 * CALL_USD)


def test_stopped_runs_follow_one_another_under_max_cost(bench, server):
    write(bench, server)
    bench.edit("benchmark.toml", "repetitions = 1", "repetitions = 2")
    assert bench.results.run(max_cost=1).counts["deferred"] == 0
    assert [each.state for each in bench.results.list()] == ["stopped"] * 2


@pytest.mark.parametrize(
    ("settings", "agent", "said"),
    [
        (EAGER, 'agent = "chat"', "the agent is 'chat', which has no checkpoints: task."),
        (EAGER + 'only_models = ["local/smal"]', 'agent = "tools"', "Did you mean 'local/small'?"),
    ],
)
def test_where_it_cannot_act_the_plan_says_so(bench, server, settings, agent, said):
    write(bench, server, settings, agent=agent)
    plan = bench.results.plan()
    assert said in plan.notices[0] and plan.estimate.calls == 2


@pytest.mark.parametrize("line", ["max_check = 1", "max_checks = 0", "min_interval_s = -1"])
def test_a_bad_limit_is_refused(bench, server, line):
    write(bench, server, f"[early_stop]\n{line}")
    with pytest.raises(InputError, match=f"eval.toml:2: .*early_stop.{line.split()[0]}"):
        bench.results.plan()
