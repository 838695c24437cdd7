"""JSON as JavaScript writes it, which the quotes of the legacy rendering were taken from."""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache
from math import isfinite

from openeval.core.codec import Json

_SURROGATE = re.compile("[\ud800-\udfff]")
_INDEX = re.compile("0|[1-9][0-9]{0,9}")
_quoted = json.JSONEncoder(ensure_ascii=False).encode


def js_json(value: Json, indent: str = "", order: Callable[[str], Json] | None = None) -> str:
    """Write a value as `JSON.stringify` does. `order` first sorts the keys of every object."""
    return _write(value, indent, "\n" if indent else "", order)


@lru_cache(4096)
def _own_order(key: str) -> int:
    """Integer keys come first in any JavaScript object."""
    beyond = 2**32 - 1
    return min(int(key), beyond) if _INDEX.fullmatch(key) else beyond


def _write(value: Json, indent: str, margin: str, order: Callable[[str], Json] | None) -> str:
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
            for key in sorted(sorted(value, key=order) if order else value, key=_own_order)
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
