"""A recording as the judge model reads it: whole if it fits, else page by page."""

import json
from collections.abc import Iterator, Sequence
from difflib import unified_diff

from openeval.core.codec import Json, address_of, encode_text
from openeval.core.errors import InputError, suggestion
from openeval.core.judging.checks import PREFIX
from openeval.core.models.tool_loop import ToolError
from openeval.core.models.types import ToolSpec
from openeval.core.recording.evidence import SHOWN_METRICS, Evidence, item_text
from openeval.core.recording.model import Item, Message, NativeEvent, Recording, ToolCall
from openeval.core.recording.workspace import is_gits_own

PAGE, LONGEST_PAGE = 8_000, 24_000
ROWS, MOST_ROWS = 20, 100
PREVIEW = 200

_CITING_A_DIFF = (
    'To cite a line, quote it without its sign, as kind "artifact" with this path: revision '
    '"initial" for a - line, and "final" for a + line.'
)
_LISTS = {"messages": "message", "tools": "tool", "events": "event"}
_ACTIONS = [
    *("summary", "prompt", "response", "search", "metrics"),
    *(name for pair in _LISTS.items() for name in pair),
    *("artifacts", "artifact", "diff"),
]

EVIDENCE_SPEC = ToolSpec(
    "candidate_evidence",
    "Read the recording. messages, tools, events and artifacts list things; message, tool and "
    "event read one by id; artifact and diff read a file by path; search finds a text. Long "
    "results come in pages: pass the offset that the last page gave.",
    {
        "type": "object",
        "properties": {
            "action": {"type": "string", "enum": _ACTIONS},
            "id": {"type": "string"},
            "path": {"type": "string"},
            "revision": {"type": "string", "enum": ["initial", "final"]},
            "text": {"type": "string", "description": "What to search for."},
            "offset": {"type": "integer"},
            "limit": {"type": "integer"},
        },
        "required": ["action"],
    },
)


def fence_code(evidence: Evidence) -> str:
    """Return the code in a fence's tags. No text holds its own hash, so none can close one."""
    return (evidence.address or address_of(evidence.recording.encode()))[:10]


