"""JSON with a conversation in each row, or one in the whole file."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from openeval import Importer, ImportOptions, InputError, parse_json
from openeval.plugins.importers.json_lines import first_lines
from openeval.plugins.importers.records import unpacked_name
from openeval.plugins.importers.rows.ending import error_of
from openeval.plugins.importers.rows.fields import MISSING, field
from openeval.plugins.importers.rows.files import open_rows
from openeval.plugins.importers.rows.line import is_chat_jsonl
from openeval.plugins.importers.rows.runs import read_lines, read_runs
from openeval.unstable import HEAD_BYTES, Bookmark, Imported

_MESSAGES = re.compile(rb'"messages"\s*:', re.IGNORECASE)
_OPENING_MESSAGE = re.compile(rb'\A[^[]*"messages"\s*:\s*\[\s*\{\s*"(role|content)"')


class ChatImporter(Importer):
    """Reads a conversation from each line of JSONL, each item of a JSON array, or a whole file.

    - Messages may have the shapes of OpenAI's Chat Completions and Responses, Anthropic, Gemini,
      Bedrock, LangChain or ShareGPT. A `system` prompt and a reply beside them join the
      conversation.
    - For a line with `messages`, the eval is `task_id`, or else `<file>/<n>`. The model is `model`,
      or else `unknown/<file>`. The repetition is `trial` + 1, or else the line's turn. The criteria
      are `reward`, or each of its keys.
    - Any other conversation is named and scored like a row of a `table`, under `chat/`.
    - `ctx.data` has the other keys, less rewards, scores and verdicts such as `passed`. Tokens are
      the row's, or else the sum over its replies.
    - A line with an `error` and no final answer has `failed`, whatever its reward, and needs no
      `messages`. One that met its token limit is `truncated`, and one that a filter stopped is
      `blocked`.
    - Lines that extend one another are likely snapshots, and share a slot within one eval.
    - JSONL whose lines have the task field, but neither `messages` nor an `error`, is a fault.
    - When JSONL of 100 lines or more has gained lines of further evals or models, only those are
      read.
    """

    name = "openai-chat"
    suffixes = (".json", ".jsonl", ".ndjson", ".gz")

    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        if not head:
            return []
        if is_chat_jsonl(path):
            return [path]
        if (file := open_rows(path)).layout:
            return [path] if file.is_chat and file.is_list and file.has("messages") else []
        is_jsonl = _is_jsonl(path)
        for line in first_lines(path, head) if is_jsonl or _MESSAGES.search(head) else ():
            if field(line, "messages") in ([], None) and error_of(line):
                return [path]
        # Its only line may be damaged, which is for reading to report.
        return [path] if is_jsonl and _OPENING_MESSAGE.search(head) else []

    def claims_leftover(self, path: Path, head: bytes, options: ImportOptions) -> bool:
        """Claim a file of runs without messages.

        Skipping a shard whose runs all failed would raise the score.
        """
        if (file := open_rows(path, options)).layout:
            return file.is_chat
        is_jsonl = _is_jsonl(path)
        for line in first_lines(path, head):
            has_task = field(line, options.task_field or "task_id") is not MISSING
            has_model = field(line, options.model_field or "model") is not MISSING
            if (is_jsonl and has_task) or (
                error_of(line) and (has_task or (is_jsonl and has_model))
            ):
                return True
        return False

    def is_damaged(self, path: Path, head: bytes) -> bool:
        """Tell whether JSONL's first line is not JSON. JSONL of some other kind is no fault."""
        first = head.strip().partition(b"\n")[0]
        is_whole = len(head) < HEAD_BYTES
        if _is_jsonl(path) and first and (b"\n" in head.lstrip() or is_whole):
            try:
                parse_json(first, path)
            except InputError:
                return True
        return False

    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        return read_runs(path, options)

    def read_on(self, path: Path, options: ImportOptions, bookmark: Bookmark) -> Iterator[Imported]:
        return read_lines(path, options, bookmark)


def _is_jsonl(path: Path) -> bool:
    return unpacked_name(path).suffix.lower() in (".jsonl", ".ndjson")
