"""Cuts a long text for the terminal or a page, and keeps count of what is left out."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, TypeAlias

from openeval.core.codec import address_of, encode_text

Span: TypeAlias = tuple[int, int]

_AROUND_A_QUOTE = 600
_AROUND_A_CHANGE, _MOST_CHANGES = 120, 30
_LONGEST_LINE = 120
_SHORTEST_GAP = 80
"""Fewer characters take less room than the note that they are left out."""


class Piece(NamedTuple):
    """A stretch of a text: shown, marked as a quote, or left out."""

    kind: Literal["shown", "quote", "gap"]
    text: str


def key_of(text: str) -> str:
    """Name a cut in a URL, so that a link undoes it even when the page around it has changed."""
    return address_of(encode_text(text))[:10]


def pieces(
    text: str, limit: int | None, quote: str | None = None, changes: Sequence[Span] = ()
) -> list[Piece]:
    """Keep about `limit` characters: the start, the end, where failures are, and around `quote`.

    `changes`, which are in order, are marked in place of a quote, and are most of what is kept.
    """
    start = text.find(quote) if quote else -1
    marked = [(start, start + len(quote))] if quote and start >= 0 else changes
    if limit is None:
        return list(_shown(text, 0, len(text), marked))
    if changes:
        edges = [
            0,
            *(n for each in changes[:_MOST_CHANGES] for n in each),
            changes[-1][1],
            len(text),
        ]
        kept = [(n - _AROUND_A_CHANGE, n + _AROUND_A_CHANGE) for n in edges]
    else:
        kept = [(0, limit * 3 // 4), (len(text) - limit // 4, len(text))]
        kept += [(begin - _AROUND_A_QUOTE, end + _AROUND_A_QUOTE) for begin, end in marked]
    found, first, last = list[Piece](), 0, 0
    for begin, end in sorted(kept):
        if begin - last >= _SHORTEST_GAP:
            last, begin = _between_words(text, last, begin)
            found += [*_shown(text, first, last, marked), Piece("gap", text[last:begin])]
            first = begin
        last = max(last, end)
    return [*found, *_shown(text, first, last, marked)]


def _between_words(text: str, start: int, end: int) -> tuple[int, int]:
    """Narrow a gap to whole lines, or else whole words, where their ends are near."""
    reach = min(_LONGEST_LINE, (end - start) // 3)
    starts = (text.find(each, start, start + reach) for each in "\n ")
    ends = (text.rfind(each, end - reach, end) + 1 for each in "\n ")
    return next((n for n in starts if n >= 0), start), next(filter(None, ends), end)


def _shown(text: str, first: int, last: int, marked: Sequence[Span]) -> Iterator[Piece]:
    for start, end in marked:
        if (start := max(start, first)) < (end := min(end, last)):
            yield Piece("shown", text[first:start])
            yield Piece("quote", text[start:end])
            first = end
    yield Piece("shown", text[first:last])
