"""JSONL with chat-completions `messages` on each line."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from openeval import (
    ImportedRun,
    Importer,
    ImportOptions,
    InputError,
    Recording,
    SourceFacts,
    ToolCall,
    parse_json,
)
from openeval.plugins.importers.chat.line import LineReader, field
from openeval.plugins.importers.json_lines import first_lines, json_lines
from openeval.plugins.importers.records import attempt
from openeval.unstable import Imported

_MESSAGES = re.compile(rb'"messages"\s*:', re.IGNORECASE)
_OPENING_MESSAGE = re.compile(rb'\A[^[]*"messages"\s*:\s*\[\s*\{\s*"(role|content)"')


class ChatImporter(Importer):
    name = "openai-chat"
    suffixes = (".json", ".jsonl")

    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        is_jsonl = path.suffix.lower() == ".jsonl"
        if not is_jsonl and not _MESSAGES.search(head):
            return []
        for line in first_lines(path, head):
            messages = field(line, "messages")
            if isinstance(messages, list) and any(
                isinstance(each, dict) and "role" in each for each in messages
            ):
                return [path]
        # Its only line may be damaged, which is for reading to report.
        return [path] if is_jsonl and _OPENING_MESSAGE.search(head) else []

    def is_damaged(self, path: Path, head: bytes) -> bool:
        """JSONL of some other kind is no fault, but one whose first line is not JSON is."""
        first = head.strip().partition(b"\n")[0]
        is_whole = len(head) == path.stat().st_size
        if path.suffix.lower() == ".jsonl" and first and (b"\n" in head.lstrip() or is_whole):
            try:
                parse_json(first, path)
            except InputError:
                return True
        return False

    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        reader, episodes = LineReader(path.stem, options), _Episodes()
        unseen = set(options.score_fields)
        for count, line in enumerate(json_lines(path), 1):
            if isinstance(line, InputError):
                yield line
                continue
            run = attempt("a conversation", path, line.number, reader.read, line, count)
            if isinstance(run, ImportedRun):
                run = replace(run, repetition=episodes.repetition(run, line.number))
                unseen -= run.scores.keys()
            yield run
        if unseen:
            raise InputError(f"No line has the score field '{min(unseen)}'.", path)
        yield SourceFacts(notes=[*sorted(reader.notes), *episodes.notes()])


class _Episodes:
    """Some files hold a growing snapshot for each step. Those of one episode share a slot."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, tuple[str, str], int]] = {}
        """A conversation's hash → its line, its eval and model, and its repetition."""
        self._counts = Counter[tuple[str, str]]()
        self._extending: dict[int, int] = {}

    def repetition(self, run: ImportedRun, line: int) -> int:
        assert run.recording is not None
        *starts, whole = _prefixes(run.recording)
        names, repetition = (run.eval, run.model), run.repetition
        for earlier, its_names, its_repetition in filter(None, map(self._seen.get, starts[::-1])):
            self._extending.setdefault(line, earlier)
            if repetition is None and its_names == names:
                repetition = its_repetition
        if repetition is None:
            self._counts[names] += 1
            repetition = self._counts[names]
        # Every attempt extends its prompt. One that ended there, scored or failed, is no snapshot.
        if run.recording.shows_work or not (run.scores or run.error):
            self._seen[whole] = line, names, repetition
        return repetition

    def notes(self) -> Iterator[str]:
        if self._extending:
            later, first = next(iter(self._extending.items()))
            yield (
                f"Lines that extend an earlier one: {len(self._extending):,} (line {later} extends "
                f"line {first}). They may be snapshots of fewer episodes. Where --task-field puts "
                "two such lines in one eval, they share a slot and the longer is selected."
            )


def _prefixes(recording: Recording) -> list[int]:
    """A hash of the conversation after each of its items."""
    hashes = [0]
    for item in recording.items:
        said = (
            (item.name, item.raw_input or repr(item.input))
            if isinstance(item, ToolCall)
            else getattr(item, "text", "")
        )
        hashes.append(hash((hashes[-1], said)))
    return hashes
