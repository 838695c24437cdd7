"""Finds the numbers in a text, however they are written."""

import re
import unicodedata
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from typing import Literal, NamedTuple

_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALES |= {"trillion": 10**12, "k": 10**3, "万": 10**4, "亿": 10**8}
_GAP = r"(?:[ ~]|\\[,;! ])"
_CURRENCY = r"(?:\\?\$|[€£¥₹₩₽])"
_DIGITS = (
    r"(?:\d{1,3}(?:(?:[ '_]|\\[, ])\d{3}(?!\d))+(?:[.,]\d+)?"
    r"|\d+(?:(?:[.,]|\{,\}|,\\!\s?)\d+)*|(?<![\w.)])\.\d+)"
)
_POWER = r"(?:\^\{\s*[-+]?\d+\s*\}|\^\([-+]?\d+\)|\^[-+]?\d+|⁻?[⁰¹²³⁴-⁹]+)"
_NUMERAL = re.compile(
    rf"""
    (?=[-\d$\\.€£¥₹₩₽¼-¾⅐-⅞]|ne|mi)
    (?P<minus>(?<![A-Za-z\d)\]}}%-])-(?:\ (?=\\[dt]?frac))?|\b(?:negative|minus(?<!\d\ minus))\ )?
    (?:{_CURRENCY}\ ?(?P<late_minus>-(?=\d))?)?
    (?:
        (?P<other>\d+(?::\d+)+|\d+/\d+/\d+|\d{{4}}-\d\d-\d\d)
      | (?:(?P<whole>\d+){_GAP}?)?
        (?: \\[dt]?frac\s*(?:\{{\s*(?P<top>-?{_DIGITS})\s*\}}|(?P<top1>\d))
            \s*(?:\{{\s*(?P<bottom>-?{_DIGITS})\s*\}}|(?P<bottom1>\d))
          | (?P<vulgar>[¼-¾⅐-⅞]) )
      | (?:(?P<whole1>\d+)\ (?:and\ )?(?=\d\d?/\d))?
        (?P<digits>{_DIGITS})
        (?: \ ?/\ ?(?P<divisor>{_DIGITS})
          | e(?P<exponent>[-+]?\d+)
          | \s?(?:[x×*·]|\\times|\\cdot)\s?10(?P<tens>{_POWER})
          | (?P<power>{_POWER}) )?
    )
    (?: {_GAP}?(?:\\text\{{\s?)?
        (?: (?P<percent>\\?%|per\ ?cent\b)
          | (?P<scale>(?:hundred|thousand|[mb]illion|trillion)\b|(?<=\d)(?-i:k)\b|[万亿]) ) )?
    """,
    re.VERBOSE | re.IGNORECASE,
)
_IN_NAME = re.compile(r"(?:(?<![\\A-Za-z])[A-Za-z]+|[A-Z]{2}-|[\^_][{(]?-?)\Z")
_CURRENCY_CODE = re.compile(r"(?:USD|EUR|GBP|INR|Rs|RM)\Z")
_IN_FORMULA_BEFORE = re.compile(
    r"(?:(?:√|\\?sqrt(?:\[\d\])?|\\(?:log|ln|sin|cos|tan)|\\pm|±)\s?[{(]?|frac\{|\}\{|[\w}]/)\Z"
)
_IN_FORMULA_AFTER = re.compile(r"\s?(?:√|π|\\sqrt|\\pi\b|\^(?!\{?\\circ))|[xyni]\b")
_GROUPED = {
    ".": re.compile(r"[^\D0]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?"),
    ",": re.compile(r"[^\D0]\d{0,2}(?:\.\d{3})+(?:,\d+)?"),
}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_LONGEST, _HIGHEST_POWER = 300, 400

_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_TEENS = "fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_WORDS = {word: n for n, word in enumerate(f"{_ONES} {_TEENS}".split())}
_WORDS |= {word: 10 * n for n, word in enumerate(_TENS.split(), 2)}
_WORD, _BIG = "|".join(_WORDS), "hundred|thousand|million|billion"
_SPELT = re.compile(
    rf"(?i)\b(?P<minus>(?:minus|negative) )?(?:{_WORD}|a(?= (?:{_BIG})))\b"
    rf"(?:[ -](?:{_WORD}|(?:{_BIG})(?: and(?= (?:{_WORD})\b))?)\b)*"
    r"(?P<part>[ -](?:point|and a half|half|halves|thirds?|quarters?|fourths?|fifths?|dozen)\b)?"
)
_LEADS = (
    "is|are|was|were|be|equals|has|have|had|only|just|exactly|gets?|gives?|leaves?|leaving|needs?"
)
_PRONOUN_BEFORE = re.compile(
    r"(?i)\b(?:no|the|this|that|which|each|any|every"
    r"|(?:is|was|\w+'s|what|such) an?(?: very| \w+ly| pretty)? \w+) \Z"
)
_PRONOUN_AFTER = re.compile(r"(?i) (?:of|can|moment)\b")
_COUNT_BEFORE = re.compile(rf"(?i)(?:\b(?:{_LEADS})|'s|[:=])[\s*_\"]*\Z")


class Numeral(NamedTuple):
    """One number of a text."""

    span: tuple[int, int]
    value: Fraction | None
    """None for a time, a date, or part of a formula."""
    is_percent: bool = False
    doubt: Fraction | None = None
    """What its writer may have meant instead: 1000 by 1.000, or 5 by 5 million."""
    rival: "Numeral | None" = None
    """The number before it, if that may be the answer instead: the 64 of "$64 for 16 cups"."""
    is_vague: bool = False
    """Whether it may be no number at all, as the last word of "Ask the next one"."""


