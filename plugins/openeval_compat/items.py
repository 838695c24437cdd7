"""The items of a recording, from its native events and its manifest's tool calls."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from openeval import Json, Message, ToolCall
from openeval.plugins.openeval_compat.transcripts import user_text
from openeval.unstable import NativeEvent

Item = Message | ToolCall | NativeEvent


def items_of(lines: Sequence[Json], tools: Sequence[Json]) -> list[Item]:
    """Every event, each followed by the message or the tool call that it begins."""
    items: list[Item] = []
    messages, calls = _Messages(), _calls(tools)
    waiting: defaultdict[Json, deque[ToolCall]] = defaultdict(deque)
    for call in calls:
        waiting[call.call_id, call.assistant_message_id].append(call)
    for line in lines:
        event = line["event"]
        kind, data = event["type"].removeprefix("session."), event.get("data") or {}
        items.append(NativeEvent(str(line["sequence"]), event, line["time"]))
        if message := messages.read(kind, data):
            items.append(message)
        elif kind in ("tool.input.started", "tool.called") and (
            same := waiting.get((data.get("id"), data.get("assistantMessageID")))
        ):
            items.append(same.popleft())
    placed = {item.id for item in items if isinstance(item, ToolCall)}
    return items + [call for call in calls if call.id not in placed]


def _calls(tools: Sequence[Json]) -> list[ToolCall]:
    """Return a manifest's tool calls.

    A citation means the first call with an id, so only later ones are renamed.
    """
    seen: Counter[str] = Counter()
    calls = []
    for tool in tools:
        seen[call_id := tool["id"]] += 1
        calls.append(
            ToolCall(
                call_id if seen[call_id] == 1 else f"{call_id}#{seen[call_id]}",
                tool["name"],
                tool["status"],
                input=tool.get("input"),
                content=tool.get("content"),
                error=tool.get("error"),
                raw_input=tool.get("rawInput"),
                call_id=call_id,
                assistant_message_id=tool.get("assistantMessageId"),
                session_id=tool.get("sessionID"),
                started_at=tool.get("startedAt"),
                completed_at=tool.get("completedAt"),
                executed=tool.get("executed"),
            )
        )
    return calls


class _Messages:
    """Folds events into messages, under the ids by which OpenEval cites them."""

    def __init__(self) -> None:
        self._open: dict[str, Message] = {}
        self._ended: set[str] = set()

    def read(self, kind: str, data: Json) -> Message | None:
        """Returns the message if this event begins one."""
        session = data.get("sessionID")
        subject, _, phase = kind.partition(".")
        if (prompt := user_text(kind, data)) is not None:
            name, role = f"{session}:{data.get('inboxID')}", "user"
            phase, data = "ended", {"text": prompt}
        elif subject in ("text", "reasoning"):
            name = f"{session}:{data.get('assistantMessageID')}:{subject}:{data.get('ordinal')}"
            role = "assistant" if subject == "text" else subject
        else:
            return None
        begun = Message(name, role, "", session)
        message = self._open.setdefault(name, begun)
        if phase == "ended":
            message.text = data.get("text") or ""
            self._ended.add(name)
        elif phase == "delta" and name not in self._ended:
            message.text += data.get("delta") or ""
        return begun if message is begun else None
