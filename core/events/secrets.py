"""What counts as a secret, and how it is kept out of the store."""

import os
import re
from collections.abc import Iterable
from functools import cache


@cache
def _key_variables() -> tuple[str, ...]:
    return tuple(name for name in os.environ if name.endswith(("_API_KEY", "_AUTH_TOKEN")))


def provider_keys(variables: Iterable[str] = ()) -> tuple[str, ...]:
    """Return the keys in this environment, less short or plain placeholders such as `unused`."""
    names = [*variables, *_key_variables(), "PGPASSWORD"]
    if re.search(r"://[^/]*:[^/]*@|password=", os.environ.get("OPENEVAL_STORE", "")):
        names.insert(0, "OPENEVAL_STORE")
    values = (os.environ.get(name, "").strip() for name in names)
    return tuple(key for key in values if len(key) >= 20 or (len(key) >= 8 and not key.isalpha()))


def mask_keys(text: str, keys: Iterable[str]) -> str:
    """Replace each key with as many asterisks."""
    for key in keys:
        text = text.replace(key, "*" * len(key))
    return text


def is_secret(variable: str) -> bool:
    """Whether a variable's name says that its value must not be stored."""
    return not {"KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD"}.isdisjoint(
        variable.upper().split("_")
    )
