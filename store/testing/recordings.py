"""Recordings that no model made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from openeval.core.codec import Address, Json, encode_text
from openeval.core.events.blob_buffer import BlobBuffer
from openeval.core.recording.chat_messages import record_messages
from openeval.core.recording.model import Recording, ToolCall
from openeval.core.recording.recorder import Recorder
from openeval.core.recording.workspace import FileEntry, encode_snapshot

AWKWARD_TEXT = '=1+1 <b>&"é漢🙂"</b>, | # {{key}}\r\n\t\x00\x1b[31m\u2028\ud83d'
"""What real models emit, and what breaks code that assumes clean text."""


@dataclass(frozen=True)
class Sample:
    """A recording, with the files that it names."""

    recording: Recording
    blobs: dict[Address, bytes] = field(default_factory=dict)


def tool(name: str, input: Json = None, content: Json = "", *, error: Json = None) -> ToolCall:
    """Make a call for `recording`. With `error` it failed; with `content=None` it never ended."""
    return ToolCall("", name, input=input, content=content, error=error)


def recording(
    response: str = "",
    *,
    prompt: str = "Do the task.",
    tools: Sequence[ToolCall] = (),
    messages: Sequence[Mapping[str, Json]] = (),
    data: Mapping[str, Json] | None = None,
    files: Mapping[str, str | bytes] | None = None,
    gaps: Sequence[str] = (),
) -> Sample:
    """Build a recording of the prompt (or chat `messages`), then `tools`, then the response.

    `files` are the final workspace. The initial one is empty.
    """
    recorder, buffer = Recorder(), BlobBuffer()
    record_messages(recorder, list(map(dict, messages)) or [{"role": "user", "content": prompt}])
    for number, call in enumerate(tools):
        recorder.call(call.name, call.input, f"call_{number}")
        if call.content is not None or call.error is not None:
            recorder.answer(f"call_{number}", call.content, call.error)
    if response or not messages:
        recorder.say("assistant", response)
    for gap in gaps:
        recorder.gap(gap)
    if files is not None:
        stored = {k: encode_text(v) if isinstance(v, str) else v for k, v in files.items()}
        entries = [FileEntry(path, len(each), buffer.put(each)) for path, each in stored.items()]
        recorder.workspace["initial"] = buffer.put(encode_snapshot([]))
        recorder.workspace["final"] = buffer.put(encode_snapshot(entries))
    return Sample(recorder.finish(data=data), buffer.blobs)


def awkward_recordings(
    data: Mapping[str, Json] | None = None, files: Mapping[str, str | bytes] | None = None
) -> dict[str, Sample]:
    """Build recordings that every judge meets in time, each under a few words on it."""
    search = tool("search", {"query": "sum"}, "2 + 2 = 4")
    cases: dict[str, Json] = {
        "a plain answer": {"response": "The answer is 4."},
        "a blank answer after a tool call": {"tools": [search]},
        "control characters and a lone surrogate": {"response": AWKWARD_TEXT},
        "a long answer": {"response": "All work and no play. " * 2000},
        "a failed and an unfinished tool call": {
            "response": "I could not finish.",
            "tools": [tool("shell", "ls", None, error="Not found."), tool("shell", None, None)],
        },
        "a capture gap": {"response": "Done.", "gaps": ["Tool calls were not captured."]},
    }
    return {name: recording(**case, data=data, files=files) for name, case in cases.items()}
