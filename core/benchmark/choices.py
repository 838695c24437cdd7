"""A criterion's `Choices:`, the named verdicts among which a judge model picks."""

import re
from typing import TypeAlias

from openeval.core.errors import InputError
from openeval.core.events.scores import NOT_APPLICABLE

Choices: TypeAlias = dict[str, float]
"""The score of each verdict."""

_LINE = re.compile(r"[\s>*_+•-]*choices[*_\s]*[:：][*_\s]*(.*=.*)", re.IGNORECASE)
_CHOICE = re.compile(r"([^=]+)=\s*(-?[0-9]*\.?[0-9]+)\.?")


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
                "'Choices: good = 1, fair = 0.5, poor = 0'."
            )
        name = choice[1].strip(' \t\xa0*`"“”')
        if name.casefold() in ("", NOT_APPLICABLE, *map(str.casefold, choices)):
            raise InputError(f"Each choice needs a name of its own, which '{name}' is not.")
        choices[name] = float(choice[2])
    if len(choices) < 2:
        raise InputError("'Choices:' needs at least two, with commas between them.")
    return choices
