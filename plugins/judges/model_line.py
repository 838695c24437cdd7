"""The `Model:` line, by which a `judge.md` names its own judge model."""

import re

from openeval import InputError
from openeval.unstable import ModelRef, rubric_lines, setting_value

_LABEL = r"(?:judge[ _-])?model"
_QUOTES = "\"'“”‘’"
# The value must look like a model's, so that "Model: the one under test" stays prose.
_REFERENCE = re.compile(
    rf"[{_QUOTES}]?([\w.-]+/[^\s`*{_QUOTES}]+)[`*_{_QUOTES}]*(?:\s+(?:\(.*\)|(?:#|//|[—–-]).*))?"
)
_VERSIONED = re.compile(r"(?=[^\W\d_])[\w.:#/-]*\d[\w.:#/-]*|[\w.-]+/\S*[\d-].*")
_NAME = re.compile(r"[^\W\d_][\w.:#-]*(?: ?/ ?\S*)?|(?=.*\d)(?:[A-Z][\w.-]* ){1,2}\d\S*(?: \w+)?")
_CRITERION = re.compile(r"\s*##\s*criterion\s*[:：]", re.IGNORECASE)
_SPELLING = (
    "To name this rubric's judge model, write 'Model: provider/name' on a line of its own, above "
    "the first criterion. Otherwise reword the line."
)


def named_model(text: str) -> str | None:
    """Return the model that a rubric names, or raise `InputError` at a misplaced or bad line."""
    model, is_late, in_dialogue = None, False, False
    for number, line, fenced in rubric_lines(text.removeprefix("\ufeff")):
        if fenced or not line.strip():
            continue
        is_late = is_late or bool(_CRITERION.match(line))
        try:
            if named := _model_in(line):
                if model or is_late:
                    raise InputError(
                        "Put one 'Model:' line above the first criterion. It grades all."
                    )
                ModelRef.parse(model := named)
            elif not in_dialogue and _is_misspelt(line, is_late):
                raise InputError(f"'{line.strip()}' would choose no model. {_SPELLING}")
        except InputError as error:
            raise InputError(error.message, line=number) from None
        in_dialogue = setting_value(line, "user|human|prompt|question") is not None
    return model


def without_model(text: str, filler: str = "") -> str:
    """Return a rubric with `filler` for its `Model:` line, which no judge model is sent."""
    return "".join(
        filler if not fenced and _model_in(line) else line for _, line, fenced in rubric_lines(text)
    )


def _model_in(line: str) -> str | None:
    found = _REFERENCE.fullmatch(setting_value(line.removeprefix("\ufeff"), _LABEL) or "")
    return found[1] if found else None


def _is_misspelt(line: str, is_late: bool) -> bool:
    """Whether a line gives a model's name, and not prose. Among criteria, it takes a version."""
    value = (setting_value(line.lstrip("# "), _LABEL) or "").strip(_QUOTES)
    return bool(_VERSIONED.fullmatch(value) or (not is_late and _NAME.fullmatch(value)))
