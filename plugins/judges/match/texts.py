"""The modes `exact` and `includes`."""

import json
import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress

from openeval import Json, as_text
from openeval.plugins.judges.match.characters import plain
from openeval.plugins.judges.match.finding import Finding, Undecided, shown
from openeval.plugins.judges.match.options import Options
from openeval.plugins.judges.match.targets import acceptable, target

_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]|\r(?=\n)")
_WHOLE = re.compile(r"(-?\d+)\.0")
_WORKED = re.compile(r"\n#### *(-?[\d.,]+)\Z")
# Scripts from Thai on mostly put no space between words.
_LETTER = r"(?:(?![\u0e00-\u1dff\u2e80-\U0010ffff])[^\W_])"
_IS_LETTER = re.compile(_LETTER)


def match_exact(answer: str, case: Mapping[str, Json], options: Options) -> Finding:
    """Find whether the whole answer is the target."""
    expected = target(case, options)
    spellings, given = _spellings(expected), _normal(answer)
    short = given[:-2] if _WHOLE.fullmatch(given) else given
    for each in [*spellings, _normal(as_text(expected))]:
        ignores_case = options.ignore_case or each.lower() in ("true", "false")
        if each in (given, short) or (ignores_case and given.casefold() == each.casefold()):
            return Finding(True, f"The answer is the target, {shown(each)}.")
    if isinstance(expected, dict | list) and _is_same_json(answer, expected):
        return Finding(True, "The answer is the target, as JSON.")
    reason = f"The answer is {shown(answer)}, and the target is {_listed(spellings)}."
    if any(given.casefold() == each.casefold() for each in spellings):
        reason += " Only letter case differs, which `ignore_case = true` allows."
    elif any(each.casefold() in given.casefold() for each in spellings):
        reason += ' The target is part of it: see mode = "includes".'
    return Finding(False, reason)


def match_includes(answer: str, case: Mapping[str, Json], options: Options) -> Finding:
    """Find whether the answer holds the target, other than inside a longer word or number."""
    expected = target(case, options)
    if any(isinstance(each, dict | list) for each in acceptable(expected)):
        raise Undecided("The target is no text. Name one of its parts, as in `answers.text`.")
    spellings, given = _spellings(expected), _normal(answer)
    for each in spellings:
        # Or the article would pass for the target "A".
        folds = len(each) > 1 if options.ignore_case is None else options.ignore_case
        text, wanted = (given.casefold(), each.casefold()) if folds else (given, each)
        if span := _find(wanted, text):
            is_in_place = len(text) == len(given) == len(answer)
            reason = f"The answer includes {shown(each)}."
            return Finding(True, reason, span if is_in_place else None)
    return Finding(False, f"The answer does not include {_listed(spellings)}.")


def _find(wanted: str, text: str) -> tuple[int, int] | None:
    words = wanted.split()
    # Most answers are settled here, without compiling an expression for each target.
    if not words or not all(word in text for word in words):
        return None
    if len(words) > 1:
        spans = [each.span(1) for each in re.finditer(_spaced(words), text)]
    else:
        spans, at = [], -1
        while (at := text.find(wanted, at + 1)) >= 0:
            spans.append((at, at + len(wanted)))
    return next((span for span in spans if _stands_alone(text, *span)), None)


def _spaced(words: list[str]) -> str:
    return "(?=(" + r"\s+".join(map(re.escape, words)) + "))"


def _stands_alone(text: str, start: int, end: int) -> bool:
    before, first, last = text[max(start - 2, 0) : start], text[start], text[end - 1]
    after = text[end : end + 12]
    if first.isdecimal() and re.search(r"\d[.,/:]\Z|(?<!\w)[-.]\Z", before):
        return False
    if last.isdecimal() and re.match(r"\d|[,/:]\d|\.0*[1-9]", after):
        return False
    if _IS_LETTER.match(first) and _IS_LETTER.match(before[-1:]):
        return False
    # A unit may follow a number, as in 7kg.
    return last.isdecimal() or not (_IS_LETTER.match(last) and _IS_LETTER.match(after))


def _spellings(expected: Json) -> list[str]:
    """Return the acceptable texts, with 7 for a spreadsheet's 7.0, and a solution's `#### 7`."""
    spellings: list[str] = []
    for each in acceptable(expected):
        text = _normal(as_text(each))
        short = _WHOLE.fullmatch(text) or _WORKED.search(text)
        spellings += [short[1], text] if short else [text]
    if not any(spellings):
        raise Undecided("The target has only invisible characters.")
    return list(filter(None, spellings))


def _normal(text: str) -> str:
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", plain(text))).strip()


def _is_same_json(answer: str, expected: Json) -> bool:
    with suppress(ValueError, RecursionError):
        return _canonical(answer) == _canonical(json.dumps(expected))
    return False


def _canonical(text: str) -> str:
    """Write JSON so that 1.0 is 1. Python's own equality would also take `true` for 1."""
    value = json.loads(text, parse_float=lambda s: int(n) if (n := float(s)).is_integer() else n)
    return json.dumps(value, sort_keys=True)


def _listed(spellings: list[str]) -> str:
    return " or ".join(map(shown, spellings[:3])) + " or another" * (len(spellings) > 3)
