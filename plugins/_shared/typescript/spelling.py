"""The same name in TypeScript and in Python: `maxCostUSD` and `max_cost_usd`."""

import re
from functools import cache

_WORDS = {"usd": "USD", "mib": "MiB"}


@cache
def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(_WORDS.get(word, word.capitalize()) for word in rest)


def snake_case(name: str) -> str:
    return re.sub("MiB|[A-Z]+", lambda word: f"_{word[0].lower()}", name)
