"""JSON as JavaScript writes it, which is what OpenEval's quotes and hashes were taken from."""

import json
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from math import isfinite

from openeval.core.codec import Address, Json, address_of

_SURROGATE = re.compile("[\ud800-\udfff]")
_INDEX = re.compile("0|[1-9][0-9]{0,9}")
_PUNCTUATION = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"
_quoted = json.JSONEncoder(ensure_ascii=False).encode


def js_json(value: Json, indent: str = "") -> str:
    """`JSON.stringify`."""
    return _write(value, indent, "\n" if indent else "", _own_order)


def js_canonical(value: Json) -> str:
    """Compact, with keys in the order of `js_key_order`."""
    return _write(value, "", "", js_key_order)


def js_fingerprint(value: Json) -> Address:
    return address_of(js_canonical(value).encode())


@lru_cache(4096)
def js_key_order(key: str) -> Json:
    """Integer keys first, as in any JavaScript object, then the order of `localeCompare`."""
    return _own_order(key), locale_order(key)


def locale_order(text: str) -> Json:
    """Punctuation, digits, letters. Accents break a tie, and then lower case comes first."""
    letters = unicodedata.normalize("NFD", text)
    ranks = [
        _PUNCTUATION.index(each) - len(_PUNCTUATION) if each in _PUNCTUATION else ord(each)
        for each in letters.lower()
        if not unicodedata.combining(each)
    ]
    return ranks, letters.lower(), letters.swapcase()


def _own_order(key: str) -> int:
    beyond = 2**32 - 1
    return min(int(key), beyond) if _INDEX.fullmatch(key) else beyond


def _write(value: Json, indent: str, margin: str, order: Callable[[str], Json]) -> str:
    if isinstance(value, str):
        return _SURROGATE.sub(lambda found: f"\\u{ord(found[0]):04x}", _quoted(value))
    if not isinstance(value, dict | list):
        return _number(value) if isinstance(value, float) else _quoted(value)
    inner = margin + indent
    if isinstance(value, list):
        marks, parts = "[]", [_write(each, indent, inner, order) for each in value]
    else:
        colon = ": " if indent else ":"
        marks = "{}"
        parts = [
            _write(key, "", "", order) + colon + _write(value[key], indent, inner, order)
            for key in sorted(value, key=order)
        ]
    return marks[0] + inner + f",{inner}".join(parts) + margin + marks[1] if parts else marks


def _number(number: float) -> str:
    if not isfinite(number):
        return "null"
    if number == 0:
        return "0"
    if 1e-6 <= abs(number) < 1e21:
        return f"{Decimal(repr(number)).normalize():f}"
    return repr(number).replace("e-0", "e-")
