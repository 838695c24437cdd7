"""The `Model:` line, by which a `judge.md` names its own judge model."""

import re

from openeval import InputError
from openeval.unstable import ModelRef, rubric_lines

# The value must look like a model's, so that "Model: the one under test" stays prose.
_LINE = re.compile(r"\ufeff?\s*model\s*[:：]\s*([\w.-]+/\S+)\s*", re.IGNORECASE)
_CRITERION = re.compile(r"\s*##\s*criterion\s*[:：]", re.IGNORECASE)


def named_model(text: str) -> str | None:
    """Return the model that a rubric names, or raise `InputError` at a misplaced or bad line."""
    model, is_late = None, False
    for number, line, fenced in rubric_lines(text.removeprefix("\ufeff")):
        is_late = is_late or bool(not fenced and _CRITERION.match(line))
        if fenced or not (found := _LINE.fullmatch(line)):
            continue
        try:
            if model or is_late:
                raise InputError("Put one 'Model:' line above the first criterion. It grades all.")
            ModelRef.parse(model := found[1])
        except InputError as error:
            raise InputError(error.message, line=number) from None
    return model


def without_model(text: str, filler: str = "") -> str:
    """Return a rubric with `filler` for its `Model:` line, which no judge model is sent."""
    return "".join(
        filler if not fenced and _LINE.fullmatch(line) else line
        for _, line, fenced in rubric_lines(text)
    )
