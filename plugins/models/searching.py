"""The web search of Anthropic's Messages and of OpenAI's Responses, as the library offers it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    ModelResponse,
    NativeToolCallPart,
    NativeToolReturnPart,
    TextPart,
    WebCitationSource,
)
from pydantic_ai.models import Model
from pydantic_ai.native_tools import WebSearchTool

from openeval import Json, Reply, Turn
from openeval.plugins.models.messages import as_messages, as_reply, native_of
from openeval.plugins.models.settings import sdk_of
from openeval.unstable import PAUSED, Search

MAX_SEARCHES = 5
"""In one request, which bounds how far one in flight can pass a ceiling."""
_SEARCHING_MODELS = ("MessagesModel", "ResponsesModel")
"""Those that can search beside our tools, and say which pages they found."""


def can_search(model: Model | None) -> bool:
    """Tell whether a model has a search that a judge can use."""
    if model is None or type(model).__name__ not in _SEARCHING_MODELS:
        return False
    return WebSearchTool in model.profile.get("supported_native_tools", {WebSearchTool})


def search_settings(model: Model, settings: dict[str, Any]) -> dict[str, Any]:
    """Return a request's settings, with those that make a reply list the pages found."""
    if sdk_of(model) == "anthropic":
        # Otherwise newer models search from code, and the reply lacks the results.
        return {"anthropic_web_tools_allowed_callers": ["direct"]} | settings
    body = {"max_tool_calls": MAX_SEARCHES} | settings.get("extra_body", {})
    return settings | {"openai_include_web_search_sources": True, "extra_body": body}


def search_tool(model: Model) -> WebSearchTool:
    """Return the library's form of the provider's search."""
    return WebSearchTool(max_uses=MAX_SEARCHES if sdk_of(model) == "anthropic" else None)


def searched_reply(response: ModelResponse, turns: Sequence[Turn]) -> Reply:
    """Read a response that may hold searches. One that continues a paused turn includes it."""
    if turns and turns[-1].role == "assistant" and (turns[-1].native or {}).get(PAUSED):
        (begun,) = as_messages(turns[-1:], has_tools=True)
        assert isinstance(begun, ModelResponse)
        response = replace(response, parts=[*begun.parts, *response.parts])
    own = [
        p for p in response.parts if not isinstance(p, NativeToolCallPart | NativeToolReturnPart)
    ]
    reply = replace(as_reply(replace(response, parts=own)), searches=tuple(_searches(response)))
    # A citation is an object of the library's, which a judge's worker must not have to load.
    plain = [replace(p, citations=None) if isinstance(p, TextPart) else p for p in response.parts]
    native = native_of(plain, response.provider_name)
    if response.state == "suspended":
        return replace(reply, finish=PAUSED, native=native | {PAUSED: True})
    return replace(reply, native=native)


def _searches(response: ModelResponse) -> Iterator[Search]:
    parts = response.parts
    results = {p.tool_call_id: p.content for p in parts if isinstance(p, NativeToolReturnPart)}
    found = set[str]()
    for call in (part for part in parts if isinstance(part, NativeToolCallPart)):
        asked, result = call.args_as_dict(), results.get(call.tool_call_id)
        # A call names a page where the model opens one, which counts only if it could be opened.
        is_done = isinstance(result, dict) and result.get("status") == "completed"
        urls = list(dict.fromkeys(_urls([asked, result] if is_done else result)))
        found.update(urls)
        yield Search(asked.get("query") or "; ".join(asked.get("queries", ())), urls)
    # The provider vouches for these too. Some servers list their pages in no other way.
    citations = (c for part in parts if isinstance(part, TextPart) for c in part.citations or ())
    cited = (s.url for each in citations for s in each.sources if isinstance(s, WebCitationSource))
    if others := [url for url in dict.fromkeys(cited) if url not in found]:
        yield Search("", others)


def _urls(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        if isinstance(value.get("url"), str):
            yield value["url"]
        value = list(value.values())
    if isinstance(value, list):
        yield from (url for each in value for url in _urls(each))
