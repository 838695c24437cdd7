import signal

import pytest
from pytest import approx

import openeval
from openeval.store.batching import manager
from support.batch_server import LIVE_USD, PRICE, Job, turns, usual_answer
from support.bench import Bench, wait_until

HALF = LIVE_USD / 2
RUBRIC = "evals/sums/judge.md"


def spent(bench):
    (run,) = bench.results.runs()
    return run.spent


def assert_settled(bench, provider, replies):
    """Every score is in, and the ledger and the provider agree on a bill for so many replies."""
    assert bench.percentages() == {"lab/small": 100}
    assert spent(bench).usd == approx(provider.usd) == approx(replies * HALF)
    assert not provider.live


def leave_open(bench, provider, **options):
    provider.holds = True
    return bench.results.run(batch=True, wait=False, **options)


def test_a_batched_run_costs_half_and_counts_as_a_live_one(each_api, each_database, quiz, provider):
    provider.script = lambda request: usual_answer(request) if "tools" in request else "a\u2028b"
    report = quiz.results.run(batch=True)
    assert report.ok and report.spent.usd == approx(8 * HALF) and provider.sizes == [4, 4]
    assert_settled(quiz, provider, 8)
    assert not quiz.results.plan().work and not provider.files
    shown = quiz.results.show(report.work[0].eval_run)
    assert "a\u2028b" in str(provider.jobs[1].requests).encode().decode("unicode_escape")
    assert shown.metrics["timing"]["elapsed_ms"] is None
    assert quiz.results.verify().ok


def test_a_batch_sends_what_a_live_run_would(each_api, quiz, provider):
    quiz.edit("benchmark.toml", PRICE, f"{PRICE}\nsettings = {{ temperature = 0.3, timeout = 30 }}")
    quiz.results.run(concurrency=1)
    quiz.results.run(new=True, batch=True)
    live = [{k: v for k, v in each.items() if k != "stream"} for each in provider.live]
    asked, judged = (next(iter(job.requests.values())) for job in provider.jobs)
    assert asked in live
    assert judged.keys() == live[-1].keys() and judged["tool_choice"] == live[-1]["tool_choice"]
    assert live[0]["temperature"] == 0.3
    assert provider.headers[0].get("anthropic-version", "2023-06-01") == "2023-06-01"


def test_the_plan_shows_both_prices_before_and_after_batches(quiz, provider):
    live, batched = (quiz.results.plan(batch=on).estimate for on in (False, True))
    assert (live.live_usd, live.batch_usd) == approx((live.usd, live.usd / 2))
    assert (batched.usd, batched.live_usd) == approx((live.usd / 2, live.usd))
    quiz.results.run(batch=True)
    assert quiz.results.plan(new=True).estimate.usd == approx(8 * LIVE_USD)
    assert "about $0.0080 with batches ($0.0160 without)" in str(
        quiz.results.plan(new=True, batch=True).estimate
    )


@pytest.mark.parametrize("name", ["openai/gpt-4o-mini", "anthropic/claude-haiku-4-5"])
def test_a_list_price_is_halved_once(quiz, provider, name):
    maker = name.partition("/")[0]
    provider.api = "responses" if maker == "openai" else "anthropic"
    table = f'[providers.{maker}]\nbase_url = "{provider.url}"'
    quiz.write({"benchmark.toml": f'models = ["{name}"]\n[judge]\nmodel = "{name}"\n{table}'})
    live = quiz.results.run(only_repetition=1).spent.usd
    assert quiz.results.run(new=True, only_repetition=1, batch=True).spent.usd == approx(live / 2)


def test_corrections_and_later_turns_are_further_rounds(each_api, quiz, provider):
    quiz.write(
        {
            "evals/sums/eval.toml": '[cases]\nturns = "more"\n',
            "evals/sums/cases.jsonl": '{"id": "a", "sum": "2+2", "more": ["Sure?"]}\n',
        }
    )
    (quiz.root / "evals/sums/cases.csv").unlink()
    provider.script = lambda r: (
        {"scores": {}} if "tools" in r and turns(r) == 1 else usual_answer(r)
    )
    for _ in range(4):
        assert quiz.results.run(batch=True, wait=False).counts["waiting"] == 1
    assert quiz.results.run(batch=True, wait=False).ok
    assert_settled(quiz, provider, 4)


