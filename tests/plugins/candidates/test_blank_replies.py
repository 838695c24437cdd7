"""Which replies the gateway takes for blank, in each API."""

import pytest

from openeval.plugins.candidates.gateway.messages import is_blank_opening

ASKED = [{"role": "user", "content": "Go."}]
LATER = [*ASKED, {"role": "assistant", "content": "Hm."}, *ASKED]


def chat(**message):
    return "chat/completions", [{"choices": [{"message": message, "finish_reason": "stop"}]}]


def messages(*blocks):
    return "messages", [{"type": "message", "content": list(blocks), "stop_reason": "end_turn"}]


def responses(*output):
    return "responses", [{"output": list(output), "status": "completed", "tools": [{"name": "a"}]}]


@pytest.mark.parametrize(
    ("reply", "is_blank"),
    [
        (chat(content=None), True),
        (chat(refusal="No."), False),
        (chat(reasoning="Hm."), False),
        (chat(tool_calls=[{"function": {"name": "ls", "arguments": ""}}]), False),
        (messages({"type": "text", "text": ""}), True),
        (messages({"type": "tool_use", "id": "1", "name": "ls", "input": {}}), False),
        (responses(), True),
        (responses({"type": "image_generation_call"}), False),
    ],
)
def test_only_a_first_reply_with_nothing_in_it_is_blank(reply, is_blank):
    api, documents = reply
    name = "input" if api == "responses" else "messages"
    assert is_blank_opening(api, {name: ASKED}, documents) == is_blank
    assert not is_blank_opening(api, {name: LATER}, documents)
