"""A `judge.ts` cites in OpenEval's terms, and the ledger checks citations in ours.

There, metrics are in camelCase, offsets count UTF-16 units, and tool calls, events and metrics are
quoted from their JSON.
"""

import json
from collections.abc import Iterator
from contextlib import suppress

from openeval import InputError, Json, JudgeContext, ToolCall
from openeval.plugins._shared.typescript import shapes
from openeval.plugins._shared.typescript.spelling import snake_case
from openeval.unstable import NativeEvent


def respell_citations(result: Json, ctx: JudgeContext) -> None:
    """What is malformed or untrue is left as it is, for the scoring contract to name."""
    for citation in _citations(result):
        with suppress(AttributeError, InputError, KeyError, TypeError):
            _respell(citation, ctx)


def _citations(result: Json) -> Iterator[Json]:
    for part in map(result.get, ("scores", "tags")) if isinstance(result, dict) else ():
        for given in part.values() if isinstance(part, dict) else ():
            if isinstance(given, dict) and isinstance(given.get("evidence"), list):
                yield from given["evidence"]


def _respell(citation: dict[str, Json], ctx: JudgeContext) -> None:
    written_id, quote = citation.get("id"), citation.get("quote")
    if citation["kind"] == "metric":
        citation["id"] = _metric_path(citation["id"])
    if not quote or citation["kind"] in ("recording", "verification"):
        return
    ours = ctx.evidence.text(citation)
    if citation["kind"] not in ("tool", "event", "metric"):
        if citation.get("offset", 0) > 0:
            before = ours.encode("utf-16-le", "surrogatepass")[: 2 * citation["offset"]]
            citation["offset"] = len(before.decode("utf-16-le", "surrogatepass"))
    elif quote in _as_json(citation, written_id, ctx):
        citation.pop("offset", None)
        # A stored quote is always in our rendering. One of mere JSON syntax cites the whole item.
        spellings = (quote, _unescaped(quote))
        citation["quote"] = next((each for each in spellings if each in ours), None)


def _metric_path(path: str) -> str:
    steps = path.split(".")
    if steps[0] not in shapes.OWN_METRICS:
        return path
    return ".".join(
        step if parent == "byName" else snake_case(step)
        for parent, step in zip(["", *steps], steps, strict=False)
    )


def _as_json(citation: Json, written_id: Json, ctx: JudgeContext) -> str:
    if citation["kind"] == "metric":
        value = shapes.camel_keys(ctx.evidence.metric(citation["id"]))
        shown = {"metric": written_id, "value": value, "evidence": shapes.evidence(ctx)}
        return json.dumps(shown, ensure_ascii=False, separators=(",", ":"))
    item = ctx.evidence.item(citation["kind"], written_id)
    assert isinstance(item, ToolCall | NativeEvent)
    shown = shapes.tool_call(ctx, item) if isinstance(item, ToolCall) else shapes.event(item)
    return json.dumps(shown, ensure_ascii=False, indent=2)


def _unescaped(quote: str) -> str:
    try:
        return str(json.loads(f'"{quote}"'))
    except ValueError:
        return quote
