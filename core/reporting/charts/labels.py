"""Fits text to a width. SVG neither wraps nor measures, so widths are estimates for DejaVu Sans."""

import re
from functools import lru_cache
from unicodedata import category, east_asian_width

from openeval.core.text import one_line

_BOLD = 1.14
_WORDS = re.compile(r"[^ /_#-]*[ /_#-]|[^ /_#-]+")


@lru_cache(maxsize=4096)
def _ems(character: str) -> float:
    if category(character) in ("Mn", "Me", "Cf"):
        return 0
    if east_asian_width(character) in "WF" or character in "mMW%@…—жшщюыфЖШЩЮЫФ":
        return 1
    if character in " .,:;!|'/\\()[]-·ijlIftr":
        return 0.36
    return 0.74 if character.isupper() or character in "w#&+=<>" else 0.63


def text_width(text: str, size: float, bold: bool = False) -> float:
    """Estimate the width of text in pixels."""
    return sum(map(_ems, text)) * size * (_BOLD if bold else 1)


def fit(text: str, width: float, size: float, lines: int = 1, bold: bool = False) -> list[str]:
    """Wrap text, and cut the start of the last line if need be: names often differ at the end."""
    room, rest, done = width / size / (_BOLD if bold else 1), one_line(text), list[str]()
    while len(done) < lines - 1 and (head := _head(rest, room)) != rest:
        whole_words = "".join(_WORDS.findall(rest[: len(head) + 1])[:-1])
        head = whole_words if len(whole_words) > len(head) / 3 else head
        done.append(head.strip())
        rest = rest[len(head) :].lstrip()
    if _head(rest, room) != rest:
        start = "" if done else _head(rest, (room - 1) / 2)
        rest = f"{start}…{_head(rest[::-1], room - 1 - text_width(start, 1))[::-1]}"
    return [*done, rest]


def _head(text: str, ems: float) -> str:
    for index, character in enumerate(text):
        if (ems := ems - _ems(character)) < -1e-6:
            return text[:index]
    return text
