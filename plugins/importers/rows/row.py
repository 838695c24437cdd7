"""One row of a known layout as a recording with its scores."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from openeval import (
    ImportedRun,
    ImportedScore,
    ImportOptions,
    InputError,
    Json,
    Recorder,
    Recording,
    as_text,
    record_messages,
)
from openeval.plugins.importers.json_lines import Line
from openeval.plugins.importers.records import (
    as_name,
    attempt,
    expecting,
    read_object,
    unpacked_name,
)
from openeval.plugins.importers.rows.conversations import (
    as_messages,
    record_reply,
    record_system,
    reply_beside,
    requests_in,
)
from openeval.plugins.importers.rows.ending import (
    METADATA,
    finish_gaps_of,
    finish_reasons,
    finish_state,
)
from openeval.plugins.importers.rows.fields import MISSING, Fields
from openeval.plugins.importers.rows.files import RowFile, conversation_path
from openeval.plugins.importers.rows.layouts import (
    ANY_REPLIES,
    GRADER_ERRORS,
    REPLIES,
    TABLE,
    TOTALS,
    Layout,
    Paths,
)
from openeval.plugins.importers.rows.line import repetition_of, without_verdicts
from openeval.plugins.importers.rows.lm_eval_run import TOTALS_NOTE
from openeval.plugins.importers.rows.names import EvalNames, Question, question_of
from openeval.plugins.importers.rows.respelling import GAPS
from openeval.plugins.importers.rows.scores import ScoreReader, error_in
from openeval.plugins.importers.rows.usage import count_usage
from openeval.unstable import EvalRunState, dumps, is_message

_REPLY_MODELS = (
    "model",
    "modelVersion",
    *(f"{place}.{name}" for place in METADATA for name in ("model_name", "model")),
)
_SHORT_ERROR = 10
_MOST_PLANNED = 1_000_000
_QUESTIONS_KEPT = 10_000
_BODY_KEYS = ("choices", "candidates", "output", "usage", "usageMetadata")


def companion_of(path: Path, layout: Layout) -> Path | None:
    """Return the file beside a file of rows that describes their run, if it is there."""
    parts = _name_parts(path, layout)
    found = path.with_name(layout.companion.format(**parts)) if parts and layout.companion else None
    return found if found and found.is_file() else None


def _name_parts(path: Path, layout: Layout) -> dict[str, str]:
    found = re.fullmatch(layout.file_name, unpacked_name(path).name)
    return found.groupdict() if found else {}


class RowReader:
    """Reads the rows of one file. A name can depend on other rows, so it first surveys them all."""

    def __init__(self, file: RowFile, layout: Layout, options: ImportOptions) -> None:
        """Raise `InputError` if the file is damaged, or lacks a field that an option names."""
        self._file, self._layout, self._options = file, layout, options
        self._name_parts = _name_parts(file.path, layout)
        self._stem = unpacked_name(file.path).stem
        self._messages, self._prompt, self._response = self._text_fields()
        self._needs_messages = self._messages and not (self._prompt or layout.is_api_reply)
        self._ids = _either(options.task_field, layout.id)
        self._models = _either(options.model_field, layout.model)
        self._trials = _either(options.trial_field, ("trial",))
        self._hidden = (*self._messages, *self._prompt, *self._response, *self._models, GAPS)
        self._hidden += (*layout.variant, *layout.calls, *layout.hidden, *GRADER_ERRORS)
        taken = (*self._ids, *self._models, *self._prompt, *self._response)
        self._groups = tuple(path for path in layout.group if path not in taken)
        self._names = EvalNames(layout, options, file)
        self._scores = ScoreReader(layout, options)
        self._notes: dict[str, None] = {}
        self._gradings: dict[int, dict[str, dict[str, ImportedScore]]] = {}
        """The place of a response's first row → its scores in each variant."""
        self._variants: set[str] = set()
        self._questions: dict[int, Question] = {}
        self._merged: set[int] = set()
        self._header = Fields({})
        self._survey()

    def _text_fields(self) -> tuple[Paths, Paths, Paths]:
        """Choose one field of each kind for the whole file, so that a blank never means another."""
        file, layout, options = self._file, self._layout, self._options
        if layout.respell or layout.is_api_reply:
            prompt, response = layout.prompt, layout.response
        else:
            response = tuple(filter(file.has, layout.response))[:1] or layout.response[:1]
            prompt = tuple(filter(file.has, layout.prompt or TABLE.prompt))[:1]
        messages = _either(conversation_path(layout, file.sample), layout.messages[:1])
        if not layout.prompt and not options.prompt_field:
            prompt = ()
            # Messages that are only the request have their response in a column of its own.
            response = response or tuple(filter(file.has, ANY_REPLIES))[:1]
        if options.prompt_field and not options.messages_field:
            messages = ()
        return (
            _either(options.messages_field, messages),
            _either(options.prompt_field, prompt),
            _either(options.response_field, response),
        )

    def _survey(self) -> None:
        options, path = self._options, self._file.path
        unseen = {options.messages_field, options.prompt_field, options.response_field}
        unseen |= {options.task_field, options.model_field, options.trial_field}
        missing = set(filter(None, unseen))
        firsts: dict[int, list[int]] = {}
        seen = Counter[tuple[int, str]]()

        def note(line: Line, count: int) -> None:
            row = self._row(line)
            missing.difference_update([*filter(row.has, missing)])
            question, model = self._question(row), self._own_model(row)
            self._names.add(question, model)
            self._scores.survey(row)
            if count <= _QUESTIONS_KEPT:
                self._questions[count] = question
            if self._layout.variant:
                variant = " ".join(as_text(row.first([p]) or "") for p in self._layout.variant)
                key = hash((question, model, as_text(row.first(self._response))))
                places, index = firsts.setdefault(key, []), seen[key, variant]
                seen[key, variant] += 1
                if index < len(places):
                    self._merged.add(count)
                else:
                    places.append(count)
                scores = self._scores.read(row, set())
                self._gradings.setdefault(places[index], {})[variant] = scores
                self._variants.add(variant)

        for count, line in enumerate(self._file.rows(), 1):
            if isinstance(line, Line):
                attempt("a row", path, line.number, note, line, count)  # `read` reports it.
        self._names.finish()
        if missing:
            raise InputError(f"No row has the field '{min(missing)}'. {self._file.keys()}", path)
        companion = companion_of(path, self._layout)
        header = read_object(companion)[0] if companion else self._file.header
        if companion and (describe := self._layout.describe):
            with expecting("the description of a run", companion):
                header = describe(header, self._name_parts["group"])
        self._header = Fields(header)

    def read(self, line: Line, count: int) -> ImportedRun | None:
        """Return a row's run, or None if it is a total, or an earlier row has its scores."""
        if count in self._merged:
            return None
        row, recorder = self._row(line), Recorder()
        label = as_text(row.first((*self._prompt, *self._ids))).strip()
        if self._response and TOTALS.fullmatch(label) and not self._reply(row):
            self._notes[f"The row '{label}' on line {line.number} is left out."] = None
            return None
        used = {*map(row.key_of, self._hidden)}
        prompt, reply = self._record(row, recorder)
        if reply is not None and not self._response and not row.has(*REPLIES):
            used.update(map(row.key_of, _BODY_KEYS))
        naming = {*map(row.key_of, (*self._ids, *self._trials, *self._groups))} - used
        used |= naming
        scores = self._scores.read(row, used)
        if count in self._gradings and len(self._variants) > 1:
            scores = {
                f"{name} {variant}".strip(): score
                for variant, each in self._gradings[count].items()
                for name, score in each.items()
            }
        used -= naming
        data = {key: value for key, value in row.value.items() if key not in used}
        reasons = finish_reasons(row, self._conversation(row), reply)
        for gap in (*finish_gaps_of(reasons), *(row.value.get(GAPS) or ())):
            recorder.gap(gap)
        recording = recorder.finish(prompt=prompt, data=without_verdicts(data))
        state, error = self._ending(row, recording, reply, reasons)
        slot = self.slot(line, count)
        if not slot.model and (recording.shows_work or state != "failed"):
            slot = replace(slot, model=self.unknown_model())
        return replace(slot, recording=recording, state=state, error=error, scores=scores)

    def _record(self, row: Fields, recorder: Recorder) -> tuple[str | None, Json]:
        """Record a row. Return its prompt if that is not its first request, and its response."""
        if messages := self._conversation(row):
            record_system(recorder, row.first(self._layout.system), messages)
            record_messages(recorder, messages)
        elif self._needs_messages and not error_in(row, self._layout.error):
            raise InputError(
                f"'{self._messages[0]}' must be a list of chat messages, and not empty."
            )
        else:
            recorder.gap("The source does not have the prompt.")
        reply = self._reply(row)
        is_whole = self._options.messages_field or not self._layout.response
        if is_whole and not self._options.response_field:
            reply = reply_beside(row, recorder, reply)
        for number, call in enumerate(map(Fields, row.first(self._layout.calls) or ())):
            recorder.call(as_text(call.value["name"]), call.first(["inputParameters"]), str(number))
            if (output := call.first(["output"])) is not None:
                recorder.answer(str(number), output)
        prompt = None if reply is None else record_reply(recorder, reply)
        count_usage(recorder, row, messages, reply, row.first(self._layout.cost))
        return prompt, reply

    def _conversation(self, row: Fields) -> list[Json]:
        """Return what a row holds before any separate response."""
        if given := row.first(self._messages):
            if isinstance(given, str) and self._messages[0] in TABLE.prompt:
                return as_messages(given) or [{"role": "user", "content": given}]
            return as_messages(given) or (given if isinstance(given, list) else [])
        if (prompt := row.first(self._prompt)) is None:
            return []
        text = as_text(prompt)
        # Alpaca's rows part a request from what it is about.
        if self._prompt == ("instruction",) and (more := row.first(["input"])):
            text += f"\n\n{as_text(more)}"
        return as_messages(prompt) or [{"role": "user", "content": text}]

    def _reply(self, row: Fields) -> Json:
        """Return a row's response. An empty cell is none, but empty text in JSON is one."""
        if self._layout.is_api_reply and not self._options.response_field:
            return next(filter(is_message, map(row.at, self._response)), None)
        for value in map(row.at, self._response):
            if value is not MISSING and value not in (None, {}, []) and value == value:
                return None if value == "" and self._file.is_table else value
        return None

    def _ending(
        self, row: Fields, recording: Recording, reply: Json, reasons: list[str]
    ) -> tuple[EvalRunState, str | None]:
        layout = self._layout
        error = error_in(row, layout.error)
        if not error and is_message(reply):
            error = error_in(Fields(reply), ("error",))
        # An error that the prompt quotes is the task's, such as one to debug.
        is_quoted = error and len(error) > _SHORT_ERROR and error in recording.prompt
        if error and not (is_quoted and recording.shows_work):
            return "failed", error
        if (status := row.first(layout.status)) is not None:
            state = layout.states.get(as_name(status).strip().lower(), layout.other_state)
            if state != "completed":
                return state, f"The source's status is '{as_name(status)}'."
        if reply is None and self._response and not recording.shows_work:
            return "failed", "The row has no response."
        return finish_state(reasons)

    def slot(self, line: Line, count: int) -> ImportedRun:
        """Return a row's slot, unresolved. Its model is empty if nothing names one."""
        try:
            row = self._row(line)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            row = Fields(line.value)  # `read` has reported it, and the row may still name its slot.
        return self._slot(row, self._questions.get(count) or self._question(row), line.raw)

    @cached_property
    def has_plan(self) -> bool:
        """Whether the file says which slots it was to fill."""
        return not self._options.task_field and bool(self._header.first(self._layout.planned))

    def planned(self) -> Iterator[ImportedRun]:
        """Yield, unresolved, each slot that the file says it was to fill."""
        if not self.has_plan:
            return
        evals = self._header.first(self._layout.planned)
        trials = self._header.first(self._layout.planned_trials) or 1
        if len(evals) * trials > _MOST_PLANNED:
            raise InputError(f"It plans more than {_MOST_PLANNED:,} runs.", self._file.path)
        for each in evals:
            slot = self._slot(Fields({}), question_of(None, as_name(each["id"]).strip(), []), None)
            yield from (replace(slot, repetition=n + 1, numbered=True) for n in range(trials))

    def _slot(self, row: Fields, question: Question, native: bytes | None) -> ImportedRun:
        if group := self._header.first(self._layout.file_group):
            question = question._replace(group=as_text(group))
        group, eval_id = self._names.name(question)
        if not eval_id:
            raise InputError("This row has no prompt and no id. --task-field names its id.")
        model = self._own_model(row) or as_text(self._header.first(self._layout.file_model) or "")
        repetition = repetition_of(row.first(self._trials))
        problem = "The row could not be read."
        return ImportedRun(
            eval_id, model, None, repetition, group, "failed", problem, native=native
        )

    def _row(self, line: Line) -> Fields:
        respell = self._layout.respell
        return Fields(respell(line.value) if respell else line.value)

    def _question(self, row: Fields) -> Question:
        layout, parts = self._layout, self._name_parts
        given = row.first(self._ids)
        id = parts.get("id", "") if given is None else as_name(given).strip()
        if not self._options.task_field and re.fullmatch(layout.made_up_ids, id):
            id = ""
        recorder = Recorder()
        attempt("a row", "", None, record_messages, recorder, self._conversation(row))
        asked = requests_in(recorder)
        group = parts.get("group") or row.first(self._groups)
        if group is None and "(?P<group>" in layout.file_name:  # The file has been renamed.
            group = re.sub(r"[^\w.-]+", "-", self._stem)[:80]
        # What follows an agent's first request is what its own actions gave.
        return question_of(group, id, asked[:1] if self._file.is_one_run else asked)

    def _own_model(self, row: Fields) -> str:
        model = self._options.model or row.first(self._models)
        if not isinstance(model, str) and not self._options.model_field:
            replies = (self._reply(row), row.value, Fields(row.first(self._messages)).at("-1"))
            named = (Fields(each).first(_REPLY_MODELS) for each in replies if is_message(each))
            model = next(filter(None, named), None)
        return "" if model is None else as_name(model).strip()

    def is_attempt(self, row: Json) -> bool:
        """Tell whether a row that could not be read is meant as a run."""
        return True

    def unknown_model(self) -> str:
        """Return the model of rows that name none, and note that."""
        name = self._layout.name if self._file.is_one_run or self._file.is_copied else self._stem
        model = f"unknown/{self._name_parts.get('run', name)}"
        note = f"The file names no model, so it is {model}. --model or --model-field names it."
        self._notes[note] = None
        return model

    def notes(self) -> list[str]:
        """Say how the file was read."""
        fields = {"messages": self._messages, "prompt": self._prompt, "response": self._response}
        said = [f"{k} '{v[0]}'" for k, v in fields.items() if v and self._file.has(v[0])]
        how = f"Read as {self._layout.name}" + (f", with {' and '.join(said)}." if said else ".")
        if self._file.is_generic and (lists := self._file.other_lists()):
            self._notes[f"Not read as rows: {', '.join(lists)}."] = None
        if totals := self._header.first([TOTALS_NOTE]):
            self._notes[totals] = None
        return [how, *self._notes, *self._scores.notes()]

    def arguments(self) -> str:
        """Say how the responses were graded, where other files may grade them another way."""
        return ", ".join(sorted(self._variants)) if self._file.is_copied else ""

    def native(self) -> bytes | None:
        """Return what the file holds beside its rows."""
        return dumps(self._file.header) if self._file.header else None


def _either(option: str | None, paths: Paths) -> Paths:
    return (option,) if option else paths
