"""The session files that Codex keeps under `sessions/`, which it calls rollouts."""

import json
import re
from contextlib import suppress

from openeval import Json, Message, Recording, as_text, record_messages
from openeval.plugins.importers.codex.session import (
    SecondSession,
    Session,
    note_exit_code,
)
from openeval.plugins.importers.records import UNFINISHED
from openeval.unstable import microseconds, record_call, result_text

_NOT_THE_USER = re.compile(
    r"\s*(# AGENTS\.md instructions|Warning: apply_patch was requested|<(environment_context"
    r"|user_instructions|user_shell_command|user_action|turn_aborted|subagent_notification|skill"
    r"|recommended_plugins|goal_context|codex_internal_context|hook_prompt)[ >])"
)
_EXIT_CODE = re.compile(
    r"(?:(?:Chunk ID|Wall time): .*\n)*(?:Exit code:|Process exited with code) (-?\d+)"
)
_TIME_ORDERED = re.compile(r"([0-9a-f]{8}-[0-9a-f]{4})-7")
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "tool_search_call")
_RESULTS = (
    *("function_call_output", "custom_tool_call_output"),
    *("local_shell_call_output", "tool_search_output"),
)
_BOOKKEEPING = {
    *("world_state", "token_usage_record", "ghost_snapshot", "state"),
    *(
        "compaction",
        "compaction_summary",
        "context_compaction",
        "inter_agent_communication_metadata",
    ),
}
# These repeat for the screen what the model's own items hold, or concern only the harness.
_SILENT_EVENTS = re.compile(
    r"(user|agent)_message|agent_reasoning\w*|item_\w+|context_compacted|\w+_(begin|end|delta)"
    r"|thread_(name|goal|settings)_\w+|(entered|exited)_review_mode|undo_completed|plan_update"
    r"|turn_diff|view_image_tool_call|guardian_assessment|session_configured|stream_error|warning"
    r"|sub_agent_activity|dynamic_tool_call_\w+|shutdown_complete"
)


