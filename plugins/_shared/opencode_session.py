"""An OpenCode export, 1.x or 2.x, as a recording."""

import re
from dataclasses import dataclass, field

from openeval import Json, Recorder, as_text
from openeval.plugins._shared.opencode_events import opencode_usage
from openeval.unstable import EvalRunState, content_text, result_text, split_reasoning

# `opencode run` quotes an argument that holds a space, and escapes the quotes inside it.
_QUOTED = re.compile(r'"((?>(?:\\"|[^"])*))"')
_STATUSES = {
    "completed": "succeeded",
    "error": "failed",
    "running": "called",
    **dict.fromkeys(("pending", "streaming", None), "preparing"),
}
_ERRORS: dict[str | None, EvalRunState] = {
    **dict.fromkeys(("MessageAbortedError", "aborted", "interrupted"), "stopped"),
    **dict.fromkeys(("ContentFilterError", "provider.content-filter"), "blocked"),
    "MessageOutputLengthError": "truncated",
}
_FINISHES: dict[str, EvalRunState] = {
    "length": "truncated",
    "content-filter": "blocked",
    "error": "failed",
}
_NOTICES = ("system", "synthetic", "skill", "agent-switched", "model-switched", "location-switched")
_BOOKKEEPING = ("step-start", "step-finish", "snapshot", "patch", "agent")


@dataclass
class SessionOutcome:
    """What an export says beside its messages."""

    models: list[str] = field(default_factory=list)
    """Each `provider/model` that replied, in order of first use."""
    state: EvalRunState = "completed"
    """That of the last reply. An error of an unknown type is `failed`."""
    error: str | None = None
    children: list[str] = field(default_factory=list)
    """The ids of subagents' sessions, which the export does not hold."""


def record_session(
    recorder: Recorder, export: Json, session_id: str | None = None
) -> SessionOutcome:
    """Add the export's messages, calls, usage and gaps. Give a `session_id` only to a subagent's.

    The caller says what became of `SessionOutcome.children`: it adds their exports, or a gap.
    """
    reader = _Reader(recorder, session_id)
    for message in export["messages"]:
        reader.read(message)
    if reader.times:
        recorder.activity.elapsed.append((min(reader.times), max(reader.times)))
    if session_id is not None:
        recorder.activity.sessions += 1
    elif reader.outcome.state not in ("completed", "truncated"):
        recorder.gap("The session ended before its final answer. Its last text is not one.")
    return reader.outcome


class _Reader:
    def __init__(self, recorder: Recorder, session_id: str | None) -> None:
        self._recorder, self._session_id = recorder, session_id
        self.outcome = SessionOutcome()
        self.times: list[float] = []

    def read(self, message: Json) -> None:
        """Record one message.

        1.x splits a message into `info` and `parts`. In 2.x it is flat, with a `type`.
        """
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
            self._idle(info)
        else:
            self._say("system", info.get("text"))
            if kind not in _NOTICES:
                self._unknown("Messages", kind)

    def _idle(self, info: Json) -> None:
        outcome = self.outcome
        if _ERRORS.get(info.get("outcome")) == "stopped":
            # Giving up on a provider that keeps failing is still the provider's failure.
            outcome.state = "failed" if outcome.state == "failed" else "stopped"
        elif info.get("outcome") not in ("succeeded", None) and not outcome.error:
            self._fail(info.get("error") or "The session failed.")

    def _fail(self, error: Json) -> None:
        kind = error.get("name") or error.get("type") if isinstance(error, dict) else None
        self.outcome.state, self.outcome.error = _ERRORS.get(kind, "failed"), _error_text(error)

    def _unknown(self, what: str, kind: Json) -> None:
        self._recorder.gap(f"{what} of the type '{as_text(kind)[:80]}' are left out.")

    def _request(self, parts: list[Json]) -> None:
        own = []
        for part in parts:
            if part.get("type") == "compaction":
                self._compacted(False)
            elif part.get("type") == "subtask":
                own.append({"type": "text", "text": part.get("prompt", "")})
            elif part.get("type") in ("text", "file") and not part.get("synthetic"):
                own.append(part)
            elif part.get("type") not in ("text", "file", *_BOOKKEEPING):
                self._unknown("Parts", part.get("type"))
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
        said, retry = None, info.get("retry")
        for part in parts:
            kind = part.get("type")
            if kind == "reasoning":
                self._say("reasoning", part.get("text"))
            elif kind == "retry":
                self._recorder.activity.requests["retries"] += 1
                retry = part
            elif kind == "tool":
                said = said or self._recorder.say(role, "", self._session_id)
                self._call(part)
            elif kind == "text":
                text = as_text(part.get("text") or "")
                thought, answer = split_reasoning(text)
                # With no answer after it, the thought stays as the words that go with a call.
                if answer:
                    self._say("reasoning", thought)
                if text:
                    said = self._recorder.say(role, answer or text, self._session_id)
            elif kind not in _BOOKKEEPING:
                self._unknown("Parts", kind)
        self._account(info)
        self._end(info, retry, is_empty=said is None)

    def _end(self, info: Json, retry: Json, is_empty: bool) -> None:
        """Say how the session ends, unless another reply follows."""
        outcome, time, finish = self.outcome, info.get("time") or {}, info.get("finish")
        outcome.state, outcome.error = _FINISHES.get(finish, "completed"), None
        is_cut_off = time and not time.get("completed") and not finish
        if info.get("error"):
            self._fail(info["error"])
        elif is_cut_off and retry:
            self._fail(retry.get("error") or "The request failed.")
        elif is_cut_off:
            outcome.state = "stopped"
        elif outcome.state in ("blocked", "failed"):
            outcome.error = f"The reply ended with '{finish}'."
        elif is_empty and finish not in ("stop", "tool-calls", "length", None):
            self._fail(f"The reply is empty, and ended with '{finish}'.")

    def _account(self, info: Json) -> None:
        """Count a reply's request, tokens and time.

        Tokens are also on the session and on each step. Only a message's are counted.
        """
        activity, error, time = self._recorder.activity, info.get("error"), info.get("time") or {}
        activity.requests.update(["started", "failed" if error else "succeeded"])
        if info.get("tokens") or not error:
            activity.usage.append(opencode_usage(info))
        if time.get("created") and time.get("completed"):
            activity.model_active.append((time["created"], time["completed"]))
        elif time and not info.get("finish"):
            activity.complete = False

    def _call(self, part: Json) -> None:
        state, name = part.get("state") or {}, as_text(part.get("tool") or part["name"])
        call = self._recorder.call(
            name, state.get("input"), part.get("callID") or part.get("id"), self._session_id
        )
        call.status = _STATUSES.get(state.get("status"), "preparing")
        if state.get("status") not in _STATUSES:
            self._recorder.gap("A tool call has a status that is not known.")
        if state.get("attachments"):
            self._recorder.gap("A file that a tool returned is only in the source.")
        if (output := state.get("output", state.get("content"))) is not None:
            call.content = result_text(self._recorder, output)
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
