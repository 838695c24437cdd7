"""A recording's sessions and messages in OpenCode's shapes.

A migrated run has OpenCode's own, in `session.json`. The rest are built from the recording's items.
"""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile

from openeval import InputError, Json, JudgeContext, Message, ToolCall, parse_json
from openeval.plugins._shared.typescript.parents import parents_of, session_of
from openeval.plugins._shared.typescript.shapes import is_migrated
from openeval.unstable import NativeEvent, loads

_TOOL_STATES = {"succeeded": "completed", "failed": "error"}


class Sessions:
    def __init__(self, ctx: JudgeContext) -> None:
        self._ctx = ctx

    def infos(self) -> list[Json]:
        return [session["info"] for session in self._exports]

    def messages(self, session_id: str | None = None) -> list[Json]:
        return [
            {"sessionID": session["info"]["id"], "message": message}
            for session in self._exports
            if session_id in (None, session["info"]["id"])
            for message in (*self._before_compaction(session), *session["messages"])
        ]

    def export(self, session_id: str | None = None) -> Json:
        for session in self._exports:
            if session_id in (None, session["info"]["id"]):
                return session
        raise InputError(f"The recording has no session '{session_id}'.")

    def database(self) -> bytes:
        if (data := self._archived("opencode.db")) is None:
            raise InputError("Only a run migrated from OpenEval has an archived OpenCode database.")
        return data

    @cached_property
    def _archive(self) -> bytes | None:
        return self._archived("session.json")

    @cached_property
    def _exports(self) -> list[Json]:
        """`{info, messages}` for each session, the root first."""
        if self._archive is not None:
            return list(parse_json(self._archive, "session.json"))
        recording = self._ctx.recording
        ids = dict.fromkeys([session_of(recording), *recording.sessions()])
        infos = {each: {"id": each} for each in ids}
        for child, parent in parents_of(recording).items():
            infos[child]["parentID"] = parent
        return [{"info": infos[each], "messages": _messages(self._items(each))} for each in ids]

    def _archived(self, name: str) -> bytes | None:
        run, read_blob = self._ctx.run, self._ctx.evidence.read_blob
        if not (run and run.files and is_migrated(self._ctx)):
            return None
        # A large file is kept in parts, named "<path>//<number>".
        pattern = re.compile(rf"eval-runs/[^/]+/{re.escape(name)}(//\d+)?")
        files = loads(read_blob(run.files))
        parts = [files[each] for each in sorted(files) if pattern.fullmatch(each)]
        return b"".join(map(read_blob, parts)) if parts else None

    def _items(self, session_id: str | None) -> list[Message | ToolCall]:
        recording = self._ctx.recording
        return [
            item
            for item in recording.items
            if not isinstance(item, NativeEvent) and session_of(recording, item) == session_id
        ]

    def _before_compaction(self, session: Json) -> list[Json]:
        """An archive leaves out what came before a compaction, but the items still have it."""
        if self._archive is None:
            return []
        # A prompt's item is named after its inbox entry, so its text identifies it too.
        kept = {each[key] for each in session["messages"] for key in each.keys() & {"id", "text"}}

        def is_left_out(item: Message | ToolCall) -> bool:
            if isinstance(item, ToolCall):
                return item.assistant_message_id not in kept
            return kept.isdisjoint([*item.id.split(":"), item.text])

        return _messages(takewhile(is_left_out, self._items(session["info"]["id"])))


def _messages(items: Iterable[Message | ToolCall]) -> list[Json]:
    """Group items into OpenCode's messages.

    Reasoning, the text after it and the tool calls after that make one assistant message.
    """
    messages: list[Json] = []
    for item in items:
        if isinstance(item, Message) and item.role not in ("assistant", "reasoning"):
            messages.append({"id": item.id, "type": item.role, "text": item.text})
            continue
        parts = messages[-1].get("content") if messages else None
        if not parts or (isinstance(item, Message) and parts[-1]["type"] != "reasoning"):
            messages.append({"id": item.id, "type": "assistant", "content": (parts := [])})
        parts.append(_part(item))
        if parts[-1]["type"] == "text":
            messages[-1] |= {"id": item.id, "text": parts[-1]["text"]}
    return messages


def _part(item: Message | ToolCall) -> Json:
    if isinstance(item, Message):
        return {"type": "text" if item.role == "assistant" else "reasoning", "text": item.text}
    state = {"status": _TOOL_STATES.get(item.status, "running"), "input": item.input}
    outcome = {"error": item.error} if item.status == "failed" else {"content": item.content}
    return {"type": "tool", "id": item.id, "name": item.name, "state": state | outcome}
