import json

import pytest

from support.bench import Bench
from support.needs import shared
from support.recordings import expected, imported, said, sample, shown, tokens


def export(version):
    return json.loads(shared(f"fixtures/opencode-run/{version}/export.json").read_text())


def test_every_sample_matches_its_expected_values(tmp_path):
    for name, values in expected("opencode").items():
        with Bench(tmp_path / name) as bench:
            bench.results.import_(sample(name))
            (run,) = shown(bench)
            assert bench.results.ledger.blob(run.native) == sample(name).read_bytes()
        assert run.model in values["models"]
        assert run.response.text[:80] == values["final_answer_80"]
        assert (
            len(said(run, "user") + said(run, "assistant")) + values["errors"] == values["messages"]
        )
        assert len(run.tools) == values["tool_calls"]
        assert run.metrics["tools"]["failed"] == values["tool_errors"]
        assert (run.state == "failed") == bool(values["errors"])
        assert tokens([run]) == values["tokens"]
        assert not run.prompt.startswith('"')


def test_both_versions_give_the_same_recording(bench):
    imported(bench, {"1.json": export("v1"), "2.json": export("v2")})
    one, two = shown(bench)
    for run in (one, two):
        assert [call.status for call in run.tools] == ["succeeded", "succeeded", "failed"]
        assert run.tools[1].content == "SELECT * FROM orders WHERE customer_id = $1;\n"
        assert run.tools[2].error == "File not found: /workspace/schema.sql"
        assert (run.model, run.cost_usd) == ("mock/scripted", pytest.approx(0.00468))
    assert (one.prompt, one.response, one.messages) == (two.prompt, two.response, two.messages)
    assert tokens([one]) == tokens([two])


def test_a_command_that_fails_shows_its_exit_code(bench):
    bench.results.import_(sample("opencode/v1.19.5-tool-errors.json"))
    call = shown(bench)[0].tools[1]
    assert (call.status, call.error) == ("succeeded", "Exit code 1")


def test_missing_tokens_and_subagents_are_not_hidden(bench):
    session = export("v1")
    del session["messages"][1]["info"]["tokens"]
    session["messages"][1]["parts"][1]["state"]["metadata"]["sessionId"] = "ses_child"
    imported(bench, {"a.json": session})
    (run,) = shown(bench)
    assert run.metrics["tokens"] is None and any("subagent" in gap for gap in run.gaps)


@pytest.mark.parametrize("order", [(2, 3), (3, 2)])
def test_a_session_that_grew_into_an_error_replaces_its_earlier_self(bench, order):
    whole = json.loads(sample("opencode/v1.19.5-provider-error.json").read_text())
    for length in order:
        imported(bench, {"a.json": whole | {"messages": whole["messages"][:length]}})
    (run,) = shown(bench, selected=True)
    assert (run.state, run.error) == ("failed", "scripted provider failure")
    assert any("final answer" in gap for gap in run.gaps) and len(bench.results.list()) == 2


@pytest.mark.parametrize(
    ("last", "state"),
    [
        ({"error": {"name": "APIError", "data": {"message": "Busy", "statusCode": 529}}}, "failed"),
        ({"error": {"name": "SomethingNew"}}, "failed"),
        ({"error": {"type": "provider.content-filter", "message": "No"}}, "blocked"),
        (
            {"finish": None, "time": {"created": 1}, "retry": {"error": {"message": "429"}}},
            "failed",
        ),
        ({"finish": "length"}, "truncated"),
    ],
)
def test_a_session_says_how_it_ended(bench, last, state):
    session = export("v1")
    session["messages"][-1]["info"] |= last
    imported(bench, {"a.json": session})
    assert [run.state for run in shown(bench)] == [state]


def test_unknown_types_are_gaps(bench):
    session = export("v2")
    session["messages"][1]["content"].append({"type": "new-part"})
    session["messages"].append({"type": "new-message"})
    imported(bench, {"a.json": session})
    gaps = shown(bench)[0].gaps
    assert [gap.split("'")[1] for gap in gaps if "left out" in gap] == ["new-part", "new-message"]


@pytest.mark.parametrize(
    ("last", "state"),
    [
        ({"type": "idle", "outcome": "succeeded"}, "completed"),
        ({"type": "idle", "outcome": "interrupted"}, "failed"),
        ({"type": "user", "text": "And now?"}, "failed"),
    ],
)
def test_a_session_that_was_left_unfinished_is_not_judged(bench, last, state):
    reply = {"type": "assistant", "finish": "stop", "content": [{"type": "text", "text": "Hi."}]}
    messages = [{"type": "user", "text": "Go."}, reply, last]
    imported(bench, {"s.json": json.dumps({"info": {"id": "s", "time": {}}, "messages": messages})})
    assert [run.state for run in shown(bench)] == [state]
