"""Reads a controls file: written-out recordings, with the scores they deserve."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from openeval.core.benchmark.cases import numbered_rows
from openeval.core.benchmark.criteria import as_criterion_id, either_way
from openeval.core.benchmark.evals import Catalog, Eval
from openeval.core.benchmark.rows import CaseRow, Shape
from openeval.core.benchmark.templates import fill
from openeval.core.calibration.labels import read_label
from openeval.core.codec import Json
from openeval.core.errors import InputError, suggestion
from openeval.core.events.ids import clean_id
from openeval.core.events.scores import Score
from openeval.core.recording.chat_messages import record_messages
from openeval.core.recording.model import Recording
from openeval.core.recording.recorder import Recorder
from openeval.core.text import as_text

_FIELDS = ("id", "case", "prompt", "response", "messages", "gaps", "data", "labels", "note")


@dataclass(frozen=True)
class Control:
    """One row of a controls file."""

    id: str
    path: Path
    line: int
    eval: Eval
    recording: Recording | None
    """None stands for a recording that is unavailable."""
    labels: dict[str, Score]
    note: str


def read_controls(path: Path, folder: str, prompt: str, catalog: Catalog) -> Iterator[Control]:
    """Read a folder's controls file. `prompt` is the folder's `prompt.md`, unfilled."""
    lines: dict[str, int] = {}
    for written, line, _ in numbered_rows(path, Shape("response", needs_key=True)):
        row = {key.strip().lower(): value for key, value in written.items()}
        name = clean_id(_text(row, "id").strip()) or f"line {line}"
        try:
            if lines.setdefault(name, line) != line:
                raise InputError(f"The id '{name}' is also on line {lines[name]}.")
            data = _object(row, "data")
            data |= {key[5:]: value for key, value in row.items() if key.startswith("data.")}
            of = _eval(clean_id(_text(row, "case").strip()), bool(data), folder, catalog)
            labels = _labels(row, of)
            recording = None
            if _is_recorded(row, labels):
                asked = _text(row, "prompt") or fill(prompt, of.row or data)
                recording = _recording(row, asked, data)
        except InputError as error:
            raise InputError(error.message, path, line) from None
        yield Control(name, path, line, of, recording, labels, _text(row, "note"))
    if not lines:
        raise InputError("The file holds no control. Add a row, or delete the file.", path, 1)


def _text(row: CaseRow, key: str) -> str:
    return "" if row.get(key) is None else as_text(row[key])


def _object(row: CaseRow, key: str) -> CaseRow:
    if not isinstance(value := row.get(key) or {}, dict):
        raise InputError(f"'{key}' must be a JSON object.")
    return dict(value)


def _eval(case: str, has_data: bool, folder: str, catalog: Catalog) -> Eval:
    of = catalog.eval(f"{folder}/{case}".strip("/"))
    if not catalog.definition.folders[folder].cases:
        if case:
            raise InputError("'case' names a row of a cases file, and this folder has none.")
    elif bool(case) == has_data:
        raise InputError("This eval has cases. Give either a 'case' with a row's id, or 'data'.")
    elif case and of.row is None:
        known = (each.id[len(folder) + 1 :] for each in catalog.runnable() if each.group == folder)
        raise InputError(f"The cases file has no row '{case}'. {suggestion(case, known)}")
    return of


def _labels(row: CaseRow, of: Eval) -> dict[str, Score]:
    written = _object(row, "labels")
    written |= {k: v for k, v in row.items() if k not in _FIELDS and not k.startswith("data.")}
    own = {each.id.lower(): each.id for each in of.own_criteria}
    ids = {name: own.get(name.lower()) or as_criterion_id(name) for name in written}
    declared = (each for judge in of.judges.values() for each in judge.criteria or ())
    penalties = {each.id for each in (*declared, *of.own_criteria) if each.weight < 0}
    return {
        ids[name]: _label(name, value, ids[name] in penalties)
        for name, value in written.items()
        if as_text(value).strip()
    }


def _label(criterion: str, written: Json, is_penalty: bool) -> Score:
    word = as_text(written).strip().lower()
    if is_penalty and word in ("pass", "fail"):
        raise InputError(either_way(criterion, word))
    try:
        return read_label(written)
    except InputError as error:
        raise InputError(
            f"'{criterion}' is read as a criterion, but {error.message} Remarks go under 'note', "
            f"and a case's values under 'data.{criterion}'."
        ) from None


def _is_recorded(row: CaseRow, labels: dict[str, Score]) -> bool:
    """Tell a blank answer from a missing recording. A table cannot, so the labels do."""
    scored = any(value is not None for value in labels.values())
    if scored and row.get("response") is None and not row.get("messages"):
        raise InputError(
            "This control has no 'response' or 'messages', so it stands for a recording that is "
            "unavailable. Add its response, or label it null."
        )
    return scored or bool(_text(row, "response") or row.get("messages"))


def _recording(row: CaseRow, prompt: str, data: CaseRow) -> Recording:
    recorder, messages = Recorder(), row.get("messages")
    if messages and _text(row, "response"):
        raise InputError("Give 'response' or 'messages', not both.")
    if messages:
        record_messages(recorder, messages)
    else:
        if prompt:
            recorder.say("user", prompt)
        recorder.say("assistant", _text(row, "response"))
    gaps = row.get("gaps") or []
    for gap in gaps if isinstance(gaps, list) else [gaps]:
        recorder.gap(as_text(gap))
    recording = recorder.finish(data=data)
    recording.prompt = recording.prompt or prompt
    return recording
