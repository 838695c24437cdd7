import json
import subprocess
import sys
import sysconfig
import time

import pytest

import openeval
from support.agents import Stream, plays, run_once, write_benchmark, write_command
from support.bench import Bench
from support.model_server import fails, says

OWN_AGENT = """
import json, sys
from openai import OpenAI
from my_package import SIGNATURE

client, messages = OpenAI(), [{"role": "user", "content": sys.stdin.read()}]
first = client.chat.completions.create(model="small", messages=messages).choices[0].message
result = {"role": "tool", "tool_call_id": first.tool_calls[0].id, "content": "sunny"}
stream = client.chat.completions.create(model="small", messages=[*messages, first, result], stream=True)
print("".join(chunk.choices[0].delta.content or "" for chunk in stream), SIGNATURE)
"""

ASK = """
import json, os, urllib.error, urllib.request
def ask(path="chat/completions", model="small", **body):
    body = {"model": model, **(body or {"messages": [{"role": "user", "content": "Hi"}]})}
    try:
        url = f"{os.environ['OPENAI_BASE_URL']}/{path}"
        return urllib.request.urlopen(url, json.dumps(body).encode()).read().decode()
    except urllib.error.HTTPError as error:
        return error.code
"""


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
def test_a_users_agent_runs_in_its_virtual_environment(bench, server, key, tmp_path, sandbox):
    project = tmp_path / "my projet é"
    package = project / "src" / "my_package"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("from .words import SIGNATURE\n")
    (package / "words.py").write_text('SIGNATURE = "(v1)"\n')
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)
    (site,) = project.glob(".venv/lib/*/site-packages")
    (site / "my_package.pth").write_text(f"{project / 'src'}\n")
    (site / "openai_sdk.pth").write_text(f"{sysconfig.get_path('purelib')}\n")
    argv = [f"{{benchmark}}/../{project.name}/.venv/bin/python", "{benchmark}/agent.py"]
    table = f"[commands.mine]\nargv = {json.dumps(argv)}"
    write_benchmark(bench, server, "command/mine", sandbox, more=table)
    bench.write({"agent.py": OWN_AGENT})
    server.candidate = plays(("weather", {"city": "Oslo"}), "It is sunny.")

    run = run_once(bench)
    assert (run.error, run.response.text) == (None, "It is sunny. (v1)")
    assert [(c.name, c.input, c.content) for c in run.tools] == [
        ("weather", {"city": "Oslo"}, "sunny")
    ]
    assert (run.metrics["tokens"]["output"], run.cost_usd) == (200, pytest.approx(0.004))
    assert {each.headers["Authorization"] for each in server.requests} == {f"Bearer {key}"}
    assert bench.results.plan().counts["candidate"] == 0

    (package / "words.py").write_text('SIGNATURE = "(v2)"\n')
    (item,) = bench.results.plan().work
    assert item.action == "candidate" and "source" in item.reason


def test_editing_a_judge_or_a_secret_runs_nothing_again_but_a_setting_does(
    bench, server, monkeypatch
):
    monkeypatch.setenv("MODE", "fast")
    monkeypatch.setenv("SEARCH_TOKEN", "first-0123456789")
    table = 'sources = ["**"]\nenv = ["MODE", "SEARCH_TOKEN"]'
    write_command(bench, server, "echo $MODE $SEARCH_TOKEN", table=table)
    assert run_once(bench).response.text == "fast " + "*" * 16
    monkeypatch.setenv("SEARCH_TOKEN", "second-0123456789")
    bench.edit("evals/task/judge.py", "answered", "replied")
    assert bench.results.plan().counts["candidate"] == 0
    monkeypatch.setenv("MODE", "slow")
    assert bench.results.plan().counts["candidate"] == 1


@pytest.mark.parametrize(
    ("name", "old", "new", "reruns"),
    [
        ("MAX_TOKEN_COUNT", "1000", "2000", 1),
        ("SORT_KEY", "created_at", "name", 1),
        ("MAX_TOKEN", "Zq8x41LmN07pRt55", "Yq8x41LmN07pRt56", 0),
        ("RATE_API_KEY", "abc", "def", 0),
        ("TENANT_KEY", "1234", "5678", 1),
    ],
)
def test_a_setting_may_be_named_like_a_secret(bench, server, monkeypatch, name, old, new, reruns):
    monkeypatch.setenv(name, old)
    write_command(bench, server, "echo yes", table=f'env = ["{name}"]')
    bench.results.run()
    monkeypatch.setenv(name, new)
    assert bench.results.plan().counts["candidate"] == reruns


