"""The tokens and the cost that a row gives."""

import re
from dataclasses import replace

from openeval import Json, Recorder, Usage
from openeval.plugins.importers.rows.ending import METADATA
from openeval.plugins.importers.rows.fields import Fields
from openeval.unstable import is_reply

_USAGE = (
    *("usage", "usage_metadata", "kwargs.usage_metadata", "data.usage_metadata"),
    *(f"{place}.{name}" for place in METADATA for name in ("token_usage", "usage")),
    "extra.response.usage",
)
_SENT = ("prompt_tokens", "input_tokens", "promptTokenCount", "inputTokenCount", "tokens_sent")
_MADE = (
    *("completion_tokens", "output_tokens", "candidatesTokenCount", "outputTokenCount"),
    "tokens_received",
)
_CACHED_IN_SENT = (
    *("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens"),
    *("cachedContentTokenCount", "input_token_details.cache_read"),
)
_THOUGHT_IN_MADE = (
    *("completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens"),
    "output_token_details.reasoning",
)


def count_usage(
    recorder: Recorder, row: Fields, messages: list[Json], reply: Json, cost: Json = None
) -> None:
    """Add the usage of a row's replies, or else its own. `cost` is that of the whole run."""
    usage = _usages(reply if isinstance(reply, list) else [reply])
    total = None if usage else _usage(row)
    usage = [total] if total else _usages(messages) + usage
    if cost := _cost(cost):
        first, *rest = usage or [Usage()]
        usage = [replace(first, cost_usd=cost), *(replace(each, cost_usd=0) for each in rest)]
    recorder.activity.usage += usage


def _usages(messages: list[Json]) -> list[Usage]:
    """Return the usage of each reply.

    A simulated user's tokens are not the model's, and the parts of one reply repeat its own.
    """
    found: dict[object, Usage] = {}
    for number, each in enumerate(messages):
        is_plain = not isinstance(each, dict) or each.keys() <= {"role", "content", "tool_calls"}
        if not is_plain and is_reply(each) and (usage := _usage(Fields(each))):
            is_part = each.get("type") == "message" and isinstance(each.get("id"), str)
            found[each["id"] if is_part else number] = usage
    return [*found.values()]


def _usage(row: Fields) -> Usage | None:
    usage = Fields(row.first(_USAGE) or row.value)
    sent, made = _count(usage, *_SENT), _count(usage, *_MADE)
    if sent is None or made is None:
        return None
    cached = min(_count(usage, *_CACHED_IN_SENT) or 0, sent)
    written = min(_count(usage, "input_token_details.cache_creation") or 0, sent - cached)
    thought = min(_count(usage, *_THOUGHT_IN_MADE) or 0, made)
    return Usage(
        sent - cached - written,
        made - thought,
        thought or _count(usage, "thoughtsTokenCount") or 0,
        cached or _count(usage, "cache_read_input_tokens") or 0,
        written or _count(usage, "cache_creation_input_tokens", "cacheWriteInputTokens") or 0,
        _cost(usage.first(["instance_cost", "cost"])) if usage.value is not row.value else None,
    )


def _cost(value: Json) -> float | None:
    """Return a cost, if it is known. Tools write 0 where they know no price."""
    return value if isinstance(value, float) and value > 0 else None


def _count(usage: Fields, *paths: str) -> int | None:
    found = re.fullmatch(r"(\d{1,15})(\.0)?", str(usage.first(paths)), re.ASCII)
    return int(found[1]) if found else None
