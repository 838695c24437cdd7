"""Tells from a `judge.ts` that it gives tags, and no score."""

import re
from collections.abc import Iterator, Sequence

from openeval.plugins._shared.typescript.imports import ImportGraph
from openeval.plugins._shared.typescript.tokens import Token
from openeval.unstable import TagDefinition, tags_named

_MAY_SCORE = re.compile(r"\b(?:scores|grade|parse|assign|fromEntries)\b|^\.\.\.$")
_DEPTH = {"{": 1, "(": 1, "[": 1, "}": -1, ")": -1, "]": -1}


def sole_tags(graph: ImportGraph, tokens: Sequence[Token]) -> tuple[TagDefinition, ...] | None:
    """Return the tags that it names, if it returns `{ tags … }` and has no way to make scores."""
    words = (token.text for module in graph.modules.values() for token in module or ())
    if graph.packages or None in graph.modules.values() or any(map(_MAY_SCORE.search, words)):
        return None
    texts = [token.text.strip("\"'") for token in tokens]
    starts = [
        at + 3
        for at in range(len(texts))
        if texts[at] in ("return", "(") and texts[at + 1 : at + 3] == ["{", "tags"]
    ]
    return tags_named(name for at in starts for name in _keys(texts[at:])) if starts else None


def _keys(texts: Sequence[str]) -> Iterator[str]:
    """Yield the keys of the object that follows a colon."""
    if list(texts[:2]) != [":", "{"]:
        return
    depth = 0
    for before, text, after in zip(texts[1:], texts[2:], texts[3:], strict=False):
        if not (depth := depth + _DEPTH.get(before, 0)):
            return
        if depth == 1 and before in ("{", ",") and after in (":", ",", "}"):
            yield text
