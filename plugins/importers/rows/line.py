"""One line of chat JSONL, which has `messages` with roles, as a recording with its scores.

Without a `task_id` such a line is named by its number, which sets it apart from the layouts.
"""

import re
from dataclasses import replace
from pathlib import Path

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
from openeval.plugins.importers.json_lines import Line, first_lines
from openeval.plugins.importers.records import as_name, is_main_reward, unpacked_name
from openeval.plugins.importers.rows.conversations import record_reply, record_system, reply_beside
from openeval.plugins.importers.rows.ending import ending, error_of, finish_gaps_of, finish_reasons
from openeval.plugins.importers.rows.fields import MISSING, Fields, field, given
from openeval.plugins.importers.rows.layouts import ANY_REPLIES, CONVERSATIONS
from openeval.plugins.importers.rows.scores import is_score_name, score_of
from openeval.plugins.importers.rows.usage import count_usage
from openeval.unstable import head_of

_VERDICT = re.compile(r"reward|^(scores?|grades?)$", re.IGNORECASE)
_MESSAGES = re.compile(rb'"messages"\s*:', re.IGNORECASE)
SAMPLE_LINES = 100


def is_chat_jsonl(path: Path) -> bool:
    """Tell whether one of a file's first lines is an object with `messages` that have a role."""
    head, suffix = head_of(path), unpacked_name(path).suffix.lower()
    if head.lstrip().startswith(b"[") or not (suffix == ".jsonl" or _MESSAGES.search(head)):
        return False
    lists = (field(line, "messages") for line in first_lines(path, head))
    messages = (each for found in lists if isinstance(found, list) for each in found)
    return any(isinstance(each, dict) and "role" in each for each in messages)


def has_replies_apart(path: Path) -> bool:
    """Tell whether the messages in a file's first lines are only requests, with replies beside."""
    rows = [Fields(line) for line in first_lines(path, head_of(path))]
    are_requests = all(row.first(["messages.-1.role"]) in ("user", None) for row in rows)
    return are_requests and any(_reply_column(row) is not None for row in rows)


def _reply_column(row: Fields) -> Json:
    return None if (reply := row.first(ANY_REPLIES)) in ({}, []) else reply


def _has_null_reply(row: Fields) -> bool:
    return next((row.at(path) for path in ANY_REPLIES if row.has(path)), "") is None


def is_run(row: Json) -> bool:
    """Tell whether a line has messages or an error."""
    return field(row, "messages") is not MISSING or bool(error_of(row))


