"""The lines of a Claude Code session as one recording."""

import re
from dataclasses import dataclass, field

from openeval import Json, Message, Recorder, Recording, Usage, as_text
from openeval.plugins.importers.claude_code.kinds import STOP_REASONS, is_bookkeeping, kind_of
from openeval.plugins.importers.records import UNFINISHED
from openeval.unstable import EvalRunState, content_text, microseconds, result_text, split_reasoning

_INTERRUPTED = "[Request interrupted by user"
_NOT_THE_USER = re.compile(
    r"\s*(<(bash-|command-|local-command-|ide_|system-reminder>|task-notification>)"
    rf"|{re.escape(_INTERRUPTED)})"
)
_COMMAND = re.compile(r"<command-(?:name|args)>([^<]*)")
_COUNTS = (
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
)
_SUBAGENT_TOOLS = ("Task", "Agent")
_MOST_CHARACTERS_A_TOKEN = 20


@dataclass
class _Reply:
    """One model response, which spans a line for each of its blocks."""

    message: Message | None = None
    usage: Usage = field(default_factory=Usage)
    characters: int = 0


class Transcript:
    """A session, read a line at a time."""

    def __init__(self) -> None:
        self.recorder = Recorder()
        self.session: str | None = None
        self.agent: str | None = None
        """Set if the whole file is a subagent's."""
        self.models: dict[str, None] = {}
        self.times: list[int] = []
        self.state: EvalRunState = "completed"
        self.replied = False
        self.error: str | None = None
        self._replies: dict[str, _Reply] = {}
        self._seen: set[str] = set()
        self._started = False
        self._prompt: str | None = None
        self._command = ""
        self._awaits_reply = False

    def read(self, line: Json) -> None:
        """Add one line to the recording."""
        kind = kind_of(line)
        if kind == "system/compact_boundary":
            self.recorder.activity.compactions.update(["started", "completed"])
        elif is_bookkeeping(kind) or line.get("uuid") in self._seen:
            return
        elif kind == "user":
            self._request(line, _blocks(line["message"]["content"]), self._locate(line))
        elif kind == "assistant":
            self._assistant(line, _blocks(line["message"]["content"]), self._locate(line))
        elif kind == "attachment/queued_command":
            self._queued(line["attachment"], self._locate(line))
        elif kind == "system/api_error":
            # The request is tried again, and a reply that follows undoes this.
            if self._awaits_reply and bool(line.get("isSidechain")) == (self.agent is not None):
                self._end("failed", as_text(line.get("error") or "The request failed."))
        else:
            self.recorder.gap(f"Lines of the type '{kind[:80]}' are left out.")

    def finish(self) -> Recording:
        """Return the recording of the lines read."""
        recorder, activity = self.recorder, self.recorder.activity
        for reply in self._replies.values():
            activity.usage.append(reply.usage)
            activity.requests.update(["started", "succeeded"])
            if reply.characters > _MOST_CHARACTERS_A_TOKEN * (reply.usage.output or 0) > 0:
                activity.complete = False
                recorder.gap("Some output token counts are placeholders, so the total is too low.")
        if self.times:
            activity.elapsed.append((min(self.times) // 1000, max(self.times) // 1000))
        recorder.gap("Claude Code does not record its system prompt.")
        if self.state not in ("completed", "truncated"):
            recorder.gap("The session ended before its final answer. Its last text is not one.")
        recorder.origin["models"] = list(self.models)
        recording = recorder.finish(prompt=self._prompt)
        recording.metrics["sessions"] += len(recording.sessions())
        return recording

    def _locate(self, line: Json) -> str | None:
        """Note where and when a line belongs. Returns the subagent that it is from, if any."""
        agent = str(line.get("agentId") or "sidechain") if line.get("isSidechain") else None
        if not self._started:
            self._started, self.agent = True, agent
        if line.get("uuid"):
            self._seen.add(line["uuid"])
        if time := microseconds(line.get("timestamp")):
            self.times.append(time)
        # A resumed session opens with the lines, and the id, of the one that it continues.
        self.session = as_text(line.get("sessionId") or "") or self.session
        self.recorder.origin["version"] = line.get("version")
        return None if agent == self.agent else agent

    def _end(self, state: EvalRunState, error: str | None = None) -> None:
        """Say how the session ends, unless more follows."""
        self.state, self.error, self.replied = state, error, True

    def _leave_open(self, side: str | None) -> None:
        """Note that the session is unfinished, unless a reply follows."""
        if side is None and not self.error:
            self.state, self.error = "failed", UNFINISHED

    def _assistant(self, line: Json, blocks: list[Json], side: str | None) -> None:
        message, is_error = line["message"], line.get("isApiErrorMessage") or line.get("error")
        if message.get("model") != "<synthetic>" and not is_error:
            self._reply(message, blocks, side)
            return
        notice = self.recorder.say("system", content_text(self.recorder, blocks), side).text
        if is_error or notice.startswith("API Error"):
            self.recorder.activity.requests.update(["started", "failed"])
            if side is None and line.get("error") == "max_output_tokens":
                self._end("truncated")
            elif side is None:
                self._end(
                    "blocked" if message.get("stop_reason") == "refusal" else "failed", notice
                )

    def _queued(self, command: Json, side: str | None) -> None:
        """Add what arrived while the agent worked: the user's words, or a notice."""
        sender = (command.get("origin") or {}).get("kind", "human")
        is_notice = sender != "human" or command.get("commandMode") == "task-notification"
        marks = {"isMeta": is_notice or command.get("isMeta")}
        self._request(marks, _blocks(command["prompt"]), side)

    def _request(self, line: Json, blocks: list[Json], side: str | None) -> None:
        recorder, own = self.recorder, []
        self._awaits_reply |= side is None
        for block in blocks:
            if block.get("type") == "tool_result":
                text = result_text(recorder, block.get("content"))
                recorder.answer(
                    block.get("tool_use_id"), text, text if block.get("is_error") else None
                )
                self._leave_open(side)
                continue
            text = content_text(recorder, [block])
            if text.lstrip().startswith(_INTERRUPTED):
                self._leave_open(side)
            if line.get("isMeta") or line.get("isCompactSummary") or _NOT_THE_USER.match(text):
                recorder.say("system", text, side)
                self._command = " ".join(_COMMAND.findall(text)).strip() or self._command
            else:
                own.append(text)
        if own:
            self._leave_open(side)
            said = recorder.say("user", "\n".join(own), side)
            if self._prompt is None and side is None:
                self._prompt = said.text

    def _reply(self, message: Json, blocks: list[Json], side: str | None) -> None:
        recorder = self.recorder
        reply = self._replies.setdefault(message.get("id") or str(len(self._replies)), _Reply())
        if usage := message.get("usage"):
            sent, output, read, write = (usage.get(key) for key in _COUNTS)
            counts = (sent, output, 0, read or 0, write or 0)
            reply.usage = Usage(*(each if type(each) is int else None for each in counts))
        if side is None:
            reason, self._awaits_reply = message.get("stop_reason"), False
            state = STOP_REASONS.get(reason, "failed")
            is_judged = state in ("completed", "truncated")
            self._end(state, None if is_judged else f"The reply ended with '{reason}'.")
            if message.get("model"):
                self.models[as_text(message["model"])] = None
            if self._prompt is None and self._command:
                self._prompt = self._command
        for block in blocks:
            kind = block.get("type")
            if kind in ("thinking", "redacted_thinking"):
                if block.get("thinking"):
                    recorder.say("reasoning", as_text(block["thinking"]), side)
                continue
            text = ""
            if kind == "text":
                thought, text = split_reasoning(content_text(recorder, [block]))
                if thought:
                    recorder.say("reasoning", thought, side)
            said = reply.message = reply.message or recorder.say("assistant", "", side)
            if kind in ("tool_use", "server_tool_use", "mcp_tool_use"):
                self._call(block, side)
                # The server answers its own calls within the reply.
                if self.state == "completed" and (kind == "tool_use" or block is blocks[-1]):
                    self._leave_open(side)
                reply.characters += len(as_text(block.get("input")))
            elif "tool_use_id" in block:
                recorder.answer(block["tool_use_id"], block.get("content"))
            elif kind == "text":
                said.text += f"\n{text}" if said.text else text
                reply.characters += len(text)
            else:
                recorder.gap(f"Blocks of the type '{str(kind)[:80]}' are left out.")

    def _call(self, block: Json, side: str | None) -> None:
        self.recorder.call(as_text(block["name"]), block.get("input"), block.get("id"), side)
        if block["name"] in _SUBAGENT_TOOLS:
            self.recorder.activity.complete = False
            self.recorder.gap("A subagent's messages and tokens may be in a file of its own.")


def _blocks(content: Json) -> list[Json]:
    return content if isinstance(content, list) else [{"type": "text", "text": content or ""}]
