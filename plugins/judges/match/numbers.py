"""The mode `number`."""

import re
from collections.abc import Mapping
from fractions import Fraction
from math import isfinite

from openeval import Json, as_text
from openeval.plugins.judges.match.characters import plain
from openeval.plugins.judges.match.finding import Finding, Undecided, shown
from openeval.plugins.judges.match.marks import last_mark
from openeval.plugins.judges.match.numerals import Numeral, numerals
from openeval.plugins.judges.match.options import Options
from openeval.plugins.judges.match.targets import acceptable, target

# Markdown's headings start alike, so words may follow the number only on the last line.
_HASHES = re.compile(r"(?m)####[ \t]*([^\sA-Za-z#]+(?=[ \t\r]*$)|[^\sA-Za-z#]*\d [A-Za-z ]+\.?\Z)")
_STATED = re.compile(
    r"""(?im)(?=[a答])(?:\banswer[*"]*(?: is\b:?| ?[:=])|^A:|答案[是为:]+)"""
    r"""(?:[\s*_"`]|\$(?=[$\\])|\\[(\[])*"""
    r"(?:(?:about|approximately|exactly) )?"
)
_SECOND_THOUGHT = re.compile(
    r"(?i)\b(?:wait|actually|but|however|instead|sorry|mistake|correction|wrong|incorrect"
    r"|re-?(?:check|calculat|comput)\w*|then|so|therefore|thus|final(?:ly)?|no(?=[,.!]))\b"
)
_ARITHMETIC = re.compile(r"\s*(?:[-+*×x÷/=]|\\times|\\cdot|\\div)\s*[\d$(\\]")
_CIRCUMSTANCE = re.compile(
    r"[^.=:\n]{0,60}\b(?:in|within|for|per|after|over|on|at|with|each|every)"
    r"(?: the| all| all the| his| her| their)? \S*"
)
_EITHER = re.compile(r"[*$ ]*,? (?:or|to) (?:maybe |perhaps )?[*$]*|-")
_DECORATION = re.compile(
    r"\\(?:text\w*|math\w+|mbox|displaystyle|left|right|circ|approx|quad)|\^\{?\d?|\\[,;! $%()\[\]]"
)
_SOLUTIONS = re.compile(r"=.*(?:,|\bor\b|\band\b)")
_PAIR = re.compile(r"[(\[] *-?\d+,\d+ *(?:\\right)?[)\]]")
_MATHS = re.compile(r"[\\+<>≤≥√π∞!]|\d")
_FLOAT_NOISE = Fraction(1, 10**12)


def match_number(answer: str, case: Mapping[str, Json], options: Options) -> Finding:
    """Find whether the number that the answer gives equals the target."""
    targets = [_expected(each, options) for each in acceptable(target(case, options))]
    wanted = " or ".join(shown(written) for written, _ in targets[:3])
    given = _given(plain(answer), options)
    if given is None:
        return Finding(False, f"The answer has no number. The target is {wanted}.")
    written = shown(answer[slice(*given.span)])
    if given.value is None:
        reason = f"The answer, at {written}, is not one number. The target is {wanted}."
        return Finding(False, reason, given.span)
    for spelt, expected in targets:
        if _is_equal(given, expected, options):
            if given.is_vague:
                raise Undecided(
                    f"The answer's {written} may be no number. Ask for a last line such as "
                    "'Answer: 7', or override this score."
                )
            reason = f"The answer {written} equals the target {shown(spelt)}."
            return Finding(True, reason, given.span)
    for spelt, expected in targets:
        if given.rival and _is_equal(given.rival, expected, options):
            passage = shown(answer[given.rival.span[0] : given.span[1]])
            raise Undecided(
                f"Either number of {passage} may be the answer. Ask for a last line such as "
                "'Answer: 7', or override this score."
            )
        if _is_equal(_doubted(given), expected, options) or _is_equal(
            given, _doubted(expected), options
        ):
            raise Undecided(
                f"The answer {written} may or may not mean the target {shown(spelt)}. If a point "
                'is the doubt, set decimal = "." or ",". Otherwise override this score.'
            )
    return Finding(False, f"The answer is {written}, and the target is {wanted}.", given.span)


def _expected(value: Json, options: Options) -> tuple[str, Numeral]:
    """Return a target's number, as written and as read."""
    if type(value) is int or (isinstance(value, float) and isfinite(value)):
        return str(value), Numeral((0, 0), Fraction(str(value)))
    text = plain(as_text(value)).strip()
    if text.isdecimal() and len(text) < 100:
        return text, Numeral((0, 0), Fraction(int(text)))
    if isinstance(value, str):
        found = numerals(text, options.decimal)
        number = _marked(text, options) or _stated(text, found) or _only(text, 0, None, options)
        if number.value is not None:
            return text[slice(*number.span)], number
    raise Undecided(f"The target {shown(text)} is not one number.")


