"""A criterion's `Choices:`, the named verdicts among which a judge model picks."""

import re
from typing import TypeAlias

from openeval.core.errors import InputError
from openeval.core.events.scores import NOT_APPLICABLE

Choices: TypeAlias = dict[str, float]
"""The score of each verdict."""

_LABEL = r"[\s>*_`+•-]*choices[*_`\s]*[:：][*_`\s]*"
_FORM = "'Choices: good = 1, fair = 0.5, poor = 0'"
_LINE = re.compile(rf"{_LABEL}(.*=[*`\s]*[-−+.]?[0-9].*?)[*`]*", re.IGNORECASE)
_ALONE = re.compile(_LABEL, re.IGNORECASE)
_LISTED = re.compile(r".+(?:[=:：(]|\s[—–-])[*`\s]*(?:[01]|[01]?\.[0-9]+)[*`).,;\s]*")
_CHOICE = re.compile(r"([^=]+)=\s*(-?[0-9]*\.?[0-9]+)\.?")


def refuse_listed(above: str, line: str) -> None:
    """Raise `InputError` for a name and a score below a bare `Choices:`. Other lists are prose."""
    if _ALONE.fullmatch(above) and _LISTED.fullmatch(line):
        raise InputError(
            f"Write the choices on one line, directly below the criterion's heading: {_FORM}."
        )


def choices_in(line: str) -> Choices | None:
    """Read `Choices: name = score, …`. Give None for any other line."""
    if (found := _LINE.fullmatch(line)) is None:
        return None
    choices: Choices = {}
    for part in re.split("[,;]", found[1]):
        choice = _CHOICE.fullmatch(part.strip())
        if choice is None or not 0 <= float(choice[2]) <= 1:
            raise InputError(
                f"'{part.strip()}' is no choice. Give each a name and a score from 0 to 1, as in "
                f"{_FORM}."
            )
        name = choice[1].strip(' \t\xa0*`"“”')
        if name.casefold() in ("", NOT_APPLICABLE, *map(str.casefold, choices)):
            raise InputError(f"Each choice needs a name of its own, which '{name}' is not.")
        choices[name] = float(choice[2])
    if len(choices) < 2:
        raise InputError("'Choices:' needs at least two, with commas between them.")
    return choices
