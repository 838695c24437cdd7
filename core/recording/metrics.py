"""Metrics measure what a candidate did. They earn no credit until a criterion uses them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from math import fsum

from openeval.core.codec import Json


@dataclass(frozen=True)
class Usage:
    """The tokens that one request consumed, and its cost in USD if that is known.

    No token counts twice: `input` excludes the cache's, and `output` excludes `reasoning`. None is
    unknown, never 0. The fields after `cost_usd` serve only to price it, and are not stored.
    """

    input: int | None = None
    output: int | None = None
    reasoning: int | None = 0
    cache_read: int | None = 0
    cache_write: int | None = 0
    cost_usd: float | None = None
    _: KW_ONLY
    units: Mapping[str, int] = field(default_factory=dict, hash=False)
    """What has a price of its own, by genai-prices' names, such as `web_searches`."""
    price_context: Mapping[str, str] = field(default_factory=dict, hash=False)
    """What chooses among a model's prices, such as `{"service_tier": "flex"}`."""
    model: str | None = field(default=None, compare=False)
    """The model's name, as the reply gave it."""
    consulted: tuple["Usage", ...] = ()
    """What other models used within the request, which the counts above leave out."""


@dataclass
class Activity:
    """The observations that metrics are computed from. Spans are in milliseconds."""

    usage: list[Usage] = field(default_factory=list)
    sessions: int = 1
    requests: Counter[str] = field(default_factory=Counter)
    """Counts of `started`, `succeeded`, `failed` and `retries`."""
    compactions: Counter[str] = field(default_factory=Counter)
    """Counts of `started`, `completed` and `failed`."""
    elapsed: list[tuple[float, float]] = field(default_factory=list)
    model_active: list[tuple[float, float]] = field(default_factory=list)
    complete: bool = True
    is_timed: bool = True
    """Whether the spans mean anything. They do not where replies came in batches."""


def measure(activity: Activity, calls: Sequence[tuple[str, str]]) -> dict[str, Json]:
    """Compute a run's metrics, given each tool call's name and status. Unknown is None."""
    tokens = total_tokens(activity.usage)
    costs = [each.cost_usd for each in activity.usage if each.cost_usd is not None]
    priced = bool(costs) and len(costs) == len(activity.usage)
    active = covered(activity.model_active) if activity.is_timed else None
    elapsed = covered(activity.elapsed) if activity.elapsed and activity.is_timed else None
    by_name: dict[str, list[str]] = {}
    for name, status in calls:
        by_name.setdefault(name, []).append(status)
    return {
        "complete": activity.complete,
        "sessions": activity.sessions,
        "requests": {
            kind: activity.requests.get(kind, 0)
            for kind in ("started", "succeeded", "failed", "retries")
        },
        "compactions": {
            kind: activity.compactions.get(kind, 0) for kind in ("started", "completed", "failed")
        },
        "tokens": tokens,
        "cost": {
            "usd": fsum(costs) if priced else None,
            "reported_usd": fsum(costs),
            "complete": priced,
        },
        "tools": {
            **_tool_counts([status for _, status in calls]),
            "by_name": {name: _tool_counts(by_name[name]) for name in sorted(by_name)},
        },
        "timing": {
            "elapsed_ms": elapsed,
            "model_active_ms": active,
            "output_tokens_per_second": (
                1000 * tokens["output"] / active if tokens and active else None
            ),
        },
    }


def total_tokens(usage: Sequence[Usage]) -> dict[str, Json] | None:
    """Add up the requests' tokens. Gives None if there are none, or any count is unknown."""
    rows = [(u.input, u.output, u.reasoning, u.cache_read, u.cache_write) for u in usage]
    if not rows or any(None in row for row in rows):
        return None
    sent, output, reasoning, read, write = map(sum, zip(*rows, strict=True))
    cache = {"read": read, "write": write}
    return {"input": sent, "output": output, "reasoning": reasoning, "cache": cache}


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """Return the length of the union of spans."""
    total: float = 0
    reached = float("-inf")
    for start, end in sorted(spans):
        if end > reached and end > start:
            total += end - (start if start > reached else reached)
            reached = end
    return total


def _tool_counts(statuses: list[str]) -> dict[str, Json]:
    succeeded, failed = statuses.count("succeeded"), statuses.count("failed")
    return {
        "calls": len(statuses),
        "succeeded": succeeded,
        "failed": failed,
        "unfinished": len(statuses) - succeeded - failed,
        "error_rate": failed / (succeeded + failed) if succeeded + failed else None,
    }