def test_waiting_work_is_neither_done_nor_sent_again(quiz, provider):
    provider.holds = True
    assert quiz.json("run", "--batch", "--no-wait", code=3)["counts"]["waiting"] == 4
    plan = quiz.results.plan()
    assert (plan.counts["waiting"], plan.counts["candidate"], plan.estimate.calls) == (4, 0, 4)
    assert not quiz.results.scores().passes(0)
    again = quiz.results.run(wait=False)
    assert not again.ok and again.counts["waiting"] == 4 and not again.counts["failed"]
    with pytest.raises(openeval.InputError, match="open batches"):
        quiz.results.run(new=True)
    provider.holds = False
    assert quiz.results.run().spent.usd == approx(4 * HALF + 4 * LIVE_USD)
    assert provider.sizes == [4] and all("tools" in each for each in provider.live)
    assert spent(quiz).usd == approx(provider.usd)


def test_an_edit_loses_no_cost_and_undoing_it_reuses_the_replies(quiz, provider):
    quiz.results.run(batch=True)
    quiz.edit(RUBRIC, "four.", "four. STRICT")
    leave_open(quiz, provider)
    quiz.edit(RUBRIC, " STRICT", "")
    provider.holds = False
    assert quiz.results.rejudge().spent.usd == approx(4 * HALF)
    assert quiz.results.rejudge().spent.usd == 0
    assert_settled(quiz, provider, 12)
    quiz.edit(RUBRIC, "four.", "four. STRICT")
    assert quiz.results.plan().estimate.calls == 0
    assert quiz.results.rejudge().spent.usd == 0
    assert quiz.percentages() == {"lab/small": 0} and spent(quiz).usd == approx(12 * HALF)
    assert not provider.live


def test_a_batch_is_collected_after_its_provider_has_left_the_files(quiz, provider, tmp_path):
    leave_open(quiz, provider)
    quiz.results.export("bundle", output=tmp_path / "copy.bundle")
    quiz.edit("benchmark.toml", provider.url, "http://127.0.0.1:1/v1")
    provider.holds = False
    refused = pytest.raises(openeval.StopRun, match=r"\[providers.lab\] does not name")
    with Bench(quiz.root, tmp_path / "copy.bundle") as stranger, refused:
        stranger.results.batches()
    with Bench(quiz.root, tmp_path / "restored.db") as stranger:
        stranger.results.merge_runs(tmp_path / "copy.bundle")
        with pytest.raises(openeval.StopRun, match="does not name"):
            stranger.results.batches()
    assert [each.state for each in quiz.results.batches()] == ["collected"]
    assert spent(quiz).usd == approx(4 * HALF)


def test_any_later_command_applies_a_forced_batch_once(quiz, provider):
    quiz.results.run(batch=True)
    provider.script = lambda request: usual_answer(request | {"note": "STRICT"})
    leave_open(quiz, provider, force=True)
    provider.holds = False
    assert quiz.results.run().counts["judge"] == 4 and quiz.percentages() == {"lab/small": 0}
    assert quiz.results.run().counts["judge"] == 0
    provider.script = usual_answer
    quiz.results.rejudge(force=True, batch=True)
    assert_settled(quiz, provider, 16)


@pytest.mark.parametrize("ending", ["expired", "cancelled", "errors", "purged"])
def test_what_a_batch_leaves_undone_can_be_sent_again(
    each_api, quiz, provider, ending, monkeypatch
):
    monkeypatch.setattr(manager, "_KEPT_S", 0)

    def end(step):
        if step == "poll" and not (job := provider.jobs[0]).ending:
            failing = iter([None, (500, "Oops."), (500, "Oops."), (500, "Oops.")])
            provider.script = lambda request: next(failing) or "Four."
            provider.end(job, *(("completed",) if ending == "errors" else (ending, 1)))
            job.ending, job.is_purged = (
                job.ending.replace("purged", "completed"),
                ending == "purged",
            )
            provider.script = usual_answer

    provider.on_step, kept = end, int(ending != "purged")
    report = quiz.results.run(batch=True)
    assert report.counts["failed"] == 4 - kept and not report.ok
    assert spent(quiz).reported_usd == approx(2 * kept * HALF) and spent(quiz).at_least != kept
    assert quiz.results.run(batch=True).ok and quiz.percentages() == {"lab/small": 100}
    assert provider.sizes[-2:] == [4 - kept] * 2 and not provider.live