def test_a_store_among_the_sources_is_not_one_of_them(bench, server):
    write_command(bench, server, f"ls {bench.root}", table='sources = ["**"]')
    with Bench(bench.root, bench.root / "own.db") as moved:
        moved.record("An earlier result.", eval="other")
        assert run_once(moved).response.text == "agent.sh"
        assert moved.results.plan().counts["candidate"] == 0


def test_a_crash_is_the_agents_own_and_is_judged(bench, server):
    write_command(bench, server, "echo partly; echo broken >&2; exit 3")
    run = run_once(bench)
    assert (run.state, run.scores, run.cost_usd) == ("crashed", {"answered": 1}, 0)
    assert run.error == "It exited with code 3. broken"
    assert bench.results.plan().counts["candidate"] == 0


def test_a_file_that_is_no_source_is_explained(bench, server):
    write_command(bench, server, 'cat "$(dirname "$0")/notes.txt"')
    bench.write({"notes.txt": "Unlisted."})
    run = run_once(bench)
    assert run.state == "failed" and "list it in `sources`" in run.error


@pytest.mark.parametrize("model", ["command/agent", "local/small"])
def test_a_provider_that_never_answers_is_an_outage(bench, server, model):
    write_command(bench, server, f"{ASK}\nask()", name="agent.py")
    bench.edit("benchmark.toml", "command/agent", model)
    assert bench.results.run().ok  # Imports would use up the short time below.
    bench.edit("benchmark.toml", "[candidate]", "[candidate]\ntimeout_s = 1")
    server.candidate = lambda request: time.sleep(30)
    assert not bench.results.run(new=True).ok
    assert bench.percentages() == {model: None}
    assert bench.results.plan().counts["candidate"] == 1


@pytest.mark.parametrize(
    "failure",
    [
        *(fails(503), fails(429), fails(404), None, Stream(['{"error": "busy"}'])),
        Stream(['{"choices": [{"delta": {"content": "Half an ans"}}]}']),
        Stream(['{"choices": []}', "[DONE]"]),
        (200, {"choices": []}, {}),
    ],
)
def test_an_outage_is_unresolved_even_if_the_agent_hides_it(bench, server, failure):
    write_command(bench, server, f"{ASK}\nask()\nprint('An answer.')", name="agent.py")
    server.candidate = lambda request: failure
    assert not bench.results.run().ok
    assert bench.percentages() == {"command/agent": None}
    server.candidate = lambda request: says("Back.")
    assert bench.results.run().models[0].percentage == 100


def test_a_streams_last_line_needs_no_line_break(bench, server):
    write_command(bench, server, f"{ASK}\nprint(ask())", name="agent.py")
    choice = {"delta": {"content": "Whole."}, "finish_reason": "stop"}
    stream = Stream([json.dumps({"choices": [choice], "usage": server.usage})])
    stream.body = stream.body.rstrip()
    server.candidate = lambda request: stream
    run = run_once(bench)
    assert "Whole." in run.response.text
    assert (run.state, run.cost_usd) == ("completed", pytest.approx(0.002))


def test_a_streams_own_options_are_passed_on(bench, server):
    options = {"include_obfuscation": False}
    script = f"{ASK}\nask(messages=[], stream=True, stream_options={options})"
    write_command(bench, server, script, name="agent.py")
    server.candidate = plays("Hello.")
    run_once(bench)
    assert server.requests[0]["stream_options"] == options | {"include_usage": True}


def test_the_meter_backs_off_and_stops_the_run_at_a_refused_key(bench, server):
    write_command(bench, server, f"{ASK}\nprint(ask())", name="agent.py")
    bench.edit("benchmark.toml", "retries = 0", "retries = 1")
    server.candidate = lambda request: says("Back.") if server.requests[1:] else fails(500)
    requests = run_once(bench).metrics["requests"]
    assert requests == {"started": 1, "succeeded": 1, "failed": 0, "retries": 1}
    server.candidate = lambda request: fails(401)
    with pytest.raises(openeval.StopRun, match="refused the key"):
        bench.results.run(new=True)


