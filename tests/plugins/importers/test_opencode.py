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
