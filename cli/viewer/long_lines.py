"""Finds what changed within a diff's long lines, so that a page folds away only the rest."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, groupby

from openeval.cli.cuts import Span
from openeval.cli.viewer.line_matching import shared_lines

_WORDS = re.compile(r"\w+|\W")
_MOST_WORDS = 50_000
_MOST_BY_WORDS = 4
"""So many pairs on a page are compared by words, which may be slow."""


def changes_within(
    signs: Sequence[str], texts: Sequence[str], shown: range, limit: int
) -> dict[int, Sequence[Span]]:
    """Return the stretches that differ in each `shown` line that is folded, by its index there.

    In a block of changes, the long lines that were removed and those added are paired in order.
    """
    found: dict[int, Sequence[Span]] = {}
    for _, block in groupby(range(len(texts)), lambda n: signs[n] == " "):
        long = [n for n in block if len(texts[n]) > limit // 2]
        removed, added = ([n for n in long if signs[n] == sign] for sign in "-+")
        for old, new in zip(removed, added, strict=False):
            if (old in shown or new in shown) and max(len(texts[old]), len(texts[new])) > limit:
                changes = _changes(texts[old], texts[new], len(found) < 2 * _MOST_BY_WORDS)
                found[old - shown.start], found[new - shown.start] = zip(*changes, strict=True)
    return found


def _changes(old: str, new: str, by_words: bool) -> list[tuple[Span, Span]]:
    """Find the first difference and the last, and with `by_words` those between them."""
    whole = _trimmed(old, new, (0, len(old)), (0, len(new)))
    if not by_words:
        return [whole]
    a, b = _WORDS.findall(old, *whole[0]), _WORDS.findall(new, *whole[1])
    pairs = shared_lines(a, b) if max(len(a), len(b)) <= _MOST_WORDS else None
    at_a = list(accumulate(map(len, a), initial=whole[0][0]))
    at_b = list(accumulate(map(len, b), initial=whole[1][0]))
    found, i, j = [], 0, 0
    for x, y in [*(pairs or ()), (len(a), len(b))]:
        if (i, j) != (x, y):
            found.append(_trimmed(old, new, (at_a[i], at_a[x]), (at_b[j], at_b[y])))
        i, j = x + 1, y + 1
    return found or [whole]


def _trimmed(old: str, new: str, left: Span, right: Span) -> tuple[Span, Span]:
    a, b = old[slice(*left)], new[slice(*right)]
    head = _same_start(a, b)
    tail = _same_start(a[head:][::-1], b[head:][::-1])
    return (left[0] + head, left[1] - tail), (right[0] + head, right[1] - tail)


def _same_start(a: str, b: str) -> int:
    """Count the characters with which both begin."""
    return bisect_left(range(min(len(a), len(b))), True, key=lambda n: a[: n + 1] != b[: n + 1])
