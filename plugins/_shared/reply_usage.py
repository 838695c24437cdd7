"""Reads all that sets a reply's price, for the built-in client and the agents' gateway alike.

A reply is in OpenAI's or Anthropic's format, as a list: a stream's events, or one body.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import inf

from openeval import Json, Usage

_TICKS_A_DOLLAR = 10**10


def read_usage(documents: Sequence[Json], is_anthropic: bool) -> Usage:
    """Return what a reply used. Counts that it lacks are unknown."""
    bodies = [body_of(each) for each in documents]
    used: dict[str, Json] = {}
    for body in bodies:
        for table in (_at(body, "x_groq", "usage"), body.get("usage")):
            if isinstance(table, dict):
                used |= {name: value for name, value in table.items() if value is not None}
    usage = _anthropic_usage(used) if is_anthropic else _openai_usage(used, bodies)
    if not (
        usage.input or usage.output or usage.reasoning or usage.cache_read or usage.cache_write
    ):
        usage = Usage()  # Some servers send zeros in place of counts.
    return replace(usage, cost_usd=_reported_cost(used), model=_last_text(bodies, "model"))


def body_of(document: Json) -> Json:
    """Return the reply that a stream's event wraps, or else the document itself."""
    inner = document.get("response") or document.get("message")
    return inner if isinstance(inner, dict) else document


def _anthropic_usage(used: Json) -> Usage:
    if _number(used.get("input_tokens")) is None or _number(used.get("output_tokens")) is None:
        return Usage()
    # The top-level counts leave out a compaction, and an advisor's turn.
    steps = _listed(used.get("iterations"))
    own = [used, *(step for step in steps if step.get("type") == "compaction")]
    advice = (step for step in steps if step.get("type") == "advisor_message")

    def total(*path: str) -> int:
        return sum(_count(each, *path) for each in own)

    made = total("output_tokens")
    thought = min(total("output_tokens_details", "thinking_tokens"), made)
    return Usage(
        total("input_tokens"),
        made - thought,
        thought,
        total("cache_read_input_tokens"),
        total("cache_creation_input_tokens"),
        units=_given(
            cache_write_1h_tokens=total("cache_creation", "ephemeral_1h_input_tokens"),
            web_searches=total("server_tool_use", "web_search_requests"),
        ),
        price_context=_given(
            speed=_last_text([used], "speed"), inference_geo=_last_text([used], "inference_geo")
        ),
        consulted=tuple(
            replace(_anthropic_usage(step), model=_last_text([step], "model")) for step in advice
        ),
    )


def _openai_usage(used: Json, bodies: Sequence[Json]) -> Usage:
    sent = _number(used.get("prompt_tokens", used.get("input_tokens")))
    made = _number(used.get("completion_tokens", used.get("output_tokens")))
    total = _count(used, "total_tokens")
    if sent is None or (made is None and not total):
        return Usage()
    before = used.get("prompt_tokens_details") or used.get("input_tokens_details")
    after = used.get("completion_tokens_details") or used.get("output_tokens_details")
    read = _count(before, "cached_tokens") or _count(used, "cached_tokens")
    read = read or _count(used, "cache_read_input_tokens")
    written = _count(before, "cache_write_tokens") or _count(used, "cache_creation_input_tokens")
    thought = _count(after, "reasoning_tokens") or _count(used, "reasoning_tokens")
    cached, made = read + written, max(total - sent, 0) if made is None else made
    # Input includes the cache's tokens, except at a proxy that passes Anthropic's count through.
    if cached > sent or total - sent - made == cached != thought:
        sent += cached
    # Some servers count thinking beside the completion, or only in the total.
    beside = max(total - sent - made, 0)
    reasoning = min(max(thought, beside), made + beside)
    return Usage(
        int(sent - cached),
        int(made + beside - reasoning),
        int(reasoning),
        read,
        written,
        units=_given(
            cache_write_12h_tokens=_count(before, "cache_write_tokens_details", "ttl_12h_tokens"),
            input_audio_tokens=_count(before, "audio_tokens"),
            output_audio_tokens=_count(after, "audio_tokens"),
            **_searches(bodies),
        ),
        price_context=_given(service_tier=_last_text(bodies, "service_tier")),
    )


def _searches(bodies: Sequence[Json]) -> dict[str, int]:
    """Count a reply's searches.

    The Responses API counts them outside `usage`. Opening a page is free.
    """
    last: Json = next((body for body in reversed(bodies) if "output" in body), {})
    calls = [
        (item.get("type"), _at(item, "action", "type")) for item in _listed(last.get("output"))
    ]
    stated = _number(_at(last, "tool_usage", "web_search", "num_requests"))
    return {
        "web_searches": calls.count(("web_search_call", "search"))
        if stated is None
        else int(stated),
        "storage_searches": sum(kind == "file_search_call" for kind, _ in calls),
    }


def _reported_cost(used: Json) -> float | None:
    if ticks := _number(used.get("cost_in_usd_ticks")):
        return ticks / _TICKS_A_DOLLAR
    cost = _number(_at(used, "cost", "total_cost") or used.get("cost"))
    upstream = _number(_at(used, "cost_details", "upstream_inference_cost"))
    # With the user's own key, OpenRouter's `cost` is only its fee, and the maker bills the rest.
    if used.get("is_byok", (upstream or 0) > (cost or 0)):
        return None if upstream is None else upstream + (cost or 0)
    return cost


def _at(value: Json, *path: str) -> Json:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _number(value: Json) -> float | None:
    return value if type(value) in (int, float) and 0 <= value < inf else None


def _count(table: Json, *path: str) -> int:
    return int(_number(_at(table, *path)) or 0)


def _listed(value: Json) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _last_text(tables: Sequence[Json], name: str) -> str | None:
    values = (table.get(name) for table in reversed(tables))
    return next((value for value in values if value and isinstance(value, str)), None)


def _given(**values: Json) -> dict[str, Json]:
    return {name: value for name, value in values.items() if value}
