"""Reads from a `judge.ts` which tags it returns, and whether it may return scores."""

import re
from collections.abc import Sequence

from openeval.plugins._shared.typescript.imports import ImportGraph
from openeval.plugins._shared.typescript.tokens import Token
from openeval.unstable import ReturnedTags, tags_named

_MAY_SCORE = re.compile(r"\b(?:scores|grade|parse|assign|fromEntries)\b|^\.\.\.$")
_DEPTH = {"{": 1, "(": 1, "[": 1, "}": -1, ")": -1, "]": -1}


def returned_tags(graph: ImportGraph, tokens: Sequence[Token]) -> ReturnedTags:
    """Find the tags that are written out in the objects that a file's functions return."""
    texts = [token.text for token in tokens]
    results = [
        _members(texts, at)
        for at, text in enumerate(texts)
        if text == "{" and (texts[at - 1] == "return" or texts[at - 2 : at] == ["=>", "("])
    ]
    starts = [members["tags"] for members in results if "tags" in members]
    written = (at + 2 for at in starts if texts[at + 1 : at + 3] == [":", "{"])
    words = (token.text for module in graph.modules.values() for token in module or ())
    is_closed = not graph.packages and None not in graph.modules.values()
    return ReturnedTags(
        tags_named(name for at in written for name in _members(texts, at)),
        bool(starts) and is_closed and not any(map(_MAY_SCORE.search, words)),
    )


def _members(texts: Sequence[str], start: int) -> dict[str, int]:
    """Return the place of each key of the object whose brace is at `start`."""
    members, depth = {}, 0
    for at in range(start + 1, len(texts) - 1):
        if not (depth := depth + _DEPTH.get(texts[at - 1], 0)):
            break
        if depth == 1 and texts[at - 1] in ("{", ",") and texts[at + 1] in (":", ",", "}"):
            members[texts[at].strip("\"'")] = at
    return members