@pytest.mark.parametrize(
    ("limit", "loop", "state"),
    [
        ("max_cost_usd = 0.005", "ask()", "cost_limited"),
        ("max_output_mib = 0.1", "print('x' * 99)", "output_limited"),
    ],
)
def test_a_limit_stops_it_and_it_is_judged(bench, server, limit, loop, state):
    script = f"{ASK}\nprint('Starting.')\nwhile True: {loop}"
    write_command(bench, server, script, name="agent.py", candidate=limit)
    run = run_once(bench)
    assert (run.state, run.scores) == (state, {"answered": 1})
    assert len(run.response.text) <= 0.1 * 2**20
    assert len(server.requests) == (3 if state == "cost_limited" else 0)


def test_the_hosts_own_openai_variables_are_used_and_priced(bench, server, monkeypatch):
    write_command(bench, server, f"{ASK}\nask(model='gpt-4o')\nprint(os.environ)", name="agent.py")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-host-0123456789")
    run = run_once(bench)
    assert server.requests[0].headers["Authorization"] == "Bearer sk-of-the-host-0123456789"
    assert run.cost_usd == pytest.approx(0.0035)
    assert server.url not in run.response.text and "****" not in run.response.text


def test_the_key_opens_nothing_but_inference(bench, server):
    write_command(bench, server, f"{ASK}\nprint(ask('files'), ask('../files'))", name="agent.py")
    assert (run_once(bench).response.text, server.requests) == ("404 404", [])


def test_the_other_apis_are_metered_and_recorded(bench, server, key):
    script = f"""{ASK}
hello = [{{"role": "user", "content": "Hi"}}]
ask("messages", "local/small", system="Be brief.", messages=hello, stream=True)
ask("responses", input=[{{"type": "function_call_output", "call_id": "a", "output": "42"}}])
print("Done.")
"""
    write_command(bench, server, script, name="agent.py")
    events = [
        {
            "type": "message_start",
            "message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 5}},
        },
        {
            "type": "content_block_start",
            "index": 0,
            "content_block": {"type": "tool_use", "id": "a", "name": "sum"},
        },
        {"type": "content_block_delta", "index": 0, "delta": {"partial_json": '{"n": '}},
        {"type": "content_block_delta", "index": 0, "delta": {"partial_json": "6}"}},
        {"type": "message_delta", "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    ]
    answer = {
        "output": [
            {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": "It is 42."}],
            }
        ],
        "usage": {
            "input_tokens": 20,
            "output_tokens": 9,
            "output_tokens_details": {"reasoning_tokens": 4},
        },
    }
    server.candidate = lambda r: (
        Stream(map(json.dumps, events)) if "system" in r else (200, answer, {})
    )
    run = run_once(bench)
    assert (server.requests[0]["model"], server.requests[0].headers["x-api-key"]) == ("small", key)
    assert run.metrics["tokens"] == {
        "input": 30,
        "output": 12,
        "reasoning": 4,
        "cache": {"read": 5, "write": 0},
    }
    assert [(c.name, c.input, c.content) for c in run.tools] == [("sum", {"n": 6}, "42")]
    assert [m["text"] for m in run.messages if m["text"]] == [
        "Do it.",
        "Be brief.",
        "Hi",
        "It is 42.",
        "Done.",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "commands.agent",
            "commands.agnet",
            r"benchmark.toml:1: .* needs a table \[commands.agent\]",
        ),
        ("{benchmark}/", "", r'Write "\{benchmark\}/agent.sh"'),
        ('"sh"', '"no-such-program"', "needs the program 'no-such-program'"),
        ("agent.sh", "agnet.sh", "agnet.sh.*does not exist"),
        ("argv", 'sources = ["src/**"]\nargv', r"'src/\*\*' matches no file"),
        ('"bubblewrap"', '"bubblewarp"', "Did you mean 'bubblewrap'"),
        ("[candidate]", '[candidate]\nnetwork.allow = ["https://example.com"]', "must be a host"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(bench, server, old, new, message):
    write_command(bench, server, "echo ran")
    bench.edit("benchmark.toml", old, new)
    with pytest.raises(openeval.OpenEvalError, match=message):
        bench.results.run()
    assert not bench.results.runs()


def test_text_passes_through_whole(bench, server):
    prompt = "'$(x)' \x01 \0 \u2028 é \x1b[2J " * 20_000
    write_command(bench, server, "cat")
    bench.write({"evals/task/prompt.md": prompt})
    assert run_once(bench).response.text == prompt