@pytest.mark.parametrize("step", ["poll", "download"])
def test_results_that_are_not_found_are_asked_for_again(each_api, quiz, provider, step):
    leave_open(quiz, provider)
    provider.holds, provider.on_step = False, {step: 404}.get
    assert quiz.results.run(wait=False).counts["waiting"] == 4
    provider.on_step = lambda name: None
    quiz.results.run(batch=True)
    assert_settled(quiz, provider, 8)


def test_giving_up_keeps_the_replies_that_can_be_read(quiz, provider):
    leave_open(quiz, provider)
    provider.end(provider.jobs[0], "completed", 3)
    provider.jobs[0].requests.popitem()
    (batch,) = quiz.results.batches()
    assert batch.is_open
    (batch,) = quiz.results.batches(forget=batch.id)
    assert (batch.state, batch.replies) == ("forgotten", 3)
    provider.holds = False
    assert quiz.results.run(batch=True).ok and provider.usd == approx(8 * HALF)


def test_no_other_run_hides_an_open_batch(quiz, provider):
    first = quiz.results.run().run
    quiz.write({"r.jsonl": '{"task_id": "t", "model": "a/b", "prompt": "p", "response": "r"}'})
    quiz.results.run(new=True)
    provider.holds = True
    quiz.cli("rejudge", "--run", first, "--force", "--batch", "--no-wait", code=3)
    assert f"batches --run {first}" in quiz.cli("batches").stderr
    leave_open(quiz, provider, force=True)
    assert "open batches" in quiz.cli("import", quiz.root / "r.jsonl", "--new", code=2).stderr
    assert len(quiz.results.runs()) == 2


def test_a_forced_batch_that_partly_expires_scores_as_live_failures_do(quiz, provider):
    def partly(request):
        return usual_answer(request | {"note": "STRICT"}) if "2+2" in str(request) else (400, "No.")

    quiz.results.run()
    provider.script = partly
    live = quiz.results.rejudge(force=True)
    provider.script = usual_answer
    quiz.results.rejudge(force=True)
    provider.script = lambda request: usual_answer(request | {"note": "STRICT"})
    provider.on_step = lambda step: step == "poll" and provider.end(provider.jobs[0], "expired", 1)
    batched = quiz.results.rejudge(force=True, batch=True)
    assert batched.counts["failed"] == live.counts["failed"] == 3
    assert batched.models[0].bounds == live.models[0].bounds


def test_a_plain_run_does_not_pay_in_full_for_what_expires_while_it_waits(quiz, provider):
    leave_open(quiz, provider)
    polls = iter(range(99))
    provider.on_step = lambda step: (
        next(polls) == 1 and provider.end(provider.jobs[0], "expired", 0)
    )
    assert quiz.results.run().counts["failed"] == 4 and not provider.live


def test_a_rejected_file_says_why_and_costs_nothing(quiz, provider):
    provider.on_step = lambda step: step == "poll" and provider.end(provider.jobs[0], "failed", 0)
    report = quiz.results.run(batch=True)
    assert all("Too many tokens" in each.reason for each in report.work)
    assert report.counts["failed"] == 4 and spent(quiz).usd == 0


def test_a_recording_that_is_too_long_is_read_in_pages(each_api, quiz, provider):
    def script(request):
        is_whole = len(request.get("tools", ())) == 1
        return (400, "The prompt is too long.") if is_whole else usual_answer(request)

    provider.script = script
    assert quiz.results.run(batch=True).ok and provider.sizes == [4, 4, 4]
    assert_settled(quiz, provider, 8)


def test_a_batch_that_is_too_large_is_halved(each_api, quiz, provider):
    provider.most_requests = 3
    assert quiz.results.run(batch=True).ok and max(provider.sizes) == 2
    assert_settled(quiz, provider, 8)


def test_cancelling_keeps_what_was_billed(each_api, quiz, provider):
    leave_open(quiz, provider)
    (batch,) = quiz.results.batches(cancel=True)
    assert (batch.state, batch.replies, batch.cost_usd) == ("collected", 1, approx(HALF))
    assert spent(quiz).usd == approx(HALF)
    provider.holds = False
    quiz.results.run(batch=True)
    assert_settled(quiz, provider, 8)


