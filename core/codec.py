"""Encodes our records losslessly, and gives the address of a blob."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from hashlib import sha256
from typing import Any, TypeAlias, TypeVar

import orjson

Json: TypeAlias = Any
"""A value that JSON can hold: None, a boolean, a number, text, or a list or dict of those."""
Address: TypeAlias = str
"""The SHA-256 of a blob's uncompressed bytes, in hex."""
ReadBlob: TypeAlias = Callable[[Address], bytes]
Record = TypeVar("Record")

_ORJSON_BUFFER = 4096
"""What orjson returns takes this much memory however short it is, so it is copied."""
_ACTIVE_CHARACTERS = re.compile("[\x7f-\x9f\u2028\u2029]")


def dumps(value: Json) -> bytes:
    """Encode dicts, lists and scalars so that `loads` returns them exactly.

    orjson refuses lone surrogates and huge integers, and turns NaN into null. Such values go
    through the standard library, and a leading space tells `loads` so.
    """
    try:
        data = orjson.dumps(value)
        if b"null" not in data or orjson.loads(data) == value:
            return _trimmed(data)
    except orjson.JSONEncodeError:
        pass
    return b" " + json.dumps(value, separators=(",", ":")).encode()


def sorted_dumps(value: Json) -> bytes:
    """Encode plain names and numbers with the keys sorted, so that equals have equal bytes."""
    return _trimmed(orjson.dumps(value, option=orjson.OPT_SORT_KEYS))


def _trimmed(data: bytes) -> bytes:
    return data if len(data) > _ORJSON_BUFFER else memoryview(data).tobytes()


def loads(data: bytes) -> Json:
    """Decode what `dumps` wrote."""
    return json.loads(data) if data[0] == 32 else orjson.loads(data)


def strict_json(value: object) -> str:
    """Write JSON for other programs: records as objects, NaN as null, controls escaped."""
    try:
        text = orjson.dumps(value, default=_object, option=orjson.OPT_PASSTHROUGH_DATACLASS)
    except orjson.JSONEncodeError:
        loose = json.dumps(value, default=_object)
        return json.dumps(json.loads(loose, parse_constant=lambda _: None), separators=(",", ":"))
    if not any(start in text for start in (b"\x7f", b"\xc2", b"\xe2\x80")):  # Of those, in UTF-8.
        return text.decode()
    return _ACTIVE_CHARACTERS.sub(lambda found: f"\\u{ord(found[0]):04x}", text.decode())


def _object(value: object) -> Json:
    if is_dataclass(value):
        kind: type = type(value)
        return {name: getattr(value, name) for name in _defaults(kind) if name[0] != "_"}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"{type(value).__name__} is not JSON")


def compact(record: object) -> dict[str, Json]:
    """Return a flat record's fields, less those at their default. `restore` undoes it."""
    kind: type = type(record)
    defaults = _defaults(kind)
    return {name: value for name, value in vars(record).items() if value != defaults[name]}


def restore(record: type[Record], stored: dict[str, Json]) -> Record:
    """Rebuild a frozen record that we stored, at a fifth of the cost of `record(**stored)`."""
    kind: type = record
    defaults, factories = _blank(kind)
    values = defaults | stored
    for name, make in factories:
        if name not in stored:
            values[name] = make()
    restored = object.__new__(record)
    object.__setattr__(restored, "__dict__", values)
    return restored


@cache
def _defaults(record: type) -> dict[str, object]:
    return {
        each.name: each.default if each.default_factory is MISSING else each.default_factory()
        for each in fields(record)
    }


@cache
def _blank(record: type) -> tuple[dict[str, object], list[tuple[str, Callable[[], object]]]]:
    """Return a record's defaults, and the makers of those that no two records may share."""
    made = [(f.name, f.default_factory) for f in fields(record) if f.default_factory is not MISSING]
    return _defaults(record), made


def encode_text(text: str) -> bytes:
    """Encode text as UTF-8, keeping lone surrogates."""
    return text.encode("utf-8", "surrogatepass")


def decode_text(data: bytes) -> str:
    """Decode what `encode_text` wrote."""
    return data.decode("utf-8", "surrogatepass")


def address_of(data: bytes) -> Address:
    """Return the address under which these bytes are stored."""
    return sha256(data).hexdigest()


def content_digest(data: bytes) -> str:
    """Hash a file. A text file has one hash whatever its line ends and BOM."""
    if b"\0" not in data:
        data = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return address_of(data)
