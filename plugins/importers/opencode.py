"""The files that `opencode export` (1.x) and `opencode session export` (2.x) write."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from openeval import ImportedRun, Importer, ImportOptions, Message, Recorder
from openeval.plugins._shared.opencode_session import record_session
from openeval.plugins.importers.fixed_fields import has_fixed_fields
from openeval.plugins.importers.json_head import head_keys
from openeval.plugins.importers.records import UNFINISHED, expecting, read_object, unpacked_name
from openeval.unstable import Imported

_SIGNS = (
    {"info.id", "info.projectID"},
    {"info", "messages.info"},
    {"info.id", "info.time", "messages.type"},
)


class OpenCodeImporter(Importer):
    """Reads a session that OpenCode 1.x or 2.x has exported as one recording.

    - The eval is `opencode/<session id>`, and the model is the first reply's.
    - A command that exits non-zero is a call that `succeeded`, with the exit code in its `error`.
    - A session that ends in a provider's error or without a final answer has `failed`, also when
      the user aborted it.
    """

    name = "opencode"
    suffixes = (".json",)

    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        return [path] if any(sign <= head_keys(head) for sign in _SIGNS) else []

    @has_fixed_fields
    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        (export, raw), recorder = read_object(path), Recorder()
        with expecting("an OpenCode export", path):
            info, outcome = export["info"], record_session(recorder, export)
            if not recorder.activity.requests and outcome.state != "failed":
                return
            said = [m.role for m in recorder.items if isinstance(m, Message) and m.role != "system"]
            if outcome.state == "stopped" or (said[-1:] == ["user"] and not outcome.error):
                outcome.state, outcome.error = "failed", outcome.error or UNFINISHED
            recorder.gap("OpenCode does not export its system prompt.")
            if outcome.children:
                recorder.gap("A subagent's messages and tokens are not in this export.")
                recorder.activity.complete = False
            recorder.origin |= {"version": info.get("version"), "models": outcome.models}
            group, session = (
                options.task or self.name,
                str(info.get("id") or unpacked_name(path).stem),
            )
            created = (info.get("time") or {}).get("created")
            yield ImportedRun(
                f"{group}/{session}",
                options.model or next(iter(outcome.models), "unknown/opencode"),
                recorder.finish(),
                1,
                group,
                outcome.state,
                outcome.error,
                native=raw,
                started_at=round(float(created) * 1000) if created else None,
                session=session,
            )