def test_a_batch_that_cannot_be_reached_keeps_no_other_from_being_cancelled(
    quiz, provider, monkeypatch
):
    monkeypatch.setenv("OTHER_KEY", "sk-other-5c1e7b93a0d4f286")
    settings = (quiz.root / "benchmark.toml").read_text()
    table = settings.partition("[providers.lab]")[2].replace("LAB_KEY", "OTHER_KEY")
    quiz.write({"benchmark.toml": f"{settings}[providers.other]{table}"})
    leave_open(quiz, provider)
    leave_open(quiz, provider, model="other/small")
    monkeypatch.delenv("LAB_KEY")
    with pytest.raises(openeval.StopRun, match="lab/small cannot be reached"):
        quiz.results.batches(cancel=True)
    assert [job.ending for job in provider.jobs] == [None, "cancelled"]


@pytest.mark.parametrize("step", ["create", "created"])
def test_a_submission_in_doubt_is_told_from_a_strangers_batch(each_api, quiz, provider, step):
    provider.files["file-0"] = b'{"custom_id": "other"}'
    others = {f"other{n}": {"model": "small", "messages": []} for n in range(4)}
    provider.jobs.append(Job("job0", others, "file-0", ending="expired"))
    failures = iter([500])
    provider.on_step = lambda name: name == step and next(failures, None)
    assert quiz.results.run(batch=True).ok == (step == "created")
    quiz.results.run(batch=True)
    assert provider.sizes == [4, 4, 4]
    assert_settled(quiz, provider, 8)


@pytest.mark.parametrize("cause", ["no list", "another key"])
def test_a_doubt_that_cannot_be_decided_stops_with_a_way_out(quiz, provider, monkeypatch, cause):
    provider.on_step = {"create": 500, "list": 403}.get
    with pytest.raises(openeval.StopRun, match="may or may not"):
        quiz.results.run(batch=True)
    if cause == "another key":
        provider.on_step = lambda name: None
        monkeypatch.setenv("LAB_KEY", "sk-lab-of-another-account-1")
        with pytest.raises(openeval.StopRun, match="another key"):
            quiz.results.run()
    with pytest.raises(openeval.StopRun, match=r"--forget batch_") as stop:
        quiz.results.run()
    assert not provider.live and not provider.jobs
    quiz.results.batches(forget=str(stop.value).split()[0])
    provider.on_step = lambda name: None
    assert quiz.results.run(batch=True).ok and spent(quiz).at_least


def test_a_ceiling_holds_when_replies_cost_far_more_than_their_estimate(quiz, provider):
    quiz.write({"evals/sums/cases.csv": "id,sum\n" + "".join(f"c{n},{n}\n" for n in range(40))})
    provider.usage = {"input_tokens": 1000, "output_tokens": 2000}
    report = quiz.results.run(batch=True, max_cost=0.2)
    assert 0.1 < provider.usd <= 0.2 and report.spent.usd == approx(provider.usd)
    assert report.counts["deferred"] and not report.counts["failed"]


def test_a_repeated_command_counts_its_open_batches_against_max_cost(quiz, provider):
    quiz.write({"evals/sums/cases.csv": "id,sum\n" + "".join(f"c{n},{n}\n" for n in range(40))})
    provider.usage = {"input_tokens": 1000, "output_tokens": 600}
    for _ in range(3):
        leave_open(quiz, provider, max_cost=0.05)
    provider.holds = False
    assert quiz.results.run(batch=True, max_cost=0.05).counts["deferred"]
    assert 0.03 < provider.usd <= 0.05


def test_a_correction_in_a_later_command_stays_under_its_ceiling(quiz, provider):
    quiz.results.run(batch=True)
    provider.script = lambda request: {} if turns(request) == 1 else usual_answer(request)
    leave_open(quiz, provider, force=True)
    provider.holds = False
    assert quiz.results.rejudge(max_cost=0).counts["deferred"] == 4
    assert quiz.results.rejudge().ok
    assert_settled(quiz, provider, 16)


def test_what_cannot_be_batched_is_named(quiz, provider):
    judge = 'uses_model = True\ndef judge(ctx):\n    return {"scores": {"own": 1}}\n'
    quiz.write({"evals/sums/judge.py": judge})
    (notice,) = quiz.results.plan(batch=True).notices
    assert "4 calls of lab/grader cannot be batched: judge.py" in notice and "full" in notice
    quiz.edit("benchmark.toml", 'api = "responses"', "")
    with pytest.raises(openeval.InputError, match="lab/small cannot be batched"):
        quiz.results.run(batch=True, yes=True)


