"""One line of chat JSONL as a recording with its scores."""

import re

from openeval import (
    ImportedRun,
    ImportedScore,
    ImportOptions,
    InputError,
    Json,
    Recorder,
    as_text,
    record_messages,
)
from openeval.plugins.importers.json_lines import Line
from openeval.plugins.importers.records import as_name

_MISSING = object()
_VERDICT = re.compile(r"reward|^(scores?|grades?)$", re.IGNORECASE)


class LineReader:
    def __init__(self, stem: str, options: ImportOptions) -> None:
        """The file's `stem` names what its lines do not."""
        self._stem, self._options = stem, options
        self._score_fields = options.score_fields or ("reward",)
        hidden = ["messages", "model", options.model_field or ""]
        hidden += (name.split(".")[0] for name in self._score_fields)
        self._hidden = {name.lower() for name in hidden}
        self.notes: set[str] = set()

    def read(self, line: Line, count: int) -> ImportedRun:
        """`count` is its place among the lines that are not blank."""
        row, recorder = line.value, Recorder()
        record_messages(recorder, field(row, "messages"))
        group, eval_id = self._eval(row, count)
        data = {key: value for key, value in row.items() if key.lower() not in self._hidden}
        recording = recorder.finish(data=_without_verdicts(data))
        # Beside an answer, `error` may be the case's own data, such as a message to debug.
        error = None if recording.shows_work else _named(row, None, "error")
        return ImportedRun(
            eval_id,
            self._model(row),
            recording,
            _repetition(_named(row, self._options.trial_field, "trial")),
            group,
            "failed" if error else "completed",
            as_text(error) if error else None,
            self._scores(row),
            line.raw,
        )

    def _eval(self, row: Json, count: int) -> tuple[str, str]:
        """Its group and id."""
        group, task = self._options.task, _named(row, self._options.task_field, "task_id")
        if task is None:
            group, task = group or self._stem, count
            self.notes.add(
                f"Lines without 'task_id' are the evals {group}/<n>. --task-field names another."
            )
        name = as_name(task)
        return (group, f"{group}/{name}") if group else (name.rpartition("/")[0], name)

    def _model(self, row: Json) -> str:
        if model := self._options.model or _named(row, self._options.model_field, "model"):
            return as_text(model)
        model = f"unknown/{self._stem}"
        self.notes.add(
            f"The file names no model, so it is {model}. --model or --model-field names it."
        )
        return model

    def _scores(self, row: Json) -> dict[str, ImportedScore]:
        scores: dict[str, ImportedScore] = {}
        for name in self._score_fields:
            if isinstance(value := field(row, name), dict):
                scores |= {key: _score(each) for key, each in value.items()} or {name: _score(None)}
            elif value is not _MISSING:
                scores[name] = _score(value)
        return scores


def field(row: Json, name: str) -> Json:
    """A key in any letter case, or a dotted path."""
    if not isinstance(row, dict):
        return _MISSING
    for key in (name, *(key for key in row if key.lower() == name.lower())):
        if key in row:
            return row[key]
    first, dot, rest = name.partition(".")
    return field(field(row, first), rest) if dot else _MISSING


def _named(row: Json, option: str | None, default: str) -> Json:
    value = field(row, option or default)
    if value is _MISSING and option:
        raise InputError(f"This line has no field '{option}'.")
    return None if value is _MISSING else value


def _repetition(trial: Json) -> int | None:
    if trial is None:
        return None
    if not re.fullmatch(r"\d{1,9}(\.0)?", str(trial), re.ASCII):
        raise InputError(f"The trial is {trial!r}, and must be a whole number from 0.")
    return int(float(trial)) + 1


def _score(value: Json) -> ImportedScore:
    if isinstance(value, str) and re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", value, re.ASCII):
        value = float(value)
    return ImportedScore(value)


def _without_verdicts(value: Json) -> Json:
    if isinstance(value, dict):
        return {
            key: _without_verdicts(each) for key, each in value.items() if not _VERDICT.search(key)
        }
    return [_without_verdicts(each) for each in value] if isinstance(value, list) else value
