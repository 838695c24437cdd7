"""Builds a recording step by step, for candidates and importers alike."""

from collections.abc import Mapping

from openeval.core.codec import Address, Json
from openeval.core.recording.metrics import Activity, measure
from openeval.core.recording.model import Item, Message, Recording, ToolCall
from openeval.core.text import as_text


class Recorder:
    """Builds a `Recording` from messages and tool calls, given in the order that they happened.

    It gives every item a unique id, and pairs results with calls. Before `finish`, put usage and
    timings in `activity`, snapshots in `workspace`, and provenance in `origin`.
    """

    def __init__(self) -> None:
        self.items: list[Item] = []
        self.activity = Activity()
        self.workspace: dict[str, Address] = {}
        self.origin: dict[str, Json] = {}
        self._gaps: dict[str, None] = {}
        self._messages: list[Message] = []
        self._calls: list[ToolCall] = []
        self._unanswered: dict[str | None, list[ToolCall]] = {}

    def say(self, role: str, text: str, session_id: str | None = None) -> Message:
        """Add a message and return it. Give a `session_id` only to a subagent's.

        `role` is `system`, `user`, `assistant` or `reasoning`.
        """
        if not isinstance(text, str):
            raise TypeError(f"A message's text must be a str, not {text!r}.")
        message = Message(f"m{len(self._messages) + 1}", role, text, session_id)
        self._messages.append(message)
        self.items.append(message)
        return message

    def call(
        self, name: str, input: Json, call_id: str | None = None, session_id: str | None = None
    ) -> ToolCall:
        """Add a tool call and return it. It is unfinished until `answer` names its `call_id`."""
        number = len(self._calls) + 1
        call = ToolCall(f"t{number}", name, "called", input, call_id=call_id, session_id=session_id)
        self._calls.append(call)
        self._unanswered.setdefault(call_id, []).append(call)
        self.items.append(call)
        return call

    def answer(self, call_id: str | None, content: Json, error: Json = None) -> ToolCall | None:
        """Give a call its result, or its `error` if it failed, and return that call.

        Sources reuse ids, so it is the last unanswered call with this id, or the first with none. A
        result without a call becomes a gap and a `tool` message, and None is returned.
        """
        if not self._unanswered.get(call_id):
            self.gap("A tool result was recorded without its call.")
            self.say("tool", as_text(content or error or ""))
            return None
        call = self._unanswered[call_id].pop(-1 if call_id else 0)
        call.status = "succeeded" if error is None else "failed"
        call.content, call.error = content, error
        return call

    @property
    def gaps(self) -> list[str]:
        """What has been said so far not to be captured."""
        return list(self._gaps)

    def gap(self, what: str) -> None:
        """Say in one sentence what was not captured."""
        self._gaps[what] = None

    def finish(
        self,
        *,
        prompt: str | None = None,
        response: str | None = None,
        data: Mapping[str, Json] | None = None,
    ) -> Recording:
        """Return the recording, with its metrics and the case's `data`.

        `prompt` defaults to the first user message, and `response` to the last assistant message
        with text. A subagent's messages are neither.
        """
        root = [message for message in self._messages if message.session_id is None]
        if prompt is None:
            prompt = next((each.text for each in root if each.role == "user"), "")
        if response is None:
            said = (each.text for each in reversed(root) if each.role == "assistant")
            response = next((text for text in said if text.strip()), "")
        if any(call.status == "called" for call in self._calls):
            self.gap("A tool call has no recorded result.")
        return Recording(
            prompt,
            response,
            self.items,
            measure(self.activity, [(call.name, call.status) for call in self._calls]),
            dict(data or {}),
            self.workspace,
            self.gaps,
            origin=self.origin,
        )
