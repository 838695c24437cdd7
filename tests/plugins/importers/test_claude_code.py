import json

import pytest

from support.bench import Bench
from support.recordings import expected, imported, said, sample, shown, tokens


def lines(name="v2.0.69-thinking.jsonl"):
    return sample(f"claude-code/{name}").read_text().splitlines(keepends=True)


def line(kind, content, **more):
    message = {"role": kind, "content": content} | more.pop("message", {})
    uuid = json.dumps(content)
    return (
        json.dumps({"type": kind, "sessionId": "s", "uuid": uuid, "message": message} | more) + "\n"
    )


def test_every_sample_matches_its_expected_values(tmp_path):
    for name, values in expected("claude-code").items():
        with Bench(tmp_path / name) as bench:
            bench.results.import_(sample(name))
            (run,) = shown(bench)
            assert bench.results.ledger.blob(run.native) == sample(name).read_bytes()
        answered = sum(call.status != "called" for call in run.tools)
        assert [run.model] == values["models"] and values["session_ids"][0] in run.eval
        assert run.response.text[:80] == values["final_answer_80"]
        assert len(said(run, "assistant")) == values["assistant_messages"]
        assert len(run.messages) - len(said(run, "reasoning")) + answered == values["messages"]
        assert (len(run.tools), answered) == (values["tool_calls"], values["tool_results"])
        assert tokens([run]) == values["tokens"] | {"reasoning": 0}
        assert any("system prompt" in gap for gap in run.gaps)


def test_only_the_users_own_words_are_user_messages(bench):
    bench.results.import_(sample("claude-code"))
    compacted, pomodoro, _, subagent = shown(bench)
    assert said(compacted, "user") == ["Start a long conversation", "Continue where we left off"]
    assert compacted.metrics["compactions"]["completed"] == 1
    assert len(said(pomodoro, "user")) == 3
    assert not subagent.metrics["complete"] and any("placeholder" in gap for gap in subagent.gaps)
    assert subagent.eval == "claude-code/example-session-claude-01/agent-ae286913c0f1e919c"


def test_a_grown_session_replaces_its_recording_and_is_judged_again(bench):
    bench.write(
        {
            "benchmark.toml": "recordings = ['logs']",
            "judge.py": "def judge(ctx):\n    return {'scores': {'done': 'Done' in ctx.response.text}}",
            "logs/s.jsonl": "".join(lines()[:6]),
        }
    )
    assert bench.results.run().models[0].percentage is None
    (early,) = shown(bench)
    assert early.state == "failed" and "A tool call has no recorded result." in early.gaps
    (source,) = imported(bench, {"s.jsonl": "".join(lines())}).sources
    assert (source.grown, source.clashes) == (1, [])
    assert bench.results.run().models[0].percentage == 100
    imported(bench, {"older copy.jsonl": "".join(lines()[:8])})
    assert [run.selected for run in shown(bench)] == [False, True, False]


def test_a_bad_line_is_reported_and_is_a_gap(bench):
    damaged = [*lines()[:3], '{"type": "user"}\n', *lines()[3:], '{"type": "us']
    report = imported(bench, {"s.jsonl": "".join(damaged)})
    assert [each.split(": ")[0].rpartition(":")[2] for each in report.problems] == ["4", "12"]
    assert "A line of the session could not be read." in shown(bench)[0].gaps


def test_commands_sidechains_and_api_errors(bench):
    session = [
        line("user", "<command-name>/review</command-name><command-args>a.py</command-args>"),
        line("assistant", "Looking.", message={"id": "1", "model": "m"}),
        line("assistant", "An aside.", message={"id": "2", "model": "small"}, isSidechain=True),
        line(
            "assistant", "API Error: 529", message={"model": "<synthetic>"}, isApiErrorMessage=True
        ),
    ]
    report = imported(bench, {"s.jsonl": "".join(session), "title.jsonl": lines()[0]})
    (run,) = shown(bench)
    assert (run.prompt, run.response.text, run.model) == ("/review a.py", "Looking.", "m")
    assert (run.state, run.error, run.metrics["tokens"]) == ("failed", "API Error: 529", None)
    assert report.problems == [] and "title.jsonl: It holds no recording" in report.skipped[0]


def other(kind, **more):
    return json.dumps({"type": kind, "sessionId": "s", "uuid": json.dumps(more)} | more) + "\n"


CALLED = (
    line("user", "Go.")
    + line("assistant", [{"type": "tool_use", "id": "c", "name": "Bash"}], message={"model": "m"})
    + line("user", [{"type": "tool_result", "tool_use_id": "c", "content": "x"}])
)
SEARCH = {"type": "server_tool_use", "id": "w", "name": "web_search"}
RETRY = other("system", subtype="api_error", error={"status": 529})


@pytest.mark.parametrize(
    ("rest", "state"),
    [
        ("", "failed"),
        (line("assistant", [SEARCH]), "failed"),
        (line("assistant", [SEARCH, {"type": "text", "text": "Done."}]), "completed"),
        (line("assistant", "Done.") + line("user", "And now?"), "failed"),
        (line("assistant", "Do") + line("user", "[Request interrupted by user]"), "failed"),
        (line("assistant", "Done.") + line("user", "<command-name>/exit"), "completed"),
        (line("assistant", "Done.") + line("user", "Aside.", isSidechain=True), "completed"),
        (RETRY, "failed"),
        (RETRY + line("assistant", "Done."), "completed"),
        (line("assistant", "API Error: 429", message={"model": "<synthetic>"}), "failed"),
        (line("assistant", "Hm", isApiErrorMessage=True, error="something_new"), "failed"),
        (line("assistant", "Hm", isApiErrorMessage=True, error="max_output_tokens"), "truncated"),
        (line("assistant", "Do", message={"stop_reason": "max_tokens"}), "truncated"),
        (line("assistant", "", message={"stop_reason": "refusal"}), "blocked"),
    ],
)
def test_a_session_says_how_it_ended(bench, rest, state):
    imported(bench, {"s.jsonl": CALLED + rest})
    assert [run.state for run in shown(bench)] == [state]


def test_queued_commands_are_recorded_and_unknown_types_are_gaps(bench):
    queued = {"type": "queued_command", "prompt": "Also test it."}
    rest = [
        other("attachment", attachment=queued),
        other("attachment", attachment=queued | {"prompt": "Built.", "origin": {"kind": "peer"}}),
        other("attachment", attachment={"type": "new_attachment"}),
        other("new_line"),
        other("custom-title"),
        line("assistant", [{"type": "new_block"}, {"type": "text", "text": "Done."}]),
    ]
    imported(bench, {"s.jsonl": CALLED + "".join(rest)})
    (run,) = shown(bench)
    assert (said(run, "user"), said(run, "system")) == (["Go.", "Also test it."], ["Built."])
    assert [gap.split("'")[1] for gap in run.gaps if "left out" in gap] == [
        "attachment/new_attachment",
        "new_line",
        "new_block",
    ]
    assert run.response.text == "Done."