def _given(text: str, options: Options) -> Numeral | None:
    """Return the number that the text marks as its answer, or else its last."""
    if marked := _marked(text, options):
        return marked
    if not (found := numerals(text, options.decimal)):
        return None
    number = _stated(text, found) or _last(text, found)
    at = [each.span for each in found].index(number.span)
    for first, second in zip(found[max(at - 1, 0) : at + 1], found[max(at, 1) :], strict=False):
        is_change = text[: first.span[0]].endswith("from ")
        is_either = _EITHER.fullmatch(text, first.span[1], second.span[0]) and not is_change
        if is_either and not _is_equal(first, second, Options(tolerance=0.01)):
            return Numeral((first.span[0], second.span[1]), None)
    return number


def _marked(text: str, options: Options) -> Numeral | None:
    hashes = [each.span(1) for each in _HASHES.finditer(text) if re.search(r"\d", each[1])]
    span = max(filter(None, [last_mark(text), *hashes]), default=None)
    if span and text.endswith(">", 0, span[0]):
        # A tag may hold a whole sentence.
        inner = _given(" " * span[0] + text[slice(*span)], options)
        return inner or Numeral(span, None)
    return _only(text, *span, options) if span else None


def _only(text: str, start: int, end: int | None, options: Options) -> Numeral:
    """Read a passage that should be one number, with at most a unit, words or `x =` beside it."""
    passage = text[start:end]
    whole = start, start + len(passage)
    left, _, right = passage.rpartition("=")
    found = numerals(right, options.decimal)
    if len(found) != 1 or _SOLUTIONS.search(left) or _PAIR.search(right):
        return Numeral(whole, None)
    first, last = found[0].span
    beside = f"{right[:first].strip().removeprefix('+')} {right[last:].rstrip('!')}"
    if _MATHS.search(_DECORATION.sub("", beside)):
        return Numeral(whole, None)
    shift = whole[1] - len(right)
    # In a box, a space may follow the sign.
    if found[0].value is not None and re.fullmatch(r"\s*-\s+", right[:first]):
        return found[0]._replace(span=whole, value=-found[0].value, doubt=None)
    return found[0]._replace(span=(shift + first, shift + last))


def _stated(text: str, found: list[Numeral]) -> Numeral | None:
    """Return the number after the last "The answer is", unless the text goes on to revise it."""
    if not (statements := list(_STATED.finditer(text))):
        return None
    start = statements[-1].end()
    number = next((each for each in found if 0 <= each.span[0] - start <= 1), None)
    if number is None or _ARITHMETIC.match(text, number.span[1]):
        return None
    # Or it is the first item of a numbered list, or opens a calculation.
    rest = text[number.span[1] :]
    if re.match(r"[.)] .*\n+\s*2[.)] |[^.,;(\n]*=", rest) and not re.match(r"\W*because", rest):
        return None
    return None if _SECOND_THOUGHT.search(text, number.span[1], found[-1].span[0]) else number


def _last(text: str, found: list[Numeral]) -> Numeral:
    """Return the last number, or the 64 of "$64 for 16 cups" if that is bold or just worked out."""
    if len(found) < 2 or not _CIRCUMSTANCE.fullmatch(text, found[-2].span[1], found[-1].span[0]):
        return found[-1]
    *earlier, number, last = found
    is_bold, is_last_bold = (text.endswith("**", 0, each.span[0]) for each in (number, last))
    if is_bold or is_last_bold:
        return last if is_last_bold else number
    results = [each for each in earlier if "=" in text[max(each.span[0] - 4, 0) : each.span[0]]]
    is_given = any(each.value == last.value for each in earlier)
    if is_given and results and results[-1].value == number.value:
        return number
    counts_things = re.match(r"\d+ [a-z]", text[last.span[0] : last.span[1] + 2])
    return last._replace(rival=number) if counts_things else last


def _doubted(number: Numeral) -> Numeral:
    return number._replace(value=number.doubt)


def _is_equal(given: Numeral, expected: Numeral, options: Options) -> bool:
    """Compare two numbers. Beside a plain number, 50% is both 50 and 0.5."""
    if given.value is None or expected.value is None:
        return False
    if given.value == expected.value:
        return True
    pairs = [(given.value, expected.value)]
    if given.is_percent != expected.is_percent:
        pairs.append((given.value * Fraction(100) ** (-1 if given.is_percent else 1), pairs[0][1]))
    allowed = Fraction(str(options.tolerance))
    for one, other in pairs:
        are_whole = one.denominator == other.denominator == 1
        if abs(one - other) <= max(allowed, 0 if are_whole else abs(other) * _FLOAT_NOISE):
            return True
    return False
