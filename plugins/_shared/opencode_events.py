"""What OpenCode's native events, as OpenEval records them, say about a run."""

from collections import defaultdict
from collections.abc import Iterable

from openeval import Json, Usage
from openeval.unstable import Activity

_REQUESTS = {
    "step.started": "started",
    "step.ended": "succeeded",
    "step.failed": "failed",
    "retry.scheduled": "retries",
}
_COMPACTIONS = {
    "compaction.started": "started",
    "compaction.ended": "completed",
    "compaction.failed": "failed",
}
_CLOSING = {"ended", "failed", "succeeded", "interrupted"}


def opencode_usage(data: Json) -> Usage:
    """Read the `tokens` and `cost` that OpenCode puts on a step or a message."""
    tokens = data.get("tokens") or {}
    cache = tokens.get("cache") or {}
    sent, output, reasoning = (tokens.get(name) for name in ("input", "output", "reasoning"))
    return Usage(sent, output, reasoning, cache.get("read"), cache.get("write"), data.get("cost"))


def opencode_activity(events: Iterable[Json]) -> Activity:
    activity = Activity()
    sessions, created = set(), set()
    opened: dict[tuple[str, Json, Json], float] = {}
    sequences: defaultdict[str, set[int]] = defaultdict(set)
    # An event can be delivered twice, and out of order.
    for event in sorted({each["id"]: each for each in events}.values(), key=lambda e: e["created"]):
        kind, data = event["type"].removeprefix("session."), event.get("data") or {}
        session = data.get("sessionID")
        sessions.add(session)
        if kind == "created":
            created.add(session)
        if durable := event.get("durable"):
            sequences[durable["aggregateID"]].add(durable["seq"])
        if kind in _REQUESTS:
            activity.requests[_REQUESTS[kind]] += 1
        if kind in _COMPACTIONS:
            activity.compactions[_COMPACTIONS[kind]] += 1
        if kind in ("step.ended", "step.failed", "usage.recorded"):
            activity.usage.append(opencode_usage(data))
        subject, _, phase = kind.partition(".")
        span = (subject, session, data.get("assistantMessageID"))
        if subject in ("execution", "step", "compaction") and phase == "started":
            opened.setdefault(span, event["created"])
        elif phase in _CLOSING and span in opened:
            spans = activity.elapsed if subject == "execution" else activity.model_active
            spans.append((opened.pop(span), event["created"]))
    sessions.discard(None)
    gapless = all(max(seen) - min(seen) + 1 == len(seen) for seen in sequences.values())
    activity.sessions = len(sessions)
    activity.complete = bool(sequences) and gapless and not opened and sessions <= created
    return activity