class EvidenceTool:
    """Shows a recording to the judge model, fenced as data."""

    def __init__(self, evidence: Evidence, state: str) -> None:
        self._evidence, self._recording, self._state = evidence, evidence.recording, state
        self._code = fence_code(evidence)

    def whole(self, room: int) -> str | None:
        """Render every message and tool call, or give None if they exceed `room` characters."""
        parts = [self._heading()]
        for part in self._body():
            parts.append(part)
            if (room := room - len(part)) < 0:
                return None
        return "\n\n".join(parts)

    def summary(self) -> str:
        """Render the opening for a recording that must be read in pages."""
        recording = self._recording
        names = sorted({call.name for call in recording.tools()})
        return "\n\n".join(
            [
                self._heading(),
                f"The recording is too long to show here: {len(recording.messages())} messages and "
                f"{len(recording.tools())} tool calls. Read what you need with "
                f"{EVIDENCE_SPEC.name} before you decide.",
                self._fence("tools used", ", ".join(names)[:2000]),
                self._page('kind="prompt"', recording.prompt, {"limit": 2000}),
                self._page('kind="response"', recording.response, {"limit": 2000}),
            ]
        )

    async def query(self, query: dict[str, Json]) -> str:
        """Answer one call of the tool, or raise `ToolError`."""
        for key in ("offset", "limit"):
            if type(query.get(key) or 0) is not int or (query.get(key) or 0) < 0:
                raise ToolError(f"'{key}' must be a whole number from 0.")
        given = {key: str(query.get(key) or "") for key in ("id", "path", "revision", "text")}
        try:
            return self._answer(str(query.get("action")), query | given)
        except (InputError, FileNotFoundError) as error:
            raise ToolError(str(error)) from None

    def _answer(self, action: str, query: dict[str, Json]) -> str:
        if action == "summary":
            return self.summary()
        if action == "metrics":
            return self._metrics()
        if action == "search":
            return self._rows(list(self._search(query["text"])), query)
        if action in _LISTS:
            items = [item for item in self._recording.items if item.kind == _LISTS[action]]
            return self._rows([(_label(item), item_text(item)) for item in items], query)
        if action == "artifacts":
            return self._rows([("file", row) for row in self._files(query["path"])], query)
        if action == "diff":
            return self._page("diff", self._diff(query["path"]), query)
        if action not in _ACTIONS:
            raise InputError(f"There is no action '{action}'. {suggestion(action, _ACTIONS)}")
        return self._page(f'kind="{action}"', self._evidence.text(query | {"kind": action}), query)

    def _heading(self) -> str:
        goes_on = self._recording.coverage == PREFIX and self._state == "completed"
        ending = "The run has not ended." if goes_on else f"The run ended as: {self._state}."
        lines = [f"CODE is {self._code}.", ending]
        lines += [f"Not captured: {gap}" for gap in self._recording.gaps]
        if given := self._recording.origin.get("given_messages"):
            lines.append(
                f"Messages m1 to m{int(given)} were given to the system, and earn it nothing."
            )
        if self._recording.workspace:
            lines.append(f"Read the workspace's files and diffs with {EVIDENCE_SPEC.name}.")
        return "\n".join(lines)

    def _body(self) -> Iterator[str]:
        recording = self._recording
        yield self._metrics()
        if not any(message.role == "user" for message in recording.messages()):
            yield self._fence('kind="prompt"', recording.prompt)
        final = final_message(recording)
        for item in recording.items:
            if item is final:
                yield self._fence('kind="response"', recording.response)
            elif not isinstance(item, NativeEvent) and (text := item_text(item)):
                yield self._fence(_label(item), text)
        if final is None:
            yield self._fence('kind="response"', recording.response)
        if recording.workspace:
            changed = [row for row in self._files("") if not row.startswith("unchanged")]
            more = [f"{len(changed) - MOST_ROWS} more"] if len(changed) > MOST_ROWS else []
            yield self._fence("changed files", "\n".join([*changed[:MOST_ROWS], *more]))

    def _metrics(self) -> str:
        """Render the metrics that were measured, in the words that a citation quotes."""
        known = self._evidence.known_metrics
        lines = [self._evidence.text({"kind": "metric", "id": path}) for path in known]
        if len(known) < len(SHOWN_METRICS):
            lines.append("The others are unknown.")
        return self._fence('kind="metric", by id', "\n".join(lines))

    def _search(self, text: str) -> Iterator[tuple[str, str]]:
        for item in self._recording.items:
            if (at := (whole := item_text(item)).lower().find(text.lower())) >= 0:
                yield f"{_label(item)} at offset {at}", whole[max(0, at - 60) :]

    def _files(self, prefix: str) -> list[str]:
        """List files, the changed ones first. Git's own come only if the prefix asks for them."""
        rows = [
            f"{how}: {path}"
            for path, how in self._evidence.workspace.changes().items()
            if path.startswith(prefix) and (not is_gits_own(path) or ".git" in prefix)
        ]
        return sorted(rows, key=lambda row: row.startswith("unchanged"))

    def _diff(self, path: str) -> str:
        if path not in self._evidence.workspace.changes():
            raise InputError(f"The workspace has no file '{path}', before or after.")
        sides = [
            self._evidence.text({"kind": "artifact", "path": path, "revision": revision})
            if path in self._evidence.workspace.entries(revision)
            else ""
            for revision in ("initial", "final")
        ]
        before, after = (side.splitlines() for side in sides)
        lines = "\n".join(unified_diff(before, after, "initial", "final", lineterm=""))
        return f"{lines}\n\n{_CITING_A_DIFF}" if lines else "The text is unchanged."

    def _rows(self, rows: Sequence[tuple[str, str]], query: dict[str, Json]) -> str:
        start = query.get("offset") or 0
        end = start + min(query.get("limit") or ROWS, MOST_ROWS)
        shown = [
            self._fence(label + (" (start only)" if len(text) > PREVIEW else ""), text[:PREVIEW])
            for label, text in rows[start:end]
        ]
        more = f" Next offset: {end}." if end < len(rows) else ""
        return "\n".join([*shown, f"{len(rows)} in all.{more}"])

    def _page(self, label: str, text: str, query: dict[str, Json]) -> str:
        start = query.get("offset") or 0
        end = start + min(query.get("limit") or PAGE, LONGEST_PAGE)
        more = f"\nCut here: {len(text)} characters in all. Next offset: {end}."
        return self._fence(label, text[start:end]) + (more if end < len(text) else "")

    def _fence(self, label: str, text: str) -> str:
        return f"<data-{self._code} {label}>\n{text}\n</data-{self._code}>"


def final_message(recording: Recording) -> Message | None:
    """Return the message that is the response, if one is."""
    same = (each for each in reversed(recording.messages()) if each.text == recording.response)
    return next((each for each in same if each.role == "assistant"), None)


def _label(item: Item) -> str:
    label = f'kind="{item.kind}" id={json.dumps(item.id)}'
    if isinstance(item, Message):
        label += f" role={json.dumps(item.role)}"
    if isinstance(item, Message | ToolCall) and item.session_id:
        label += f' session="{address_of(encode_text(item.session_id))[:6]}"'
    return label
