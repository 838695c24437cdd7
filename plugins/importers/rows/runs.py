"""Reads a file of rows into runs, so that a bad row spoils no other."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from openeval import ImportedRun, ImportOptions, InputError, SourceFacts
from openeval.plugins.importers.json_lines import START, Line, json_lines
from openeval.plugins.importers.records import attempt, unpacked_name
from openeval.plugins.importers.rows.episodes import Episodes
from openeval.plugins.importers.rows.fields import Fields
from openeval.plugins.importers.rows.files import has_twin, open_rows
from openeval.plugins.importers.rows.line import (
    SAMPLE_LINES,
    LineReader,
    has_replies_apart,
    is_chat_jsonl,
    is_run,
)
from openeval.plugins.importers.rows.readers import Rows
from openeval.plugins.importers.rows.row import RowReader
from openeval.unstable import Bookmark, Imported


def read_runs(path: Path, options: ImportOptions) -> Iterator[Imported]:
    """Yield the runs of a file in any layout, or raise `InputError` with what to try."""
    is_renamed = options.messages_field or options.prompt_field or options.response_field
    if is_chat_jsonl(path) and not is_renamed and not has_replies_apart(path):
        yield from read_lines(path, options, START)
        return
    file = open_rows(path, options)
    if file.layout and file.is_readable:
        reader = RowReader(file, file.layout, options)
        runs = _runs(path, file.rows(), reader, options)
        yield from _with_planned(_numbered(runs, path, options, file.is_copied), reader)
        return
    if file.is_table or is_renamed or not _has_runs(path):
        for _ in file.rows():  # Damage is the likelier cause.
            pass
        problem = f"No row has 'messages', or a prompt and a response. {file.advice()}".rstrip()
        raise InputError(f"{problem} If this is no log, keep it out of what is imported.", path)
    runs = _runs(path, json_lines(path), LineReader(path, options), options)
    yield from _numbered(runs, path, options, False)


def read_lines(path: Path, options: ImportOptions, after: Bookmark) -> Iterator[Imported]:
    """Yield the runs of chat JSONL that follow a bookmark."""
    runs = _runs(path, json_lines(path, after), LineReader(path, options), options, after)
    return _numbered(runs, path, options, False)


def _numbered(
    runs: Iterator[Imported], path: Path, options: ImportOptions, is_copied: bool
) -> Iterator[Imported]:
    """Fix the repetitions of runs to which another file's would be no further attempts.

    That file may be a copy of this one, or have the same name and come from another model.
    """
    is_fixed, unknown = is_copied or has_twin(path, options), f"unknown/{unpacked_name(path).stem}"
    for run in runs:
        if isinstance(run, ImportedRun) and (is_fixed or run.model == unknown):
            run = replace(run, numbered=True)
        elif isinstance(run, SourceFacts) and is_fixed:
            run = replace(run, bookmark=None)  # The other file may go.
        yield run


def _with_planned(runs: Iterator[Imported], reader: RowReader) -> Iterator[Imported]:
    """Add the slots that a file planned and does not have."""
    filled = set[tuple[str, int | None]]()
    for run in runs:
        if isinstance(run, ImportedRun) and reader.has_plan:
            filled.add((run.eval, run.repetition))
            model = run.model
        yield run
    for slot in reader.planned():
        if filled and (slot.eval, slot.repetition) not in filled:
            yield replace(slot, model=slot.model or model)


def _has_runs(path: Path) -> bool:
    """Tell whether any line is a run. A damaged line may have been a run."""
    return any(isinstance(line, InputError) or is_run(line.value) for line in json_lines(path))


def _runs(
    path: Path,
    rows: Rows,
    reader: LineReader | RowReader,
    options: ImportOptions,
    after: Bookmark | None = None,
) -> Iterator[Imported]:
    """Read rows into runs. Only a reading that starts `after` a bookmark ends with one."""
    what, episodes = "a conversation" if isinstance(reader, LineReader) else "a result", Episodes()
    unseen, models = set(options.score_fields), set[str]()
    unplaced: list[ImportedRun] = []
    count, line = 0, None
    for count, line in enumerate(rows, after.records + 1 if after else 1):
        if isinstance(line, InputError):
            yield line
            continue
        if (run := attempt(what, path, line.number, reader.read, line, count)) is None:
            continue
        if isinstance(run, InputError):
            yield run
            run = attempt(what, path, line.number, reader.slot, line, count)
            if isinstance(run, InputError) or not reader.is_attempt(line.value):
                continue
        models.add(run.model)
        unseen -= {name for name in unseen if name in run.scores or Fields(line.value).has(name)}
        if run.recording and run.model:
            yield replace(run, repetition=episodes.repetition(run, line.number))
        elif run.model and run.repetition:
            yield run
        else:
            unplaced.append(run)
    # These go last, so that they renumber no recording, and the file's model is known.
    models = models - {""} or {reader.unknown_model() for _ in unplaced[:1]}
    for run in unplaced:
        if run.model or len(models) == 1:
            run = replace(run, model=run.model or min(models))
            yield replace(run, repetition=run.repetition or episodes.next_repetition(run))
        else:
            problem = "This failed row names no model, and the others name several. Add its model."
            yield InputError(problem, *run.place or (path,))
    if unseen and episodes.has_recordings:
        keys = open_rows(path, options).keys()
        raise InputError(f"No line has the score field '{min(unseen)}'. {keys}", path)
    notes = [*reader.notes(), *episodes.notes()]
    arguments = reader.arguments() if isinstance(reader, RowReader) else ""
    facts = SourceFacts(notes=notes, native=reader.native(), arguments=arguments)
    # Later lines may change what the sample shows, and the model of a row that names none.
    is_settled = count >= SAMPLE_LINES and all(run.model for run in unplaced)
    if after and is_settled and isinstance(line, Line) and line.end:
        facts = replace(facts, bookmark=Bookmark(line.end, line.number, count))
    yield facts
