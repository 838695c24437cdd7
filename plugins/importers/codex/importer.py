"""Codex's session files, and the output of `codex exec --json`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from openeval import ImportedRun, Importer, ImportOptions, InputError
from openeval.plugins.importers.codex.rollout import Rollout
from openeval.plugins.importers.codex.session import SecondSession, Session
from openeval.plugins.importers.codex.stream import Stream
from openeval.plugins.importers.fixed_fields import has_fixed_fields
from openeval.plugins.importers.json_lines import first_lines, json_lines
from openeval.plugins.importers.records import attempt, expecting, unpacked_name
from openeval.unstable import Imported, read_utf8

_SIGN = re.compile(rb'"(session_meta|response_item|record_type|thread\.started|input_text)"')
_WHAT = "a line of a Codex session"


class CodexImporter(Importer):
    """Reads a session file of Codex, or the output of `codex exec --json`, as one recording.

    - The eval is `codex/<session id>`. The model is the first reply's, or else `unknown/codex`.
    - What the harness sends in the user's name is a `system` message.
    - A session that ends without a final answer has `failed`, also when the user aborted it.
    - A fork's file counts only its own tokens. The output of `exec` has no prompt or model, and its
      tokens include earlier runs of the thread, so prefer the session file.
    """

    name = "codex"
    suffixes = (".jsonl",)

    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        return [path] if _SIGN.search(head) and _reader(path, head) else []

    @has_fixed_fields
    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        raw = read_utf8(path)
        session = (_reader(path, raw) or Rollout)()
        for line in json_lines(path):
            if isinstance(line, InputError):
                problem: InputError | None = line
            else:
                try:
                    problem = attempt(_WHAT, path, line.number, session.read, line.value)
                except SecondSession:
                    fix = "Another session starts here. Give each a file of its own."
                    raise InputError(fix, path, line.number) from None
            if problem:
                session.recorder.gap("A line of the session could not be read.")
                yield problem
        if not session.has_begun:
            return
        group, name = options.task or self.name, session.id or unpacked_name(path).stem
        with expecting("a Codex session", path):
            recording = session.finish()
        yield ImportedRun(
            f"{group}/{name}",
            options.model or next(iter(session.models), "unknown/codex"),
            recording,
            1,
            group,
            "failed" if session.error else "completed",
            session.error,
            native=raw,
            started_at=min(session.times, default=None),
            session=name,
        )


def _reader(path: Path, head: bytes) -> type[Session] | None:
    """Return what reads a file, if it is Codex's."""
    has_header = False
    for line in first_lines(path, head):
        kind = line.get("type")
        if kind == "thread.started" and "thread_id" in line:
            return Stream
        if kind in ("session_meta", "response_item") and isinstance(line.get("payload"), dict):
            return Rollout
        if has_header and (line.get("record_type") == "state" or kind == "message"):
            return Rollout
        has_header = kind is None and {"id", "timestamp"} <= line.keys()
    return None
