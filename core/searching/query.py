"""What a user searches for, and where it stands in a text.

Letter case is ignored, and so is whether an accent is one character or two.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from time import perf_counter
from typing import TypeAlias
from unicodedata import normalize

from openeval.core.errors import InputError
from openeval.core.events.secrets import mask_keys
from openeval.core.searching.prefilter import may_match, pattern_clues, text_clues

Span: TypeAlias = tuple[int, int]

_LONGEST = 10_000
_MOST_REPEATS = 100_000
_SECONDS_A_RECORD = 1.0
_SECONDS_A_BYTE = 1e-6
_LEAST_S = 0.002
"""Waiting for a busy machine uses up a record's time too, and must fail no quick search."""
_STEP = 200
_BREAK = re.compile(r"[\x00-\x7f\u4e00-\u9fff]")
"""Characters that never combine with the one before."""


class Query:
    """A plain text to look for. `query_of` makes one."""

    def __init__(self, text: str, secrets: Sequence[str]) -> None:
        self.text, self.secrets = text, secrets
        self._fold = lru_cache(1)(_folded)
        self._wanted = self._prepared(text)
        self._clues = text_clues(self._wanted)

    def may_match(self, stored: bytes) -> bool:
        """Tell whether a stored record is worth decoding."""
        return may_match(self._clues, stored)

    def begin(self, size: int) -> None:
        """Start on a record of this many bytes."""

    def occurs(self, text: str) -> bool:
        """Tell whether the query matches anywhere in a text. It is quicker than `spans`."""
        return self._wanted in (text.lower() if text.isascii() else self._prepared(text))

    def spans(self, text: str, gap: int = 0) -> list[Span]:
        """Return where the query matches, less what starts within `gap` of the last such place."""
        prepared, found, at = self._prepared(text), [], 0
        while at < len(prepared) and (span := self._next(prepared, at)):
            found.append(span)
            at = span[0] + gap if span[0] + gap > span[1] else span[1]
        if not found or text.isascii() or self._is_aligned(text, prepared):
            return found
        return _in_original(found, text, self._prepared)

    def shown(self, text: str) -> str:
        """Mask a text's secrets, which nothing would recognise once they are cut or marked."""
        return mask_keys(text, self.secrets) if self.secrets else text

    def _prepared(self, text: str) -> str:
        return text.lower() if text.isascii() else self._fold(text)[0]

    def _is_aligned(self, text: str, prepared: str) -> bool:
        return self._fold(text)[1]

    def _next(self, prepared: str, at: int) -> Span | None:
        start = prepared.find(self._wanted, at)
        return None if start < 0 else (start, start + len(self._wanted))


class _Pattern(Query):
    """A regular expression. It runs on `regex`, because `re` cannot be stopped."""

    def __init__(self, text: str, secrets: Sequence[str]) -> None:
        import regex

        self.text, self.secrets = text, secrets
        pattern = self._prepared(text)
        if _repeats(pattern) > _MOST_REPEATS:
            raise InputError(f"The regular expression repeats more than {_MOST_REPEATS:,} times.")
        try:
            compiled = regex.compile(pattern, regex.IGNORECASE | regex.MULTILINE)
        except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
            raise InputError(f"The regular expression is not valid: {error}.") from None
        self._search, self._clues = compiled.search, pattern_clues(pattern)
        self.begin(0)

    def begin(self, size: int) -> None:
        self._left = _SECONDS_A_RECORD + size * _SECONDS_A_BYTE

    def occurs(self, text: str) -> bool:
        return bool(text) and self._next(self._prepared(text), 0) is not None

    def _prepared(self, text: str) -> str:
        return text if text.isascii() else normalize("NFC", text)

    def _is_aligned(self, text: str, prepared: str) -> bool:
        return text == prepared

    def _next(self, prepared: str, at: int) -> Span | None:
        started = perf_counter()
        try:
            found = self._search(prepared, at, timeout=max(self._left, _LEAST_S))
        except (TimeoutError, MemoryError):
            raise InputError(
                "The regular expression takes too long, so the search has stopped. Repeats that "
                "can match the same text, as in (a+)+ or .*.*, are the usual cause."
            ) from None
        self._left -= perf_counter() - started
        if found is None:
            return None
        start, end = found.span()
        # A lookahead alone matches no character, so the next one stands for it.
        start = min(start, len(prepared) - 1)
        return start, max(end, start + 1)


def query_of(text: str, regex: bool = False, secrets: Sequence[str] = ()) -> Query:
    """Make a query, which never finds `secrets`. Raises `InputError` if it is empty or invalid."""
    if not text.strip():
        raise InputError("There is nothing to search for. Give a word or a phrase.")
    if len(text) > _LONGEST:
        raise InputError(f"A search has at most {_LONGEST:,} characters.")
    return (_Pattern if regex else Query)(text, secrets)


def _folded(text: str) -> tuple[str, bool]:
    """Return a text without its letter case, and whether each character has kept its place."""
    composed = normalize("NFC", text)
    prepared = normalize("NFC", folded := composed.casefold())
    return prepared, len(prepared) == len(text) and composed == text and prepared == folded


def _repeats(pattern: str) -> int:
    """Bound the copies that `regex` makes of a counted repeat, since compiling has no timeout."""
    counts = [(group, int(n)) for group, n in re.findall(r"(\)?)\s*\{\s*(\d{1,12})", pattern)]
    nested = prod(max(n, 1) for group, n in counts if group)
    return nested * max((n for group, n in counts if not group), default=1)


def _in_original(spans: list[Span], text: str, prepared: Callable[[str], str]) -> list[Span]:
    """Move spans from a prepared text to the text itself, a piece at a time."""
    starts, offsets = [0], [0]
    while starts[-1] < len(text):
        cut = found.start() if (found := _BREAK.search(text, starts[-1] + _STEP)) else len(text)
        offsets.append(offsets[-1] + len(prepared(text[starts[-1] : cut])))
        starts.append(cut)

    def source(offset: int) -> int:
        """Return the index of the character that gave the one at an offset."""
        if (n := bisect_right(offsets, offset) - 1) == len(starts) - 1:
            return len(text)
        piece = text[starts[n] : starts[n + 1]]
        ends = range(1, len(piece) + 1)
        return starts[n] + bisect_right(
            ends, offset - offsets[n], key=lambda end: len(prepared(piece[:end]))
        )

    return [(source(start), max(source(end), source(end - 1) + 1)) for start, end in spans]
