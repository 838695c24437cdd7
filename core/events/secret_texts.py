"""Finds the keys that are written into code, a file of options or a log's own fields."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from openeval.core.events.secrets import ISSUED, USER_INFO, is_placeholder, is_secret, looks_issued

_AFTER_NAME = re.compile(
    rb"""(?:key|token|secret|passw(?:or)?d|auth(?:orization)?|cookie)(\w{0,12})\\*["']?\]?"""
    rb"""(?::[ \t]*str(?:ing)?)?(?:[ \t]*(?::=|[=:])|\\*["'],|[ \t])[ \t]*\\*(["'`]?)"""
    rb"(?:(?:bearer|basic|token|session)[ =])?([\w+/~!@#$%^&*.-]{12,}=*)(?![\w(\[])"
)
"""Searched for in lower case, which is several times quicker than to ignore case."""
_NAME_WORDS = [*map(re.compile, (b"key", b"token", b"secret", b"passw", b"auth", b"cookie"))]
"""What `_AFTER_NAME` begins with. Six searches for a word take less than half of one for any."""
_NAME_END = re.compile(rb"[\w-]*$")
_ATTRIBUTE = re.compile(r"[A-Za-z_]+\d*(\.[A-Za-z_]\w*)+")
_SHORTEST_PIECE = 10
_BARE = re.compile(rf"(?<![\w.+/-]){ISSUED.pattern}".encode())


def named_keys(data: bytes) -> Iterator[tuple[str, str]]:
    """Yield each value that has a key's name and looks issued or random, with that name."""
    for found in _named_values(data.lower()):
        if not looks_issued(value := data[found.start(3) : found.end(3)].decode().rstrip(".")):
            continue
        start, end = found.start(), found.end(1)
        before = _NAME_END.search(data[max(start - 40, 0) : start])
        name = ((before[0] if before else b"") + data[start:end]).decode()
        is_code = not found[2] and _ATTRIBUTE.fullmatch(value)
        # A plain `key` is what a table's rows have.
        is_plain = (is_code or name.lower() == "key") and not ISSUED.fullmatch(value)
        if not is_plain and _is_key(name, value):
            yield value, name


def _named_values(text: bytes) -> Iterator[re.Match[bytes]]:
    end = 0
    for start in sorted([found.start() for word in _NAME_WORDS for found in word.finditer(text)]):
        if start >= end and (found := _AFTER_NAME.match(text, start)):
            end = found.end()
            yield found


def written_keys(data: bytes) -> dict[str, str]:
    """Return the `named_keys` of a file, with those in a well-known form or in a URL."""
    bare = (found[0].decode().rstrip(".") for found in _BARE.finditer(data))
    logins = USER_INFO.findall(data.decode("utf-8", "replace"))
    in_urls = {
        word: "API_KEY" for _, word in logins if _is_key("PASSWORD", word) and word.isascii()
    }
    return {key: "" for key in bare if _is_key("", key)} | in_urls | dict(named_keys(data))


def cut_secrets(data: bytes, secrets: Iterable[str]) -> list[str]:
    """Return the starts and ends of some secrets that a text has, where they look like keys."""
    text, pieces = data.decode("utf-8", "replace"), list[str]()
    for secret in (each for each in secrets if len(each.split()) == 1):
        sizes = range(_SHORTEST_PIECE, len(secret))
        pieces += takewhile(text.__contains__, (secret[:size] for size in sizes))
        pieces += takewhile(text.__contains__, (secret[-size:] for size in sizes))
    return list(filter(looks_issued, pieces))


def _is_key(name: str, value: str) -> bool:
    return looks_issued(value) and is_secret(name, value) and not is_placeholder(value)
