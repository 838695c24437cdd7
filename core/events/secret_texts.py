"""Finds the keys that are written into code, a file of options, a log or an export."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import takewhile

from openeval.core.events.secret_marks import MARK
from openeval.core.events.secrets import (
    ISSUED,
    ISSUED_STARTS,
    ISSUERS,
    USER_INFO,
    is_placeholder,
    is_secret,
    looks_issued,
)

_WORD = rb"([\w+/~!@#$%^&*.-]{12,}=*)"
"""The shape of a key."""
_AFTER_NAME = re.compile(
    rb"""(?:key|token|secret|passw(?:or)?d|auth(?:orization)?|cookie)(\w{0,12})\\*["']?\]?"""
    rb"(?::[ \t]*str(?:ing)?)?(?:[ \t]*(?::=|=>|[=:])"
    # XML and YAML may give the value in an element, or in a `value` beside the name.
    rb"|>\s*(?:<!\[cdata\[)?|</\w+>\s*<(?:string|value)>|\s+value[=:]"
    rb"""|\\*["'],|[ \t])[ \t]*\\*(["'`]?)"""
    rb"(?:(?:bearer|basic|token|session)[ =])?%s(?![\w(\[])" % _WORD
)
"""Searched for in lower case, which is several times quicker than to ignore case."""
_NAME_WORDS = [*map(re.compile, (b"key", b"token", b"secret", b"passw", b"auth", b"cookie"))]
"""What `_AFTER_NAME` begins with. Six searches for a word take less than half of one for any."""
_NAME_END = re.compile(rb"[\w-]*$")
_ATTRIBUTE = re.compile(r"[A-Za-z_]+\d*(\.[A-Za-z_]\w*)+")
_SHORTEST_PIECE = 10
_BARE = re.compile(rf"(?:(?<![\w.+/-])|(?<=\\[nrt])){ISSUED.pattern}".encode())
_LOGIN = re.compile(USER_INFO.pattern.encode())
_AFTER_ISSUER = r"(?=[\w.-]{16})(?:" + "|".join(f"(?<={each}.)" for each in ISSUERS) + ")"
_SIGNS = [
    re.compile(s.encode()) for s in (f"-{_AFTER_ISSUER}", f"_{_AFTER_ISSUER}", *ISSUED_STARTS)
]
"""Each begins with a fixed letter, so together they take a tenth of the time of `_BARE`."""
_LONGEST_ISSUER = max(map(len, ISSUERS))
_VALUE = re.compile(rb"""(?m)(?:["'`]|[=:][ \t]*)%s(?=["'`]|\r?$)""" % _WORD)
_MOST_NAMELESS = 20
_HEADER = re.compile(rb"[^,;\t\r\n{\[<=]{0,200}([,;\t])[^\r\n]{0,4000}(?=[\r\n])")
_CELL = re.compile(rf"\s*{_WORD.decode()}\s*", re.ASCII)
_NUMBER = re.compile(r"[-+.\d]+([eE][-+]?\d+)?")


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


def _column_keys(data: bytes) -> Iterator[tuple[str, str]]:
    """Yield each key in a table's column that has a key's name, with that name."""
    header = _HEADER.match(data)
    if not header or not any(word.search(header[0].lower()) for word in _NAME_WORDS):
        return
    lines = data.decode("utf-8-sig", "replace").splitlines()
    rows = csv.reader(lines, delimiter=header[1].decode())
    with suppress(csv.Error):
        names = ["_".join(re.findall(r"\w+", each, re.ASCII)) for each in next(rows)]
        named = [(at, n) for at, n in enumerate(names) if is_secret(n) and n.lower() != "key"]
        for row in rows:
            for at, name in named:
                if at < len(row) and (word := _CELL.fullmatch(row[at])) and _is_key(name, word[1]):
                    yield word[1], name


def written_keys(data: bytes) -> dict[str, str]:
    """Return a file's `named_keys`, with those in a well-known form, a URL or a named column."""
    return formed_keys(data) | dict(_column_keys(data)) | dict(named_keys(data))


def formed_keys(data: bytes) -> dict[str, str]:
    """Return the keys that their form gives away: a well-known one, or a URL's password."""
    words = (word.decode() for _, word in _LOGIN.findall(data) if word.isascii())
    in_urls = {word: "API_KEY" for word in words if _is_key("PASSWORD", word)}
    return {key: "" for key in _issued(data) if _is_key("", key)} | in_urls


def _issued(data: bytes) -> Iterator[str]:
    end = 0
    for at in sorted([found.start() for sign in _SIGNS for found in sign.finditer(data)]):
        for start in range(max(at - _LONGEST_ISSUER, end), at + 1):
            if found := _BARE.match(data, start):
                end = found.end()
                yield found[0].decode().rstrip(".")
                break


def nameless_keys(data: bytes) -> dict[str, str]:
    """Return the values of a private file that look issued, whatever they are called.

    A file with more than 20 is data, and has none.
    """
    values = {each.decode() for each in _VALUE.findall(data)}
    keys = sorted(v for v in values if _is_key("SECRET", v) and not _ATTRIBUTE.fullmatch(v))
    return dict.fromkeys(keys if len(keys) <= _MOST_NAMELESS else (), "")


def keys_left(data: bytes) -> dict[str, str]:
    """Return the `written_keys` of what is stored or exported, less marks and numbers."""
    keys = written_keys(MARK.sub(b"", data))
    return {key: name for key, name in keys.items() if not _NUMBER.fullmatch(key)}


def key_label(key: str, name: str) -> str:
    """Say how a user can find a key, without giving it away."""
    if issued := ISSUED.fullmatch(key):
        return f"{issued[1]}…"
    return name if name != "API_KEY" else "an API_KEY or a URL's password"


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
