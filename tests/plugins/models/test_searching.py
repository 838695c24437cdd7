import json

import pytest

from openeval import ToolSpec
from openeval.core.errors import ModelError
from openeval.core.judging.llm.searching import MAX_PAUSES, SearchingModel
from openeval.core.models.types import Search
from support.hosted import HELLO, converse, lead_to
from support.provider_replies import anthropic, output_text, responses, text
from support.searches import PAGE, claude_search, gpt_search

CLAUDE, GPT = "anthropic/claude-opus-4-6", "openai/gpt-5.5"
TOOLS = [ToolSpec("submit", "Submit.", {"type": "object", "properties": {}})]


@pytest.fixture(autouse=True)
def hosted(server, monkeypatch):
    lead_to(server, monkeypatch)


def search(ref, **table):
    async def talk(meter):
        model = SearchingModel(meter)
        return await model.request([HELLO], TOOLS, True), model.searches, meter.cost_usd

    return converse(ref, talk, **table)


def test_a_paused_turn_continues_and_each_part_is_paid(server):
    asked, found = claude_search()
    used = {"input_tokens": 1000, "output_tokens": 0}
    fee = used | {"server_tool_use": {"web_search_requests": 1, "web_fetch_requests": 0}}
    parts = iter(
        [([text("Looking. "), asked], "pause_turn", used), ([found, text("Yes.")], "end_turn", fee)]
    )
    server.candidate = lambda request: anthropic(request, *next(parts))
    reply, searches, usd = search(CLAUDE)
    first, second = server.requests
    assert first.get("tool_choice", {"type": "auto"})["type"] == "auto"
    (tool,) = (each for each in first["tools"] if each["name"] == "web_search")
    assert (tool["max_uses"], tool["allowed_callers"]) == (5, ["direct"])
    assert second["messages"][-1]["role"] == "assistant"
    assert second["messages"][-1]["content"][-1]["id"] == asked["id"]
    assert "Looking." in reply.text and reply.text.endswith("Yes.") and not reply.gaps
    assert searches == [Search("capital", [PAGE])]
    assert usd == pytest.approx(2 * 0.005 + 0.01)
    json.dumps(reply.native)


def test_a_turn_that_never_ends_fails(server):
    server.candidate = lambda request: anthropic(request, [text("More.")], "pause_turn")
    with pytest.raises(ModelError, match="still searching"):
        search(CLAUDE)
    assert len(server.requests) == MAX_PAUSES + 1


def test_responses_list_their_pages_but_none_that_failed_to_open(server):
    def opens(url, status):
        return gpt_search() | {
            "id": url,
            "status": status,
            "action": {"type": "open_page", "url": url},
        }

    output = [
        gpt_search(),
        opens("https://a.example", "completed"),
        opens("https://b.example", "failed"),
    ]
    server.candidate = lambda request: responses(request, [*output, output_text("Yes.")])
    reply, searches, _ = search(GPT)
    (sent,) = server.requests
    assert [each["type"] for each in sent["tools"]].count("web_search") == 1
    assert (sent.get("tool_choice", "auto"), sent["max_tool_calls"]) == ("auto", 5)
    assert "web_search_call.action.sources" in sent["include"]
    assert [each.urls for each in searches] == [[PAGE], ["https://a.example"], []]
    assert (reply.text, reply.gaps) == ("Yes.", ())


@pytest.mark.parametrize(("fee", "usd"), [({}, 0.01), ({"web_search": 0.03}, 0.03)])
def test_a_price_for_tokens_does_not_make_searches_free(server, fee, usd):
    server.candidate = lambda request: responses(request, [gpt_search(), output_text("Yes.")])
    assert search(GPT, price={"input": 100, "output": 0} | fee)[2] == pytest.approx(0.001 + usd)


def test_a_server_that_refuses_the_tool_is_not_asked_without_it(server):
    server.candidate = lambda _: (400, {"error": {"message": "Unknown tool web_search."}}, {})
    with pytest.raises(ModelError, match="Unknown tool web_search"):
        search(GPT)
    assert len(server.requests) == 1
