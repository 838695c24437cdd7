"""Rules out a stored record by its bytes, before it is decoded. It never loses a match."""

import re
import warnings
from collections.abc import Iterator
from re import _parser  # type: ignore[attr-defined]
from typing import Any, TypeAlias

Clues: TypeAlias = list[list[bytes]]
"""A match holds a word of each list. The words are ASCII letters, which JSON never escapes."""

_ASCII = bytes(range(128))
_HIDES_ASCII = re.compile("[\xdf\u0130\u0131\u0149\u017f\u1e96-\u1e9e\u212a\ufb00-\ufb06\u01f0]")
"""What may match ASCII letters when case is ignored, as ß matches ss."""
_THEIR_BYTES = b"\xc3\xc4\xc5\xc7\xe1\x84\xef"
"""In UTF-8 each of those has one of these, and quotation marks and dashes have none."""
_MARKS = re.compile("[\u0300-\u036f]")
_OTHER_SYNTAX = re.compile(r"\{(?!\d*,?\d*\})|\[:|\(\?[a-zA-Z-]*x")
"""What `re` parses, but not as `regex` does: fuzzy matching, POSIX classes and free spacing."""


def may_match(clues: Clues, stored: bytes) -> bool:
    """Tell whether a record's bytes leave a match possible."""
    if not clues:
        return True
    lowered = stored.lower()
    if all(any(word in lowered for word in words) for words in clues) or b"\\u" in stored:
        return True
    return any(map(stored.__contains__, _THEIR_BYTES)) and bool(
        _HIDES_ASCII.search(stored.translate(None, _ASCII).decode("utf-8", "replace"))
    )


def text_clues(text: str) -> Clues:
    """Return the clues of a plain text, whose case is already folded."""
    # An accent that cannot compose may leave a bare letter where the record has an accented one.
    words = [] if _MARKS.search(text) else re.findall("[a-z]+", text)
    return [[word.encode()] for word in sorted(words, key=len, reverse=True)[:3]]


def pattern_clues(pattern: str) -> Clues:
    """Return the clues of a regular expression, or none where they are in doubt."""
    if _OTHER_SYNTAX.search(pattern) or not pattern.isascii():
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            return sorted(_required(_parser.parse(pattern)), key=_strength, reverse=True)[:3]
    except (re.error, ValueError, OverflowError, RecursionError):
        return []


def _required(parsed: Any) -> Iterator[list[bytes]]:
    literals = "".join(chr(value) if kind is _parser.LITERAL else " " for kind, value in parsed)
    yield from ([word.lower().encode()] for word in re.findall("[A-Za-z]+", literals))
    for kind, value in parsed:
        is_repeat = kind in (_parser.MAX_REPEAT, _parser.MIN_REPEAT)
        if kind is _parser.SUBPATTERN or (is_repeat and value[0]):
            yield from _required(value[-1])
        elif kind is _parser.BRANCH:
            best = [max(_required(each), key=_strength, default=[]) for each in value[1]]
            if all(best):
                yield [word for words in best for word in words]


def _strength(words: list[bytes]) -> int:
    return min(map(len, words))