def numerals(text: str, decimal: str | None) -> list[Numeral]:
    """Return the numbers in order. Those in words count only where there are none in digits."""
    found = []
    for each in _NUMERAL.finditer(text):
        start, end = span = each.span()
        # Only the word before it matters, and few such words differ, so they are remembered.
        before = text[max(start - 12, 0) : start]
        place = _place(before[before.rfind(" ", 0, -1) + 1 :], text[start].isdigit())
        if place == "formula" or _IN_FORMULA_AFTER.match(text, end):
            found.append(Numeral(span, None))
        elif place == "prose":
            found.append(Numeral(span, *_read(each[0], decimal)))
    return found or list(_spelt(text))


@lru_cache(4096)
def _place(before: str, starts_with_digit: bool) -> Literal["formula", "name", "prose"]:
    """Tell what a number is part of, by what precedes it. A name is such as CO2 or m^2."""
    if _IN_FORMULA_BEFORE.search(before):
        return "formula"
    is_attached = starts_with_digit or before.endswith(("^", "^{", "^("))
    is_name = is_attached and _IN_NAME.search(before) and not _CURRENCY_CODE.search(before)
    return "name" if is_name else "prose"


@lru_cache(4096)
def _read(written: str, decimal: str | None) -> tuple[Fraction | None, bool, Fraction | None]:
    """Return a numeral's `value`, `is_percent` and `doubt`."""
    if not (found := _NUMERAL.fullmatch(written)):
        return None, False, None
    try:
        value = _magnitude(found, decimal)
    except (ValueError, ZeroDivisionError):
        return None, False, None
    value, doubt = -value if found["minus"] or found["late_minus"] else value, None
    if scale := found["scale"]:
        value, doubt = value * _SCALES[scale.lower()], value
    elif decimal is None and _THOUSANDS.fullmatch(found["digits"] or ""):
        doubt = value * 1000
    return value, bool(found["percent"]), doubt


def _magnitude(found: re.Match[str], decimal: str | None) -> Fraction:
    if found["other"] or len(found[0]) > _LONGEST:
        raise ValueError
    whole = int(found["whole"] or found["whole1"] or 0)
    if found["vulgar"]:
        return whole + Fraction(unicodedata.normalize("NFKC", found["vulgar"]).replace("⁄", "/"))
    value = _decimal(found["digits"] or found["top"] or found["top1"], decimal)
    if divisor := found["divisor"] or found["bottom"] or found["bottom1"]:
        return whole + value / _decimal(divisor, decimal)
    if power := found["exponent"] or found["tens"] or found["power"]:
        times = int(unicodedata.normalize("NFKC", power).replace("−", "-").strip("^{}() "))
        if abs(times) > _HIGHEST_POWER:
            raise ValueError
        return value**times if found["power"] else value * Fraction(10) ** times
    return value


def _decimal(written: str, decimal: str | None) -> Fraction:
    """Read digits and separators. Raise `ValueError` for a list, such as 1,2,3."""
    sign = -1 if written.startswith("-") else 1
    digits = re.sub(r"\\[,! ]|[-\s'_{}]", "", written)
    # With only one reading, as in 1.234,5 or 1,234.5, the setting does not matter.
    for mark in (",", ".") if decimal == "," else (".", ","):
        grouping = "," if mark == "." else "."
        if grouping not in digits or _GROUPED[mark].fullmatch(digits):
            bare = digits.replace(grouping, "").replace(mark, ".")
            if bare.count(".") <= 1:
                return sign * Fraction(bare)
    raise ValueError


def _spelt(text: str) -> Iterator[Numeral]:
    """Yield the numbers in words. A lone "one" may be a pronoun, which only its neighbours tell."""
    last = None
    for found in _SPELT.finditer(text):
        start, end = span = found.span()
        before, is_lone = text[max(start - 40, 0) : start], found[0].lower() == "one"
        if is_lone and (_PRONOUN_BEFORE.search(before) or _PRONOUN_AFTER.match(text, end)):
            continue
        is_in_prose = re.search(r"\w \Z", before) or re.match(r" \w+ \w", text[end : end + 40])
        if is_lone and is_in_prose and not _COUNT_BEFORE.search(before):
            yield Numeral(span, Fraction(1), rival=last, is_vague=True)
            continue
        whole = None if found["part"] else _whole_number(re.split("[ -]", found[0].lower()))
        sign = -1 if found["minus"] else 1
        yield (last := Numeral(span, None if whole is None else Fraction(sign * whole)))


def _whole_number(words: list[str]) -> int | None:
    """Return what words spell, as a number or a year, or None for a row such as "one two"."""
    total = part = 0
    before: list[int] = []
    for word in words:
        if word in _SCALES and not part:
            return None
        if word == "hundred":
            part *= 100
        elif word in _SCALES:
            total, part = total + part * _SCALES[word], 0
        elif (number := 1 if word == "a" else _WORDS.get(word)) is not None:
            if part % 100 and not (part % 100 >= 20 and part % 10 == 0 and number < 10):
                before.append(total + part)
                total = part = 0
            part += number
    if not before:
        return total + part
    halves = [*before, total + part]
    is_year = len(halves) == 2 and 10 <= halves[0] <= 20 and 10 <= halves[1] <= 99
    return 100 * halves[0] + halves[1] if is_year else None
