"""What a source's LLM judge was told, said and called, from its native events."""

from collections.abc import Iterable, Iterator

from openeval import Json, as_text


def user_text(kind: str, data: Json) -> str | None:
    """The prompt that an event delivers, if it is such an event."""
    item = data.get("item") or {}
    if kind == "inbox.enqueued" and item.get("type") == "user":
        return (item.get("payload") or {}).get("text") or ""
    return None


def _result_text(content: Json) -> str:
    parts = content if isinstance(content, list) else [content]
    return "\n".join(as_text(p.get("text", p) if isinstance(p, dict) else p) for p in parts)


def transcript(events: Iterable[Json]) -> Iterator[Json]:
    """Turns in the form that our own judges leave."""
    names: dict[str, str] = {}
    for event in events:
        kind, data = event["type"].removeprefix("session."), event.get("data") or {}
        if (prompt := user_text(kind, data)) is not None:
            yield {"role": "user", "text": prompt}
        elif kind in ("text.ended", "reasoning.ended"):
            yield {"role": "assistant", kind.removesuffix(".ended"): data.get("text", "")}
        elif kind == "tool.input.started":
            names[data.get("id", "")] = data.get("name", "")
        elif kind == "tool.called":
            call = {"id": data.get("id", ""), "name": names.get(data.get("id", ""), "")}
            yield {"role": "assistant", "calls": [call | {"arguments": as_text(data.get("input"))}]}
        elif kind == "tool.success":
            yield {"role": "tool", "text": _result_text(data.get("content"))}
        elif kind in ("tool.failed", "execution.failed"):
            yield {"role": "error", "text": as_text(data.get("error"))}
