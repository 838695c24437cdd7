"""Finds the keys at the start of a JSON file, which tell its format even if it is cut short."""

import re
from functools import lru_cache

_TOKEN = re.compile(rb'"((?>(?:[^"\\]++|\\.)*))(?:"(\s*:)?|\\?\Z)|[{}]', re.DOTALL)
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_DEPTH = 2


@lru_cache(maxsize=1)
def head_keys(head: bytes) -> frozenset[str]:
    """The keys of the opening object and of its members, such as `eval` and `eval.task`.

    Arrays are passed through, so `steps.source` is a key of an element. JSONL has no keys.
    """
    if not _START.match(head):
        return frozenset()
    found: set[bytes] = set()
    trail: list[bytes] = []
    for token in _TOKEN.finditer(head):
        if token[0] == b"{":
            trail.append(b"")
        elif token[0] == b"}":
            trail.pop()
            if not trail:
                if head[token.end() :].lstrip().startswith(b"{"):
                    return frozenset()
                break
        elif token[2] and len(trail) <= _DEPTH:
            trail[-1] = token[1]
            found.add(b".".join(trail))
    return frozenset(key.decode(errors="replace") for key in found)
