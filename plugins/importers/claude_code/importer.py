"""Claude Code's session files, one JSON object a line."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from openeval import ImportedRun, Importer, ImportOptions, InputError
from openeval.plugins.importers.claude_code.session import Transcript
from openeval.plugins.importers.fixed_fields import has_fixed_fields
from openeval.plugins.importers.json_lines import first_lines, json_lines
from openeval.plugins.importers.records import attempt, expecting, unpacked_name
from openeval.unstable import Imported, read_utf8

_TYPED = re.compile(rb'"(?:sessionId|parentUuid|leafUuid|messageId)"\s*:')
_BOOKKEEPING = {
    "summary": "leafUuid",
    "file-history-snapshot": "messageId",
    "queue-operation": "sessionId",
}
_WHAT = "a line of a Claude Code session"


class ClaudeCodeImporter(Importer):
    """Reads a session file of Claude Code as one recording.

    - The eval is `claude-code/<session id>`, and the model is the first reply's. A subagent's file
      is an eval of its own, `claude-code/<session id>/agent-<id>`.
    - Notices, shell input and compaction summaries are `system` messages. A message that was queued
      during a turn is the user's.
    - A session that ends without a final answer has `failed`, also when the user interrupted it.
    """

    name = "claude-code"
    suffixes = (".jsonl",)

    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        for line in first_lines(path, head) if _TYPED.search(head) else ():
            kind = line.get("type")
            if isinstance(kind, str) and (
                _BOOKKEEPING.get(kind) in line
                or ({"sessionId", "uuid"} <= line.keys() and kind in ("user", "assistant"))
            ):
                return [path]
        return []

    @has_fixed_fields
    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        raw, transcript = read_utf8(path), Transcript()
        for line in json_lines(path):
            problem = (
                line
                if isinstance(line, InputError)
                else attempt(_WHAT, path, line.number, transcript.read, line.value)
            )
            if problem:
                transcript.recorder.gap("A line of the session could not be read.")
                yield problem
        if not transcript.replied:
            return
        group = options.task or self.name
        session = transcript.session or unpacked_name(path).stem
        if transcript.agent is not None:
            session += f"/agent-{transcript.agent}"
        with expecting("a Claude Code session", path):
            recording = transcript.finish()
        yield ImportedRun(
            f"{group}/{session}",
            options.model or next(iter(transcript.models), "unknown/claude-code"),
            recording,
            1,
            group,
            transcript.state,
            transcript.error,
            native=raw,
            started_at=min(transcript.times, default=None),
            session=session,
        )