def test_no_secret_is_stored_and_a_text_can_be_redacted(quiz, provider):
    key = "sk-lab-7f3a9c41d2e85b60"
    provider.script = lambda request: f"Four, says Marigold. {key}"
    quiz.edit("evals/sums/prompt.md", "What", f"With {key}, Marigold, what")
    leave_open(quiz, provider)
    provider.holds = False
    quiz.results.batches()
    quiz.results.redact("Marigold")
    with quiz.results.ledger.read() as reader:
        stored = b"".join(data for _, data in reader.blobs.scan())
    assert b"Four, says" in stored and key.encode() not in stored and b"Marigold" not in stored
    assert quiz.results.verify().ok


def test_ctrl_c_leaves_the_batch_running(quiz, provider):
    provider.holds, steps = True, []
    provider.on_step = steps.append
    process = quiz.start("run", "--batch")
    wait_until(lambda: "poll" in steps)
    process.send_signal(signal.SIGINT)
    assert "batches --cancel" in process.communicate()[1] and process.returncode == 130
    assert not provider.jobs[0].ending
    assert "running" in quiz.cli("batches").stdout


def kill_at(quiz, provider, step):
    """The server kills the command, and then answers as if it had never had the request."""

    def kill(name):
        if name != step:
            return None
        process.kill()
        process.wait()
        return 500

    provider.on_step = kill
    process = quiz.start("run", "--batch")
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    provider.on_step = lambda name: None
    assert quiz.results.run(batch=True).ok and provider.sizes == [4, 4]
    assert_settled(quiz, provider, 8)


@pytest.mark.parametrize("step", ["created", "download"])
def test_a_kill_sends_nothing_twice_and_loses_nothing(each_api, quiz, provider, step):
    kill_at(quiz, provider, step)


@pytest.mark.long
@pytest.mark.parametrize("step", ["upload", "create", "poll"])
def test_so_does_a_kill_at_any_other_step(each_api, quiz, provider, step):
    kill_at(quiz, provider, "create" if (step, each_api) == ("upload", "anthropic") else step)


def rename(bench, old, new):
    (bench.root / "evals" / old).rename(bench.root / "evals" / new)


@pytest.mark.parametrize("is_collected", [False, True])
@pytest.mark.parametrize("held", ["answers", "judgments"])
def test_a_renamed_eval_takes_over_its_requests(quiz, provider, held, is_collected):
    if held == "judgments":
        quiz.results.run(batch=True, wait=False)
        quiz.results.batches()
    leave_open(quiz, provider)
    for old, new in (("sums", "adding"), ("adding", "more")):
        rename(quiz, old, new)
        assert quiz.results.plan().counts["waiting"] == 4
        assert leave_open(quiz, provider).counts["waiting"] == 4
    provider.holds = False
    if is_collected:
        quiz.results.batches()
    rename(quiz, "more", "sums")
    assert quiz.results.run(batch=True).ok
    assert_settled(quiz, provider, 8)


def test_later_rounds_follow_a_rename_and_equal_prompts_stay_apart(quiz, provider):
    cases = "".join(f'{{"id": "{id}", "sum": "2+2", "more": ["Sure?"]}}\n' for id in "ab")
    (quiz.root / "evals/sums/cases.csv").unlink()
    settings = '[cases]\nturns = "more"\n'
    quiz.write({"evals/sums/eval.toml": settings, "evals/sums/cases.jsonl": cases})
    provider.script = lambda r: {} if "tools" in r and turns(r) == 1 else usual_answer(r)
    for old, new in zip(["sums", *"abc"], "abcd", strict=True):
        assert quiz.results.run(batch=True, wait=False).counts["waiting"] == 2
        rename(quiz, old, new)
    assert quiz.results.run(batch=True).ok
    assert_settled(quiz, provider, 8)


def test_calibrate_buys_no_judgment_that_a_batch_has(quiz, provider):
    quiz.results.run(batch=True)
    quiz.edit(RUBRIC, "four.", "just four.")
    leave_open(quiz, provider)
    for _ in ("open", "collected"):
        with pytest.raises(openeval.InputError, match="`openeval rejudge`"):
            quiz.results.calibrate(against="lab/other")
        provider.holds = False
        quiz.results.batches()
    quiz.results.rejudge()
    assert quiz.results.calibrate(against="lab/other").ok and len(provider.live) == 4


def test_the_bill_is_not_exact_while_a_batch_is_open(quiz, provider):
    leave_open(quiz, provider)
    assert "at least $0.00" in quiz.cli("runs").stdout
    provider.holds = False
    quiz.results.batches()
    assert not spent(quiz).at_least
