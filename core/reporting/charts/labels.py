"""Fits text to a width. SVG neither wraps nor measures, so widths are estimates for DejaVu Sans."""

import re
from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from os.path import commonprefix
from unicodedata import category, east_asian_width

from openeval.core.text import one_line

_BOLD = 1.14
_WORDS = re.compile(r"[^ /_#-]*[ /_#-]|[^ /_#-]+")
_PIECES = re.compile(r"[^ /_#-]{1,8}[ /_#-]?|[ /_#-]")
"""A name is shortened by whole pieces: its words, or parts of the long ones."""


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
    room = _room(width, size, bold)
    *done, rest = _wrapped(one_line(text), room, lines)
    if _head(rest, room) != rest:
        start = "" if done else _head(rest, (room - 1) / 2)
        rest = f"{start}…{_head(rest[::-1], room - 1 - text_width(start, 1))[::-1]}"
    return [*done, rest]


def fit_apart(
    names: Sequence[str], width: float, size: float, lines: int = 1, bold: bool = False
) -> list[list[str]]:
    """Wrap names that are read together, and shorten each around what tells it from the others.

    Different names never get the same label: where there is no other way, they are numbered.
    """
    room = _room(width, size, bold)

    def fits(text: str) -> bool:
        last = _wrapped(text, room, lines)[-1]
        return _head(last, room) == last

    pieces = {name: _PIECES.findall(one_line(name)) for name in names}
    forks = _forks(pieces)
    for is_numbered in (False, True):
        labels = {}
        for number, (name, own) in enumerate(pieces.items(), 1):
            text = _shortened(own, forks[name], f" [{number}]" if is_numbered else "", fits)
            labels[name] = _wrapped(text, room, lines)
        if len({"".join(each) for each in labels.values()}) == len(labels):
            break
    return [labels[name] for name in names]


def _forks(pieces: Mapping[str, list[str]]) -> dict[str, list[int]]:
    """Find the pieces at which each name parts from others, its nearest neighbours first."""
    forks, groups = {name: list[int]() for name in pieces}, [list(pieces)]
    while groups:
        group = groups.pop()
        at = len(commonprefix([pieces[name] for name in group]))  # noqa: RUF071
        branches = defaultdict[str, list[str]](list)
        for name in (name for name in group if at < len(pieces[name])):
            forks[name].insert(0, at)
            branches[pieces[name][at]].append(name)
        groups += [branch for branch in branches.values() if len(branch) > 1]
    return forks


def _shortened(
    pieces: list[str], forks: list[int], suffix: str, fits: Callable[[str], bool]
) -> str:
    """Keep the forks, the last piece, and as much around the first fork as there is room for."""

    def text(kept: Container[int]) -> str:
        runs = groupby(range(len(pieces)), lambda at: at in kept)
        parts = ("".join(pieces[at] for at in run) if keep else "…" for keep, run in runs)
        return "".join(parts) + suffix

    if fits(whole := "".join(pieces) + suffix):
        return whole
    kept, centre = set[int](), forks[0] if forks else 0
    for at in (*forks, len(pieces) - 1):
        if fits(text(kept | {at})):
            kept.add(at)
    for at in sorted(range(len(pieces)), key=lambda at: abs(at - centre)):
        if not fits(text(kept | {at})):
            break
        kept.add(at)
    return text(kept)


def _room(width: float, size: float, bold: bool) -> float:
    return width / size / (_BOLD if bold else 1)


def _wrapped(text: str, room: float, lines: int) -> list[str]:
    """Break text into lines of `room` ems. The last has all that is left, however long."""
    done = list[str]()
    while len(done) < lines - 1 and (head := _head(text, room)) != text:
        whole_words = "".join(_WORDS.findall(text[: len(head) + 1])[:-1])
        head = whole_words if len(whole_words) > len(head) / 3 else head
        done.append(head.strip())
        text = text[len(head) :].lstrip()
    return [*done, text]


def _head(text: str, ems: float) -> str:
    for index, character in enumerate(text):
        if (ems := ems - _ems(character)) < -1e-6:
            return text[:index]
    return text
