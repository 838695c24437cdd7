"""Only a candidate's own conduct earns a score."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import openeval
from openeval.cli.output.work import tell_work
from support.agents import run_once, write_benchmark, write_command
from support.model_server import fails, says
from support.needs import program
from support.plugins import site as site

ASK = """
import json, os, sys, urllib.request
def ask(text="Hi"):
    body = json.dumps({"model": "small", "messages": [{"role": "user", "content": text}]})
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    return json.load(urllib.request.urlopen(url, body.encode()))["choices"][0]["message"]["content"]
"""
FILTERED = fails(400, "Not this prompt.", code="content_filter")


def ends(text, finish, **more):
    return 200, {"choices": [{"message": says(text), "finish_reason": finish}], **more}, {}


@pytest.fixture(params=["chat", "tools", "command"])
def any_agent(request, bench, server):
    if request.param == "command":
        write_command(bench, server, f"{ASK}\nprint(ask(sys.stdin.read()))", name="agent.py")
    else:
        write_benchmark(bench, server, "local/small", candidate=f'agent = "{request.param}"')


@pytest.mark.parametrize(
    "refusal", [FILTERED, ends("", "content_filter"), ends("Hal", "sensitive")]
)
def test_a_filtered_prompt_is_blocked_until_a_retry(any_agent, bench, server, refusal, capsys):
    server.candidate = lambda request: refusal
    tell_work(bench.results.run())
    (run,) = bench.results.list()
    assert (
        f"1 blocked by the provider's filter, and unresolved until you ask again: openeval retry {run.id}"
        in capsys.readouterr().err
    )
    assert (run.state, run.cost_usd, [*bench.percentages().values()]) == ("blocked", 0, [None])
    bench.results.run()
    assert len(server.requests) == 1
    server.candidate = lambda request: says("Fine.")
    assert bench.results.retry(run.id).models[0].percentage == 100


def test_an_answer_cut_at_its_limit_is_truncated_and_judged(any_agent, bench, server, capsys):
    server.candidate = lambda request: ends("", "length", model="small-0501")
    tell_work(bench.results.run())
    assert "1 truncated at max_tokens" in capsys.readouterr().err
    (run,) = bench.results.list()
    assert (run.state, run.scores) == ("truncated", {"answered": 0})
    (event,) = (each for each in bench.results.log() if each.type == "eval_run_recorded")
    assert event.payload.served_by == ["small-0501"]
    with pytest.raises(openeval.InputError, match="inflates a score"):
        bench.results.retry(run.id)


def test_a_servers_own_word_for_an_ending_is_read_or_leaves_a_gap(any_agent, bench, server):
    words = {"model_length": "truncated", "network_error": "failed", "tired": "completed"}
    bench.write({"evals/task/prompt.md": "{{id}}", "evals/task/cases.csv": "\n".join(["id", *words])})  # fmt: skip
    server.candidate = lambda request: ends("Hal", request["messages"][-1]["content"].strip())
    bench.results.run()
    runs = {run.eval.rpartition("/")[2]: run for run in bench.results.list()}
    assert {word: run.state for word, run in runs.items()} == words
    (gap,) = bench.results.show(runs["tired"].id).gaps
    assert "unknown reason 'tired'" in gap


def test_a_prompt_that_the_server_cut_is_unresolved(any_agent, bench, server):
    bench.write({"evals/task/prompt.md": "Read all of this. " * 4600})
    server.usage = {"prompt_tokens": 2050, "completion_tokens": 5}
    run = run_once(bench)
    assert run.state == "failed" and "read only 2,050 tokens" in run.error


@pytest.mark.parametrize(
    ("said", "state"), [("Unsupported value.", "failed"), ("Over the context length.", "crashed")]
)
def test_a_crash_after_a_rejection_is_the_agents_only_if_it_overflowed(bench, server, said, state):
    write_command(bench, server, f"{ASK}\nask()\nask()", name="agent.py")
    server.candidate = lambda request: fails(400, said) if server.requests[1:] else says("Hi.")
    assert run_once(bench).state == state


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("agent.sh", "mytool"),
        ("agent.sh", 'echo "$(mytool)"'),
        ("agent.py", "import subprocess\nsubprocess.run(['mytool'])"),
    ],
)
def test_a_missing_program_is_unresolved_until_it_is_listed(
    bench, server, tmp_path, monkeypatch, name, script
):
    (tool := tmp_path / "tools" / "mytool").parent.mkdir()
    tool.write_text("#!/bin/sh\necho yes\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tool.parent}")
    write_command(bench, server, script, name=name)
    assert "no program 'mytool'" in run_once(bench).error
    assert bench.percentages() == {"command/agent": None}
    bench.edit("benchmark.toml", "[candidate]", '[candidate]\nprograms = ["mytool"]')
    assert bench.results.run().models[0].percentage == 100


@pytest.mark.parametrize(
    ("script", "state"),
    [
        ("import no_such_package", "failed"),
        ("open('nothing.txt')", "crashed"),
        (f"{ASK}\nsys.exit(os.system(ask()) >> 8)", "crashed"),
    ],
    ids=["a package", "a file of its work", "the model's command"],
)
def test_what_is_missing_says_whose_failure_it_is(bench, server, script, state):
    write_command(bench, server, script, name="agent.py")
    server.candidate = lambda request: says("frobnicate")
    assert run_once(bench).state == state


QUERY = """import pathlib, sqlite3
file = pathlib.Path(__file__).parent / "data" / "facts.db"
print(*sqlite3.connect(file).execute("select name from sqlite_master").fetchone())"""


@pytest.mark.parametrize(
    ("name", "script"),
    [("agent.py", QUERY), ("agent.sh", "cat $(dirname $0)/data/facts.db | head -c 6")],
    ids=["an error without a path", "a pipeline that exits with 0"],
)
def test_an_unlisted_file_is_unresolved_until_it_is_listed(bench, server, name, script):
    write_command(bench, server, script, name=name, table="sources = []")
    (bench.root / "data").mkdir()
    with closing(sqlite3.connect(bench.root / "data/facts.db")) as database:
        database.execute("create table facts (a)")
    run = run_once(bench)
    assert run.state == "failed" and "facts.db, which the sandbox lacks" in run.error
    bench.edit("benchmark.toml", "sources = []", 'sources = ["data"]')
    assert bench.results.run().models[0].percentage == 100


def test_naming_a_judge_or_a_file_of_the_work_excuses_no_crash(bench, server):
    script = "# See 'notes.md'.\nnames = 'README.md', 'evals/task/judge.py'\n1 / 0"
    write_command(bench, server, script, name="agent.py")
    bench.write(dict.fromkeys(["notes.md", "README.md", "evals/task/workspace/README.md"], "Hi."))
    assert run_once(bench).state == "crashed"


def test_a_listed_variable_must_be_set(bench, server):
    write_command(bench, server, "echo yes", table='env = ["OPENAI_API_KEY", "SEARCH_KEY"]')
    with pytest.raises(openeval.InputError, match="needs the variable SEARCH_KEY"):
        bench.results.run()


def test_a_full_disk_is_unresolved(bench, server, scratch):
    write_command(bench, server, "head -c 2000000 /dev/zero >out || rm out; echo yes")
    script = 'mount -t tmpfs -o size=1m x "$TMPDIR" && exec "$0" -m openeval run'
    argv = [program("unshare"), "-rm", "sh", "-c", script, sys.executable]
    done = subprocess.run(argv, cwd=bench.root, capture_output=True, text=True)
    assert "temporary disk is full" in done.stderr
    assert bench.percentages() == {"command/agent": None}
    assert bench.results.run().models[0].percentage == 100


@pytest.mark.parametrize(("finish", "reruns"), [("length", 1), ("stop", 0)])
def test_more_access_reruns_only_what_did_not_complete(bench, server, finish, reruns):
    write_benchmark(bench, server, "local/small", candidate='agent = "tools"')
    server.candidate = lambda request: ends("Hi.", finish)
    bench.results.run()
    bench.edit("benchmark.toml", "[candidate]", '[candidate]\nnetwork.allow = ["localhost:1"]')
    assert bench.results.plan().counts["candidate"] == reruns


@pytest.mark.parametrize("table", ['provider = "local"', ""])
def test_a_commands_server_is_in_its_fingerprint(bench, server, table):
    write_command(bench, server, "echo yes", table=table)
    bench.results.run()
    bench.edit("benchmark.toml", "/v1", "/v2")
    (item,) = bench.results.plan().work
    assert "server" in item.reason


def test_two_variants_that_send_the_same_request_are_refused(bench, server):
    more = '[providers.local.variants.deep]\nopenai_reasoning_effort = "high"'
    write_benchmark(bench, server, 'local/small#high", "local/small#deep', more=more)
    with pytest.raises(openeval.InputError, match="would send the same request"):
        bench.results.run()
    bench.edit("benchmark.toml", "#high", "#low")
    assert bench.results.run().ok
    assert sorted(request["reasoning_effort"] for request in server.requests) == ["high", "low"]


FORGIVING = """
import openeval