class Rollout(Session):
    """A session file, with each line in an envelope or, as in early versions, bare."""

    def __init__(self) -> None:
        super().__init__()
        self._is_copy = False
        """Whether the lines in hand were copied from the session that this one forked from."""
        self._has_instructions = False
        self._model: str | None = None
        self._error_before_reply: str | None = None

    def read(self, line: Json) -> None:
        """Add one line to the recording."""
        kind, payload = line.get("type") or line.get("record_type"), line.get("payload", line)
        if time := microseconds(line.get("timestamp")):
            self.times.append(time)
        if kind == "session_meta" or (kind is None and "id" in line):
            self._meta(payload)
        elif kind == "turn_context":
            self._model = payload.get("model") or self._model
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "compacted":
            self._compaction(as_text(payload.get("message") or ""))
        else:
            self._item(payload if kind == "response_item" else {**payload, "type": kind})

    def finish(self) -> Recording:
        """Return the recording of the lines read."""
        if self._is_copy:
            self.tokens.usage = []
            self.recorder.gap("This fork's tokens cannot be told from those that it inherited.")
        if not self._has_instructions:
            self.recorder.gap("This session does not record its system prompt.")
        if self._model and not self.models:
            self.models[as_text(self._model)] = None
        count = len(self.tokens.usage)
        self.recorder.activity.requests.update(started=count, succeeded=count)
        return super().finish()

    def _meta(self, meta: Json) -> None:
        if self.id is not None:
            if meta.get("id") != self.id and not self._is_copy:
                if self.has_begun:
                    raise SecondSession
                self._is_copy = self.tokens.is_inherited = True
            return
        self.id = as_text(meta.get("id") or "") or None
        self.recorder.origin["version"] = meta.get("cli_version")
        self._model = meta.get("model")
        is_child = isinstance(meta.get("source"), dict) and "subagent" in meta["source"]
        self._is_copy = bool(meta.get("forked_from_id") or meta.get("history_base"))
        self.tokens.is_inherited = self._is_copy or is_child
        if meta.get("history_base"):
            self.recorder.gap("The session continues another, whose messages are not in this file.")
        base = meta.get("base_instructions")
        if text := base.get("text") if isinstance(base, dict) else base:
            self._has_instructions = True
            self.recorder.say("system", as_text(text))

    def _event(self, event: Json) -> None:
        match event["type"]:
            case "token_count":
                if info := event.get("info"):
                    last = info.get("last_token_usage")
                    self.tokens.add(info.get("total_token_usage") or last or {}, last)
            case "task_started" | "turn_started":
                self._start_turn(as_text(event.get("turn_id")))
            case "task_complete" | "turn_complete":
                if event.get("error"):
                    self.fail(event["error"])
                elif event.get("last_agent_message") and self.error == UNFINISHED:
                    self._confirm(event["last_agent_message"])
            case "error":
                self.fail(event)
            case "turn_aborted":
                self.fail(f"The last turn was aborted: {event.get('reason')}.")
            case "thread_rolled_back":
                self.recorder.say("system", f"Turns undone by the user: {event.get('num_turns')}.")
            case kind if not _SILENT_EVENTS.fullmatch(kind):
                self.leave_out(f"event_msg/{kind}")

    def _start_turn(self, turn: str) -> None:
        """Find where a fork's own work starts. Copied lines get new times, but keep their ids."""
        ours, its = _TIME_ORDERED.match(self.id or ""), _TIME_ORDERED.match(turn)
        if not (ours and its and self.tokens.is_inherited):
            return
        if its[1] < ours[1]:
            self._is_copy = True
        elif self._is_copy:
            self._is_copy, self.tokens.usage, self.models = False, [], {}
            self.prompt, self.error = None, UNFINISHED

    def _confirm(self, answer: Json) -> None:
        """Accept as final what Codex says ended the turn, if it is the last thing recorded."""
        if (last := self._last_message()) and last.text == answer:
            self.go_on(is_answered=True)

    def _compaction(self, summary: str) -> None:
        """Add a summary of the history. Where the model wrote it, it is no answer to the user."""
        self.recorder.activity.compactions.update(["started", "completed"])
        last = self._last_message()
        if last and last.role == "assistant" and f"\n{summary}".endswith(f"\n{last.text}"):
            last.role, last.text, self.error = "system", summary, self._error_before_reply
        elif summary:
            self.recorder.say("system", summary)

    def _last_message(self) -> Message | None:
        last = self.recorder.items[-1] if self.recorder.items else None
        return last if isinstance(last, Message) else None

    def _item(self, item: Json) -> None:
        kind = item["type"]
        if kind == "message" and item["role"] == "assistant":
            self._reply(item)
        elif kind in ("message", "agent_message"):
            self._request(item)
        elif kind == "reasoning":
            self._reasoning(item)
        elif kind in _CALLS:
            self._call(item)
        elif kind in _RESULTS:
            self._result(item)
        elif kind in ("web_search_call", "image_generation_call"):
            self._work()
            name, asked = (
                kind.removesuffix("_call"),
                item.get("action") or item.get("revised_prompt"),
            )
            call = self.recorder.call(name, asked, item.get("id"))
            call.status = "failed" if item.get("status") == "failed" else "succeeded"
            self.recorder.gap(f"What the provider's own tool '{name}' returned is left out.")
        elif kind not in _BOOKKEEPING:
            self.leave_out(kind)

    def _work(self, is_answered: bool = False) -> None:
        self.go_on(is_answered)
        if self._model:
            self.models[as_text(self._model)] = None

    def _reply(self, item: Json) -> None:
        record_messages(self.recorder, [{"role": "assistant", "content": item["content"]}])
        self._error_before_reply = self.error
        self._work(is_answered=item.get("phase") != "commentary")

    def _request(self, item: Json) -> None:
        """Add the user's words. What the harness sends in the user's name is a system message."""
        content, role = item["content"], item.get("role", "user")
        parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
        marks = item.get("internal_chat_message_metadata_passthrough") or {}
        kinds = dict(enumerate(marks.get("content_item_kinds") or ()))
        own = []
        for index, part in enumerate(parts):
            kind = kinds.get(index, "unknown")
            is_marked = kind != "unknown" and not kind.startswith("user.") and "role" in item
            if role != "user" or is_marked or _NOT_THE_USER.match(part.get("text") or ""):
                record_messages(self.recorder, [{"role": "system", "content": [part]}])
            else:
                own.append(part)
        if own:
            record_messages(self.recorder, [{"role": "user", "content": own}])
            self.go_on()
            if self.prompt is None and (last := self._last_message()) and last.role == "user":
                self.prompt = last.text

    def _reasoning(self, item: Json) -> None:
        parts = item.get("content") or item.get("summary") or ()
        if text := "\n".join(part["text"] for part in parts):
            self.recorder.say("reasoning", text)
        if item.get("encrypted_content") and not item.get("content"):
            self.recorder.gap("The model's reasoning is encrypted, but for any summary.")

    def _call(self, item: Json) -> None:
        self._work()
        name = as_text(item.get("name") or item["type"].removesuffix("_call"))
        call_id = item.get("call_id") or item.get("id")
        if "arguments" in item:
            record_call(self.recorder, name, item["arguments"], call_id)
        else:
            self.recorder.call(name, item.get("input", item.get("action")), call_id)
        if name == "spawn_agent":
            self.note_subagent()

    def _result(self, item: Json) -> None:
        output, code, has_failed = item.get("output", item.get("tools")), None, False
        if isinstance(output, dict) and "content" in output:
            output, has_failed = output["content"], output.get("success") is False
        if isinstance(output, str) and output.startswith('{"output":'):
            with suppress(LookupError, TypeError, ValueError):
                wrapped = json.loads(output)
                output, code = wrapped["output"], wrapped["metadata"]["exit_code"]
        text = result_text(self.recorder, output)
        if code is None and (found := _EXIT_CODE.match(text)):
            code = found[1]
        has_failed |= text.startswith("apply_patch verification failed")
        call = self.recorder.answer(item.get("call_id"), text, text if has_failed else None)
        note_exit_code(call, code)
