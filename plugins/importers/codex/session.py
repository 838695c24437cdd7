"""What is known of a Codex session, from either kind of file."""

from abc import ABC, abstractmethod

from openeval import Json, Recorder, Recording, ToolCall, as_text
from openeval.plugins.importers.codex.usage import Tokens
from openeval.plugins.importers.records import UNFINISHED


class SecondSession(Exception):
    """A line starts another session."""


class Session(ABC):
    """A session, read a line at a time."""

    def __init__(self) -> None:
        self.recorder, self.tokens = Recorder(), Tokens()
        self.id: str | None = None
        self.models: dict[str, None] = {}
        self.times: list[int] = []
        self.prompt: str | None = None
        self.has_begun = False
        """Whether anything was asked or said."""
        self.error: str | None = None
        """Why it has no final answer so far. Codex often omits the cause, so it is never judged."""

    @abstractmethod
    def read(self, line: Json) -> None:
        """Add one line to the recording."""

    def finish(self) -> Recording:
        """Return the recording of the lines read."""
        recorder, activity = self.recorder, self.recorder.activity
        activity.usage = self.tokens.usage
        if self.times:
            activity.elapsed.append((min(self.times) // 1000, max(self.times) // 1000))
        if self.error:
            recorder.gap("The session ended before its final answer. Its last text is not one.")
        recorder.origin["models"] = list(self.models)
        return recorder.finish(prompt=self.prompt)

    def go_on(self, is_answered: bool = False) -> None:
        """Note a step of the conversation, which is the final answer or leaves one to come."""
        self.has_begun, self.error = True, None if is_answered else UNFINISHED

    def fail(self, error: Json) -> None:
        """Note an error, which ends the session unless more follows."""
        message = error.get("message") if isinstance(error, dict) else error
        self.has_begun, self.error = True, as_text(message or "The request failed.")

    def leave_out(self, kind: Json) -> None:
        """Leave a gap for a kind of line that is not known."""
        self.recorder.gap(f"Lines of the type '{as_text(kind)[:80]}' are left out.")

    def note_subagent(self) -> None:
        """Note that some of the work was done in another session."""
        self.recorder.activity.complete = False
        self.recorder.gap("A subagent's messages and tokens are in a file of its own.")


def note_exit_code(call: ToolCall | None, code: Json) -> None:
    """Put a command's exit code in its call's error. The tool itself has still done its job."""
    if call and code not in (None, 0, "0") and call.error is None:
        call.error = f"Exit code {code}"
