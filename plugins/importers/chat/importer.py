"""JSONL, or a JSON array, with chat-completions `messages` in each record."""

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
    Json,
    Recording,
    SourceFacts,
    ToolCall,
    parse_json,
)
from openeval.plugins.importers.chat.ending import error_of
from openeval.plugins.importers.chat.fields import MISSING, field
from openeval.plugins.importers.chat.line import LineReader
from openeval.plugins.importers.json_lines import first_lines, json_lines
from openeval.plugins.importers.records import attempt, unpacked_name
from openeval.unstable import HEAD_BYTES, Imported

_MESSAGES = re.compile(rb'"messages"\s*:', re.IGNORECASE)
_OPENING_MESSAGE = re.compile(rb'\A[^[]*"messages"\s*:\s*\[\s*\{\s*"(role|content)"')
_WHAT = "a conversation"


class ChatImporter(Importer):
    """Reads a conversation from each record."""

    name = "openai-chat"
    suffixes = (".json", ".jsonl", ".ndjson", ".gz")

    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        is_jsonl = _is_jsonl(path)
        if not is_jsonl and not _MESSAGES.search(head):
            return []
        for line in first_lines(path, head):
            messages = field(line, "messages")
            if isinstance(messages, list) and any(
                isinstance(each, dict) and "role" in each for each in messages
            ):
                return [path]
            if messages in ([], None) and error_of(line):
                return [path]
        # Its only line may be damaged, which is for reading to report.
        return [path] if is_jsonl and _OPENING_MESSAGE.search(head) else []

    def claims_leftover(self, path: Path, head: bytes, options: ImportOptions) -> bool:
        """Skipping a shard whose runs all failed would raise the score."""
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
        """JSONL of some other kind is no fault, but one whose first line is not JSON is."""
        first = head.strip().partition(b"\n")[0]
        is_whole = len(head) < HEAD_BYTES
        if _is_jsonl(path) and first and (b"\n" in head.lstrip() or is_whole):
            try:
                parse_json(first, path)
            except InputError:
                return True
        return False

    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        reader, episodes = LineReader(unpacked_name(path).stem, options), _Episodes()
        unseen, models = set(options.score_fields), set[str]()
        unplaced: list[ImportedRun] = []
        has_runs = False
        for count, line in enumerate(json_lines(path), 1):
            if isinstance(line, InputError):
                has_runs = True  # A damaged line may have been one.
                yield line
                continue
            has_runs = has_runs or _is_run(line.value)
            run = attempt(_WHAT, path, line.number, reader.read, line, count)
            if isinstance(run, InputError):
                yield run
                run = attempt(_WHAT, path, line.number, reader.slot, line, count)
                if isinstance(run, InputError) or not reader.is_attempt(line.value):
                    continue
            models.add(run.model)
            unseen -= run.scores.keys()
            if run.recording:
                yield replace(run, repetition=episodes.repetition(run, line.number))
            elif run.model and run.repetition:
                yield run
            else:
                unplaced.append(run)
        if not has_runs:
            raise InputError(
                "No line has 'messages'. If this is no log, keep it out of what is imported.", path
            )
        # These go last, so that they renumber no recording, and the file's model is known.
        models = models - {""} or {reader.unknown_model() for _ in unplaced[:1]}
        for run in unplaced:
            if run.model or len(models) == 1:
                run = replace(run, model=run.model or min(models))
                yield replace(run, repetition=run.repetition or episodes.next_repetition(run))
            else:
                yield InputError("This failed line names no model.", *run.place or (path,))
        if unseen and episodes.has_recordings:
            raise InputError(f"No line has the score field '{min(unseen)}'.", path)
        yield SourceFacts(notes=[*sorted(reader.notes), *episodes.notes()])


def _is_jsonl(path: Path) -> bool:
    return unpacked_name(path).suffix.lower() in (".jsonl", ".ndjson")


def _is_run(row: Json) -> bool:
    return field(row, "messages") is not MISSING or bool(error_of(row))


class _Episodes:
    """Some files hold a growing snapshot for each step. Those of one episode share a slot."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, tuple[str, str], int]] = {}
        """A conversation's hash → its line, its eval and model, and its repetition."""
        self._counts = Counter[tuple[str, str]]()
        self._extending: dict[int, int] = {}
        self._highest = Counter[tuple[str, str]]()
        self.has_recordings = False

    def next_repetition(self, run: ImportedRun) -> int:
        """Return a repetition above all those of a run's eval and model."""
        self._highest[run.eval, run.model] += 1
        return self._highest[run.eval, run.model]

    def repetition(self, run: ImportedRun, line: int) -> int:
        """Return the repetition of a recorded run: its own, its episode's, or the next."""
        assert run.recording is not None
        self.has_recordings = True
        *starts, whole = _prefixes(run.recording)
        names, repetition = (run.eval, run.model), run.repetition
        for earlier, its_names, its_repetition in filter(None, map(self._seen.get, starts[::-1])):
            self._extending.setdefault(line, earlier)
            if repetition is None and its_names == names:
                repetition = its_repetition
        if repetition is None:
            self._counts[names] += 1
            repetition = self._counts[names]
        self._highest[names] = max(self._highest[names], repetition)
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