class LineReader:
    """Reads the lines of one file."""

    def __init__(self, path: Path, options: ImportOptions) -> None:
        """The file's name stands for what its lines do not name."""
        self._stem, self._options = unpacked_name(path).stem, options
        rows = first_lines(path, head_of(path), SAMPLE_LINES)
        self._targets = {k for row in rows for k, v in row.items() if not _may_be_verdict(v)}
        """The keys that hold no verdicts, such as a `correct` that numbers the right choice."""
        self._unused: dict[str, None] = {}
        self._score_fields = options.score_fields or ("reward",)
        hidden = ["messages", "model", options.model_field or ""]
        hidden += (name.split(".")[0] for name in self._score_fields)
        self._hidden = {name.lower() for name in hidden}
        self._notes: set[str] = set()

    def read(self, line: Line, count: int) -> ImportedRun:
        """Return a line's run. `count` is its place among the lines that are not blank."""
        row, recorder = line.value, Recorder()
        if error_of(row) and not given(row, "messages") and self.is_attempt(row):
            return self.slot(line, count)
        messages, fields = field(row, "messages"), Fields(row)
        record_system(recorder, fields.first(["system"]), messages)
        record_messages(recorder, messages)
        reply = reply_beside(fields, recorder, _reply_column(fields))
        prompt = None if reply is None else record_reply(recorder, reply)
        count_usage(recorder, fields, messages, reply)
        for gap in finish_gaps_of(reasons := finish_reasons(fields, messages, reply)):
            recorder.gap(gap)
        recording = recorder.finish(prompt=prompt, data=self._data(row))
        state, error = ending(row, recording, reasons)
        if state == "completed" and not recording.shows_work and _has_null_reply(fields):
            state, error = "failed", "The row has no response."
        slot, scores = self.slot(line, count), self._scores(row)
        if not slot.model:
            slot = replace(slot, model=self.unknown_model())
        return replace(slot, recording=recording, state=state, error=error, scores=scores)

    def _data(self, row: dict[str, Json]) -> Json:
        """Return what a judge is given of a line, and note the scores that nothing names."""
        data = {key: value for key, value in row.items() if key.lower() not in self._hidden}
        for key in [*filter(is_score_name, data)]:
            is_verdict = key not in self._targets and _may_be_verdict(data[key])
            if is_verdict or _VERDICT.search(key):
                self._unused[key] = None
                del data[key]
        return without_verdicts(data)

    def slot(self, line: Line, count: int) -> ImportedRun:
        """Return a line's slot, unresolved. Its model is empty if the line names none."""
        row, options = line.value, self._options
        group, eval_id = self._eval(row, count)
        model = options.model or given(row, "model", options.model_field)
        return ImportedRun(
            eval_id,
            as_text(model or ""),
            None,
            repetition_of(given(row, "trial", options.trial_field)),
            group,
            "failed",
            as_text(error_of(row) or "The line could not be read."),
            native=line.raw,
        )

    def is_attempt(self, row: Json) -> bool:
        """Tell whether a line is meant as a run, and is no header or summary."""
        names = ("messages", self._options.task_field or "task_id")
        return any(field(row, name) is not MISSING for name in names)

    def unknown_model(self) -> str:
        """Return the model of lines that name none, and note that."""
        model = f"unknown/{self._stem}"
        self._notes.add(
            f"The file names no model, so it is {model}. --model or --model-field names it."
        )
        return model

    def notes(self) -> list[str]:
        """Say what the lines left unnamed, and which of their scores are not used."""
        notes = sorted(self._notes)
        if unused := [*self._unused]:
            notes.append(f"Not scored: {', '.join(unused)}. --score-field {unused[0]} scores one.")
        return notes

    def native(self) -> None:
        """JSONL holds nothing beside its lines."""

    def _eval(self, row: Json, count: int) -> tuple[str, str]:
        """Its group and id."""
        group, task = self._options.task, given(row, "task_id", self._options.task_field)
        if task is None:
            group, task = group or self._stem, count
            key = next(filter(None, map(Fields(row).key_of, CONVERSATIONS.id)), None)
            how = (
                f"{key}, with --new, renames them" if key and key != "task_id" else "names another"
            )
            self._notes.add(
                f"Lines without 'task_id' are the evals {group}/<n>. --task-field {how}."
            )
        name = as_name(task)
        return (group, f"{group}/{name}") if group else (name.rpartition("/")[0], name)

    def _scores(self, row: Json) -> dict[str, ImportedScore]:
        scores: dict[str, ImportedScore] = {}
        for name in self._score_fields:
            if isinstance(value := field(row, name), dict):
                scores |= {
                    key: _score(each, is_main_reward(key, value)) for key, each in value.items()
                } or {name: _score(None, True)}
            elif value is not MISSING:
                scores[name] = _score(value, True)
        return scores


def repetition_of(trial: Json) -> int | None:
    """Return the repetition of a trial, which counts from 0."""
    if trial is None:
        return None
    if not re.fullmatch(r"\d{1,9}(\.0)?", str(trial), re.ASCII):
        raise InputError(f"The trial is {trial!r}, and must be a whole number from 0.")
    return int(float(trial)) + 1


def _score(value: Json, is_criterion: bool) -> ImportedScore:
    if isinstance(value, str) and re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", value, re.ASCII):
        value = float(value)
    return ImportedScore(value, is_criterion=is_criterion)


def _may_be_verdict(value: Json) -> bool:
    score = score_of(value)
    return score is None or (isinstance(score, int | float) and not (score < 0 or score > 1))


def without_verdicts(value: Json) -> Json:
    """Return a row's data without rewards, scores and grades, at any depth."""
    if isinstance(value, dict):
        return {
            key: without_verdicts(each) for key, each in value.items() if not _VERDICT.search(key)
        }
    return [without_verdicts(each) for each in value] if isinstance(value, list) else value
