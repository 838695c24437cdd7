"""The ids of records."""

import re
from os import urandom
from time import time_ns

from openeval.core.codec import Json, address_of, dumps


def new_id(prefix: str, size: int = 8) -> str:
    """Make an id of `size` random bytes."""
    return f"{prefix}_{urandom(size).hex()}"


def rising_id(prefix: str) -> str:
    """Make an id that sorts by time, so that a large index grows at its end and not all over."""
    return f"{prefix}_{time_ns() // 10**6:011x}{urandom(4).hex()}"


def derived_id(prefix: str, *parts: Json) -> str:
    """Make the id that these parts always give, so that an import is idempotent."""
    return f"{prefix}_{address_of(dumps(list(parts)))[:16]}"


_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def clean_id(text: str) -> str:
    """Spell out control characters, so that an id is safe as a key and in a terminal."""
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
