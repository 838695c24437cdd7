"""The candidate's share of an Inspect sample's tokens and time. Inspect counts graders in."""

from openeval import Json, Usage
from openeval.plugins.importers.inspect.events import events_of
from openeval.unstable import Activity, microseconds


def observe(activity: Activity, sample: Json, model: str) -> None:
    """Put a sample's requests, times and tokens in `activity`."""
    graders = []
    for event, grading in events_of(sample, "model"):
        if grading:
            graders.append((event.get("output") or {}).get("usage") or {})
            continue
        activity.requests.update(["started", "failed" if event.get("error") else "succeeded"])
        activity.requests["retries"] += event.get("retries") or 0
        start, end = microseconds(event.get("timestamp")), microseconds(event.get("completed"))
        if start and end:
            activity.model_active.append((start // 1000, end // 1000))
    if sample.get("total_time") is not None:
        activity.elapsed.append((0, round(1000 * sample["total_time"], 1)))
    by_model = sample.get("model_usage") or {}
    if not graders and (grader := (sample.get("role_usage") or {}).get("grader")):
        graders = [grader]
    if not graders and not activity.requests and model in by_model:
        by_model = {model: by_model[model]}
    if by_model:
        rows = [_counts(usage, 1) for usage in by_model.values()] + [
            _counts(g, -1) for g in graders
        ]
        totals = [max(sum(column), 0) for column in zip(*rows, strict=True)]
        billed, graded = (
            [each.get("total_cost") for each in side] for side in (by_model.values(), graders)
        )
        known = None not in billed + graded
        cost = sum(filter(None, billed)) - sum(filter(None, graded)) if known else None
        sent, output, reasoning, read, write = totals
        activity.usage.append(Usage(sent, output, reasoning, read, write, cost))
    activity.complete = bool(activity.requests)


def _counts(usage: Json, sign: int) -> list[int]:
    keys = (
        "input_tokens",
        "output_tokens",
        "reasoning_tokens",
        "input_tokens_cache_read",
        "input_tokens_cache_write",
    )
    sent, output, reasoning, read, write = (usage.get(key) or 0 for key in keys)
    # Older releases count cache reads in the input, which shows in the total.
    if usage.get("total_tokens") == sent + output and sent >= read:
        sent -= read
    if usage.get("total_tokens") == sent + output + read + write and output >= reasoning:
        output -= reasoning
    return [sign * count for count in (sent, output, reasoning, read, write)]
