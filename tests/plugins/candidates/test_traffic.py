"""What is recorded of an agent's traffic with its models."""

import pytest

from openeval import Recorder
from openeval.plugins.candidates.traffic import Traffic
from support.model_server import says
from support.provider_replies import output_message, output_text, text


@pytest.fixture
def recorder():
    return Recorder()


@pytest.fixture
def traffic(recorder):
    return Traffic(recorder, "model")


def user(words):
    return {"role": "user", "content": words}


def system(words):
    return {"role": "system", "content": words}


def chat(traffic, messages, words, finish="stop"):
    choice = {"message": says(words), "finish_reason": finish}
    traffic.record("chat/completions", {"messages": messages}, [{"choices": [choice]}])
    return says(words)


def sessions(recorder):
    recording = recorder.finish()
    return {each: [m.text for m in recording.messages(each)] for each in recording.sessions()}


def test_an_agent_and_a_simulated_user_get_a_session_each(traffic, recorder):
    agent, customer = [system("Sell.")], [system("Buy."), says("Seed."), user("Hello.")]
    for turn in "12":
        customer.append(chat(traffic, customer, f"Q{turn}"))
        agent.append(user(f"Q{turn}"))
        agent.append(chat(traffic, agent, f"A{turn}", "length"))
        customer.append(user(f"A{turn}"))
    chat(traffic, customer, "Bye.")
    assert sessions(recorder) == {
        "model": ["Buy.", "Seed.", "Hello.", "Q1", "A1", "Q2", "A2", "Bye."],
        "model-2": ["Sell.", "Q1", "A1", "Q2", "A2"],
    }
    assert (traffic.is_cut("A2\n"), traffic.is_cut("Bye.")) == (True, False)


def test_a_history_that_is_shortened_or_resent_doubles_no_turn(traffic, recorder):
    chat(traffic, [system("S"), user("1")], "<think>Hm.</think>a")
    chat(traffic, [system("S"), user("1"), says("a"), user("2")], "b")
    chat(traffic, [system("S"), says("b"), user("3")], "c")
    chat(traffic, [system("S"), says("b"), user("3")], "d")
    assert sessions(recorder) == {"model": ["S", "1", "Hm.", "a", "2", "b", "3", "c", "d"]}


@pytest.mark.parametrize("resends", [True, False])
def test_every_call_of_the_responses_api_is_recorded(traffic, recorder, resends):
    made = [
        {"type": "web_search_call", "id": "w", "status": "completed", "action": {"query": "q"}},
        {"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "SELECT 1"},
        {"type": "shell_call", "call_id": "s", "action": {"commands": ["ls"]}},
        {"type": "apply_patch_call", "call_id": "p", "operation": {"path": "a"}},
    ]
    results = [
        {"type": "custom_tool_call_output", "call_id": "c", "output": "1"},
        {"type": "shell_call_output", "call_id": "s", "output": [{"stdout": "a.txt"}]},
        {"type": "apply_patch_call_output", "call_id": "p", "status": "failed", "output": "No."},
    ]
    traffic.record("responses", {"input": "Go."}, [{"id": "r1", "output": made}])
    again = {"input": results, "previous_response_id": "r1"}
    again = {"input": [user("Go."), *made, *results]} if resends else again
    traffic.record("responses", again, [{"id": "r2", "output": [output_text("Done.")]}])
    recording = recorder.finish()
    assert [(call.name, call.input, call.status) for call in recording.tools()] == [
        ("web_search", {"query": "q"}, "succeeded"),
        ("sql", "SELECT 1", "succeeded"),
        ("shell", {"commands": ["ls"]}, "succeeded"),
        ("apply_patch", {"path": "a"}, "failed"),
    ]
    assert "a.txt" in recording.tools("shell")[0].content
    assert (recording.gaps, recording.sessions()) == ([], ["model"])


def test_anthropics_server_tools_are_recorded(traffic, recorder):
    content = [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": [{"title": "Found"}]},
        text("Done."),
    ]
    traffic.record(
        "messages", {"messages": [user("Go.")]}, [{"type": "message", "content": content}]
    )
    (call,) = recorder.finish().tools("web_search")
    assert "Found" in call.content and sessions(recorder) == {"model": ["Go.", "Done."]}


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        ("responses", {"output": [{"type": "hologram"}]}),
        ("responses", {"output": [output_message({"type": "hologram"})]}),
        ("messages", {"type": "message", "content": [{"type": "hologram"}]}),
        ("chat/completions", {"choices": [{"message": {"tool_calls": [{"type": "hologram"}]}}]}),
    ],
)
def test_an_unknown_type_leaves_a_gap(traffic, recorder, api, reply):
    traffic.record(api, {"messages": [user("Go.")], "input": "Go."}, [reply])
    (gap,) = recorder.finish().gaps
    assert "'hologram'" in gap and sessions(recorder)["model"][0] == "Go."


def test_further_choices_of_a_reply_leave_a_gap(traffic, recorder):
    choices = [{"index": index, "message": says(words)} for index, words in enumerate("ab")]
    traffic.record("chat/completions", {"messages": [user("Hi")]}, [{"choices": choices}])
    assert sessions(recorder) == {"model": ["Hi", "a"]}
    assert "several choices" in recorder.finish().gaps[0]
