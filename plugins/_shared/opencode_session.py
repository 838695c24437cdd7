"""An OpenCode export, 1.x or 2.x, as a recording."""

import re
from dataclasses import dataclass, field

from openeval import Json, Recorder, as_text
from openeval.plugins._shared.opencode_events import opencode_usage
from openeval.unstable import EvalRunState, content_text

# `opencode run` quotes an argument that holds a space, and escapes the quotes inside it.
_QUOTED = re.compile(r'"((?:\\"|[^"])*+)"')
_STATUSES = {"completed": "succeeded", "error": "failed", "running": "called"}
_INTERRUPTIONS = ("MessageAbortedError", "aborted", "interrupted")


@dataclass
class SessionOutcome:
    """What an export says beside its messages."""

    models: list[str] = field(default_factory=list)
    """Each `provider/model` that replied, in order of first use."""
    state: EvalRunState = "completed"
    """`failed` if the last reply is an error, and `stopped` if it was interrupted."""
    error: str | None = None
    children: list[str] = field(default_factory=list)
    """The ids of subagents' sessions, which the export does not hold."""


def record_session(
    recorder: Recorder, export: Json, session_id: str | None = None
) -> SessionOutcome:
    """Add the export's messages, calls, usage and gaps. Give a `session_id` only to a subagent's.

    The caller says what became of `Outcome.children`: it adds their exports, or a gap.
    """
    reader = _Reader(recorder, session_id)
    for message in export["messages"]:
        reader.read(message)
    if reader.times:
        recorder.activity.elapsed.append((min(reader.times), max(reader.times)))
    if session_id is not None:
        recorder.activity.sessions += 1
    elif reader.outcome.state != "completed":
        recorder.gap("The session ended before its final answer. Its last text is not one.")
    return reader.outcome


class _Reader:
    def __init__(self, recorder: Recorder, session_id: str | None) -> None:
        self._recorder, self._session_id = recorder, session_id
        self.outcome = SessionOutcome()
        self.times: list[float] = []

    def read(self, message: Json) -> None:
        """1.x splits a message into `info` and `parts`. In 2.x it is flat, with a `type`."""
        info = message.get("info", message)
        kind, time = info.get("role") or info["type"], info.get("time") or {}
        self.times += filter(None, (time.get("created"), time.get("completed")))
        parts = message.get("parts") or message.get("content") or []
        if kind == "assistant":
            self._reply(info, parts)
        elif kind == "user":
            files = [{"type": "file"} for _ in info.get("files") or ()]
            self._request(parts or [{"type": "text", "text": info.get("text", "")}, *files])
        elif kind == "compaction":
            self._compacted(info.get("status") == "failed")
            self._say("system", info.get("summary"))
            if info.get("tokens"):
                self._recorder.activity.usage.append(opencode_usage(info))
        elif kind == "shell":
            output = as_text(info.get("output") or "")
            self._say("system", f"The user ran: {info.get('command')}\n{output}")
        elif kind == "idle":
            if self.outcome.state == "completed" and info.get("outcome") == "failed":
                self.outcome.state, self.outcome.error = "failed", "The session failed."
            elif info.get("outcome") in _INTERRUPTIONS:
                self.outcome.state = "stopped"
        else:
            self._say("system", info.get("text"))

    def _request(self, parts: list[Json]) -> None:
        own = []
        for part in parts:
            if part.get("type") == "compaction":
                self._compacted(False)
            elif part.get("type") == "subtask":
                own.append({"type": "text", "text": part.get("prompt", "")})
            elif part.get("type") in ("text", "file") and not part.get("synthetic"):
                own.append(part)
        text = content_text(self._recorder, own)
        if " " in text and (quoted := _QUOTED.fullmatch(text)):
            text = quoted[1].replace('\\"', '"')
        self._say("user", text)
        for part in parts:
            if part.get("synthetic"):
                self._say("system", part.get("text"))

    def _reply(self, info: Json, parts: list[Json]) -> None:
        named = info.get("model") or {"providerID": info.get("providerID")}
        if name := named.get("id") or info.get("modelID"):
            model = "/".join(filter(None, (named.get("providerID"), name)))
            if model not in self.outcome.models:
                self.outcome.models.append(model)
        # A compaction's summary is written by the model, but is no answer.
        role = "system" if info.get("summary") is True else "assistant"
        said = None
        for part in parts:
            kind = part.get("type")
            if kind == "reasoning":
                self._say("reasoning", part.get("text"))
            elif kind == "retry":
                self._recorder.activity.requests["retries"] += 1
            elif kind == "tool":
                said = said or self._recorder.say(role, "", self._session_id)
                self._call(part)
            elif kind == "text" and part.get("text"):
                said = self._recorder.say(role, as_text(part["text"]), self._session_id)
        self._account(info)

    def _account(self, info: Json) -> None:
        """Tokens are also on the session and on each step. Only a message's are counted."""
        activity, error, time = self._recorder.activity, info.get("error"), info.get("time") or {}
        activity.requests.update(["started", "failed" if error else "succeeded"])
        if info.get("tokens") or not error:
            activity.usage.append(opencode_usage(info))
        self.outcome.state, self.outcome.error = "completed", None
        if time.get("created") and time.get("completed"):
            activity.model_active.append((time["created"], time["completed"]))
        elif time and not info.get("finish"):
            activity.complete, self.outcome.state = False, "stopped"
        if error:
            kind = error.get("name") or error.get("type") if isinstance(error, dict) else None
            self.outcome.state = "stopped" if kind in _INTERRUPTIONS else "failed"
            self.outcome.error = _error_text(error)

    def _call(self, part: Json) -> None:
        state, name = part.get("state") or {}, as_text(part.get("tool") or part["name"])
        call = self._recorder.call(
            name, state.get("input"), part.get("callID") or part.get("id"), self._session_id
        )
        call.status = _STATUSES.get(state.get("status", ""), "preparing")
        if (output := state.get("output", state.get("content"))) is not None:
            call.content = content_text(self._recorder, output)
        time = state.get("time") or part.get("time") or {}
        call.started_at = time.get("start") or time.get("ran")
        call.completed_at = time.get("end") or time.get("completed")
        metadata = state.get("metadata") or {}
        if state.get("error"):
            call.error = _error_text(state["error"])
        elif metadata.get("exit"):
            # The tool worked, as OpenCode counts it. The command's failure is still evidence.
            call.error = f"Exit code {metadata['exit']}"
        if metadata.get("truncated"):
            self._recorder.gap("OpenCode cut a tool's output short.")
        if child := metadata.get("sessionId") or metadata.get("sessionID"):
            self.outcome.children.append(child)

    def _compacted(self, failed: bool) -> None:
        self._recorder.activity.compactions.update(["started", "failed" if failed else "completed"])

    def _say(self, role: str, text: Json) -> None:
        if text:
            self._recorder.say(role, as_text(text), self._session_id)


def _error_text(error: Json) -> str:
    if isinstance(error, dict):
        error = (error.get("data") or error).get("message") or error
    return as_text(error)
