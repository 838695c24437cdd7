"""The text that a citation points into.

Stored spans depend on these functions, so a released rendering never changes. Add another.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

from openeval.core.codec import Json, ReadBlob
from openeval.core.errors import InputError
from openeval.core.recording.legacy_rendering import js_json
from openeval.core.recording.model import Item, Message, NativeEvent, Recording, ToolCall
from openeval.core.recording.workspace import FileEntry, Workspace, is_gits_own
from openeval.core.text import as_text, parse_json

CURRENT_RENDERING = "1"
LEGACY_RENDERING = "openeval"
"""What migrated judgments quote from. It reads the `origin` that a migration gives a recording."""

UNSEEN_EVENT_KEYS = frozenset(
    {"model", "modelID", "providerID", "usage", "cost", "tokens"}
    | {"state", "providerState", "resultState"}
)
"""Event data that would tell a judge which model it grades. Both renderings leave it out."""

SHOWN_METRICS = (
    *("tokens.input", "tokens.output", "cost.usd"),
    *("tools.calls", "tools.error_rate", "timing.elapsed_ms"),
)
"""The metrics that a rubric is likely to use."""


class Evidence:
    """One recording, with everything in it that can be cited."""

    def __init__(self, recording: Recording, address: str | None, read_blob: ReadBlob) -> None:
        self.recording, self.address, self.read_blob = recording, address, read_blob
        self.workspace = Workspace(recording.workspace, read_blob)
        self.data: dict[str, str] = {}
        """The text of each value of the case that a rubric has read, by its placeholder."""
        self.unmasked: Evidence | None = None
        """The same with its workspace's secrets, as a judge's code reads it. It is never stored."""

    @cached_property
    def _items(self) -> dict[tuple[str, str], Item]:
        return {(item.kind, item.id): item for item in self.recording.items}

    def item(self, kind: str, item_id: str | None) -> Item:
        """Return a message, tool call or event, or raise `InputError`."""
        if (item := self._items.get((kind, item_id or ""))) is None:
            raise InputError(f"The recording has no {kind} with the id '{item_id}'.")
        return item

    def metric(self, path: str) -> Json:
        """Return the metric at a dotted path, or raise `InputError`."""
        return _metric(self.recording.metrics, path)

    def targets(self) -> Iterator[dict[str, str]]:
        """Yield what a judge model may have quoted, the likeliest first."""
        yield {"kind": "response"}
        yield from ({"kind": "data", "id": name} for name in self.data)
        for item in sorted(self.recording.items, key=lambda item: isinstance(item, NativeEvent)):
            yield {"kind": item.kind, "id": item.id}
        yield {"kind": "prompt"}
        yield from ({"kind": "metric", "id": path} for path in self.known_metrics)
        for path, how in self.workspace.changes().items() if self.recording.workspace else ():
            for revision in ("final", "initial") if how != "unchanged" else ():
                if path in self.workspace.entries(revision) and not is_gits_own(path):
                    yield {"kind": "artifact", "path": path, "revision": revision}

    @cached_property
    def known_metrics(self) -> list[str]:
        """Those of `SHOWN_METRICS` that were measured."""
        known = []
        for path in SHOWN_METRICS:
            with suppress(InputError):
                if self.metric(path) is not None:
                    known.append(path)
        return known

    def text(self, target: Json, rendering: str = CURRENT_RENDERING) -> str:
        """Return the text of `{kind, id, path, revision}`."""
        return RENDERINGS[rendering](self, target)


def item_text(item: Item) -> str:
    """Return an item's text in the current rendering."""
    if isinstance(item, Message):
        return item.text
    return _tool_text(item) if isinstance(item, ToolCall) else _event_text(item)


def _tool_text(call: ToolCall) -> str:
    given = call.raw_input or "" if call.input is None else as_text(call.input)
    lines = [f"tool: {call.name}", f"input: {given}", f"status: {call.status}"]
    if call.error is not None and call.error != call.content:
        lines.append(f"error: {as_text(call.error)}")
    if call.content is not None:
        lines.append(f"output:\n{as_text(call.content)}")
    return "\n".join(lines)


def _event_text(item: NativeEvent) -> str:
    return json.dumps(_seen(item.event), ensure_ascii=False)


def _seen(event: Json) -> Json:
    data = {k: v for k, v in (event.get("data") or {}).items() if k not in UNSEEN_EVENT_KEYS}
    return {**event, "data": data}


def _artifact(evidence: Evidence, target: Json, link_text: Callable[[FileEntry], str]) -> str:
    revision = target.get("revision") or "final"
    entry = evidence.workspace.entries(revision).get(target["path"])
    if entry is None:
        raise InputError(f"The {revision} workspace has no file '{target['path']}'.")
    if entry.symlink is not None:
        return link_text(entry)
    return evidence.workspace.read(entry.path, revision).decode("utf-8-sig", "replace")


def _data(evidence: Evidence, target: Json) -> str:
    """A stored citation has the value with it, since the case may have changed."""
    text: str | None = target.get("text", evidence.data.get(target["id"]))
    if text is None:
        raise InputError(f"The rubric reads no case data with the id '{target['id']}'.")
    return text


def _first(evidence: Evidence, target: Json) -> str:
    kind = target["kind"]
    if kind == "response":
        return evidence.recording.response
    if kind == "prompt":
        return evidence.recording.prompt
    if kind == "data":
        return _data(evidence, target)
    if kind == "metric":
        return f"{target['id']} = {json.dumps(evidence.metric(target['id']), ensure_ascii=False)}"
    if kind == "artifact":
        return _artifact(evidence, target, lambda entry: f"link to {entry.symlink}")
    return item_text(evidence.item(kind, target.get("id")))


def _legacy(evidence: Evidence, target: Json) -> str:
    kind, origin = target["kind"], evidence.recording.origin
    if kind == "response":
        return evidence.recording.response
    if kind == "metric":
        value = _metric(origin.get("metrics"), target["id"])
        reference = origin["metrics"].get("evidence")
        return js_json({"metric": target["id"], "value": value, "evidence": reference})
    if kind == "artifact":
        return _artifact(
            evidence, target, lambda e: js_json({"path": e.path, "bytes": 0, "symlink": e.symlink})
        )
    item = evidence.item(kind, target.get("id"))
    if isinstance(item, NativeEvent):
        line = {"sequence": int(item.id), "time": item.time, "event": _seen(item.event)}
        return js_json(line, "  ")
    if isinstance(item, ToolCall):
        calls = parse_json(evidence.read_blob(origin["manifest"]), "manifest.json")["tools"]
        return js_json(next(call for call in calls if call["id"] == item.call_id), "  ")
    return item.text


def _metric(metrics: Json, path: str) -> Json:
    for step in path.split("."):
        if not isinstance(metrics, dict) or step not in metrics:
            raise InputError(f"The recording has no metric '{path}'.")
        metrics = metrics[step]
    return metrics


RENDERINGS: dict[str, Callable[[Evidence, Json], str]] = {
    "1": _first,
    LEGACY_RENDERING: _legacy,
}