class Agent:
    name = "forgiving"

    async def run(self, task):
        try:
            answer = (await task.model.request([openeval.Turn("user", "Hi")])).text
        except openeval.ModelError:
            answer = ""
        task.recorder.say("assistant", answer)

@openeval.hookimpl
def openeval_candidates():
    return [Agent()]
"""


@pytest.mark.parametrize(
    ("answer", "state"),
    [(fails(503), "failed"), (FILTERED, "blocked"), (ends("Hal", "length"), "truncated")],
)
def test_a_plugins_run_ends_as_its_last_request_did(bench, server, site, answer, state):
    site.install("forgiving", FORGIVING)
    write_benchmark(bench, server, "local/small", candidate='agent = "forgiving"')
    server.candidate = lambda request: answer
    bench.cli("run", code=int(state != "truncated"))
    assert [run.state for run in bench.results.list()] == [state]


@pytest.mark.parametrize(
    "fault", ["answer = None", "raise __import__('asyncio').CancelledError"], ids=["none", "cancel"]
)
def test_a_plugins_own_fault_leaves_its_slot_unresolved(bench, server, site, fault):
    site.install("clumsy", FORGIVING.replace('answer = ""', fault))
    write_benchmark(bench, server, "local/small", candidate='agent = "forgiving"')
    server.candidate = lambda request: FILTERED
    assert not bench.results.run().ok
    (run,) = bench.results.list()
    assert (
        run.state == "failed" and "The agent 'forgiving' raised" in bench.results.show(run.id).error
    )
