"""Parses a filter, for the command line, the API and the viewer's address alike."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple, TypeAlias, cast, get_args

from openeval.core.errors import InputError, suggestion
from openeval.core.events.payloads import EvalRunState
from openeval.core.events.scores import NOT_APPLICABLE
from openeval.core.scoring.rows import BREAKDOWNS
from openeval.core.scoring.scorecard import MISSING, UNRESOLVED
from openeval.core.slicing.values import number_in

Where: TypeAlias = str | Sequence[str]
"""One condition, such as `data.topic=law`, or several that must all hold."""
Operator = Literal["=", "!=", "<", "<=", ">", ">="]
Family = Literal["data", "tag", "score", "metric", "state", "model", "eval", "day"]

_NAMED = ("data", "tag", "score", "metric")
_KEYS = "data.NAME, tag.NAME, score.CRITERION, metric.NAME, state, model, eval or day"
_CONDITION = re.compile(r"((?:\[[^\]]*\]|[^=<>])*?)(!=|<>|<=|>=|==|=|<|>)(.*)", re.DOTALL)
_SCORE_WORDS = {
    "true": "1",
    "false": "0",
    "null": UNRESOLVED,
    "unresolved": UNRESOLVED,
    NOT_APPLICABLE: NOT_APPLICABLE,
}


class Key(NamedTuple):
    """What a run is filtered or sliced by. It prints as it is written."""

    family: Family
    name: str = ""

    @property
    def is_outcome(self) -> bool:
        """Whether it tells how a run went, so that choosing by it is choosing by the result."""
        return self.family in ("tag", "score", "metric", "state")

    def __str__(self) -> str:
        return f"{self.family}.{self.name}" if self.name else self.family


@dataclass(frozen=True)
class Condition:
    """One comparison of a key with a value. It prints in a form that parses back to it."""

    key: Key
    operator: Operator
    value: str

    def __str__(self) -> str:
        gap = " " if self.value.startswith(("=", ">")) else ""
        return f"{self.key}{self.operator}{gap}{self.value}"


def parse_filter(where: Where | None) -> list[Condition]:
    """Parse conditions, or raise `InputError`. Only the store can tell whether a name exists."""
    texts = [where] if isinstance(where, str) else where or ()
    if not isinstance(texts, list | tuple) or not all(isinstance(each, str) for each in texts):
        raise InputError("`where` is a text such as 'data.topic=law', or a list of them.")
    return list(dict.fromkeys(map(_condition, texts)))


def parse_key(text: str, others: Sequence[str] = ()) -> Key:
    """Parse a key, or raise `InputError`. `others` are further words that the caller accepts."""
    family, dot, name = text.strip().partition(".")
    if family in get_args(Family) and (name if family in _NAMED else not dot):
        return Key(cast(Family, family), name)
    known = [f"{each}.{name or 'NAME'}" for each in _NAMED]
    known += [each for each in get_args(Family) if each not in _NAMED] + list(others)
    hint = suggestion(text, known)
    if not hint.startswith("Did"):
        hint = f"For a column of the cases, write data.{text.strip() or 'NAME'}."
    choices = ", ".join([*(each for each in others if each != "eval"), _KEYS])
    raise InputError(f"'{text}' is no key. {hint} Choose from {choices}.")


def parse_breakdown(by: str | None) -> str | Key | None:
    """Parse a `--by`: a breakdown that needs only the scores stays a word. Others are keys."""
    return by if not by or by in (*BREAKDOWNS, "auto") else parse_key(by, BREAKDOWNS)


def _condition(text: str) -> Condition:
    found = _CONDITION.fullmatch(text)
    if not found or found[2] == "<>":
        raise InputError(
            f"'{text}' is no condition. Write KEY=VALUE, or use !=, <, <=, > or >=. "
            "In a shell, put quotes around it."
        )
    key, value = parse_key(found[1]), found[3].strip()
    operator = cast(Operator, found[2].replace("==", "="))
    if not value:
        raise InputError(f"'{text}' has no value. For runs that have none, write {key}={MISSING}.")
    if key.family == "score":
        value = _SCORE_WORDS.get(value.lower(), value)
    is_word = value in (MISSING, UNRESOLVED) or (key.family, value) == ("score", NOT_APPLICABLE)
    if operator not in ("=", "!=") and (is_word or key.family in ("state", "model", "eval")):
        raise InputError(f"In '{text}', only = and != have a meaning.")
    return Condition(key, operator, value if is_word else _checked(key, value, text))


def _checked(key: Key, value: str, text: str) -> str:
    if key.family == "state" and value not in (states := get_args(EvalRunState)):
        raise InputError(f"No run can be in the state '{value}'. {suggestion(value, states)}")
    if key.family == "score" and ((number := number_in(value)) is None or not 0 <= number <= 1):
        raise InputError(f"In '{text}', a score is a number from 0 to 1, n/a or {UNRESOLVED}.")
    if key.family == "day":
        with suppress(ValueError):
            return date.fromisoformat(value).isoformat()
        raise InputError(f"In '{text}', write the day as in 2027-01-31.")
    return value
