"""What counts as a secret, and how it is kept out of the store."""

import os
import re
from collections.abc import Iterable
from functools import cache

_SETTING_WORDS = {
    *("MAX", "MIN", "NUM", "COUNT", "LIMIT", "BUDGET", "CAP", "SIZE", "LENGTH", "LEN", "WINDOW"),
    *("THRESHOLD", "RATIO", "RATE", "OVERLAP", "PENALTY", "TTL", "TIMEOUT", "USE", "ENABLE"),
    *("ENABLED", "MODE", "FORMAT", "ENCODING", "FIELD", "COLUMN", "SORT", "PARTITION"),
    *("STOP", "EOS", "BOS", "PAD"),
}
_CREDENTIAL = re.compile(r"(API|AUTH|ACCESS|BOT|PRIVATE)_(KEY|TOKEN)$", re.I)
_PLAIN_VALUE = re.compile(r"-?[\d._,]{1,9}[kKmMs]?|\D{0,19}")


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


def is_secret(variable: str, value: str | None = None) -> bool:
    """Whether a variable's value must not be stored. Without `value`, the name alone decides.

    A key or a token is a setting only if name and value both say so, as in `TOKEN_LIMIT=500`.
    """
    words = set(variable.upper().split("_"))
    if words & {"APIKEY", "SECRET", "PASSWORD"} or _CREDENTIAL.search(variable):
        return True
    is_setting = words & _SETTING_WORDS and value is not None and _PLAIN_VALUE.fullmatch(value)
    return bool(words & {"KEY", "TOKEN"}) and not is_setting
