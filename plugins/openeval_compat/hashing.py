"""OpenEval's hashes of JSON values."""

import unicodedata
from functools import lru_cache

from openeval import Json
from openeval.unstable import Address, address_of, js_json

_PUNCTUATION = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$"


def js_canonical(value: Json) -> str:
    """Write compact JSON with its keys in the order of `localeCompare`."""
    return js_json(value, order=locale_order)


def js_fingerprint(value: Json) -> Address:
    return address_of(js_canonical(value).encode())


@lru_cache(4096)
def locale_order(text: str) -> Json:
    """Return a key that sorts as `localeCompare` does.

    Punctuation, digits, letters. Accents break a tie, and then lower case comes first.
    """
    letters = unicodedata.normalize("NFD", text)
    ranks = [
        _PUNCTUATION.index(each) - len(_PUNCTUATION) if each in _PUNCTUATION else ord(each)
        for each in letters.lower()
        if not unicodedata.combining(each)
    ]
    return ranks, letters.lower(), letters.swapcase()
