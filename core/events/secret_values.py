"""Masks secrets throughout a plain value."""

from collections.abc import Callable, Iterable
from functools import lru_cache

from openeval.core.codec import Json
from openeval.core.events.secrets import mask_keys


def value_masker(secrets: Iterable[str]) -> Callable[[Json], Json]:
    """Return a function that masks some secrets in a value's texts, keys and numbers."""
    keys = tuple(secrets)
    text = lru_cache(256)(lambda each: mask_keys(each, keys))
    has_digits = any(each.isdigit() for each in keys)

    def mask(value: Json) -> Json:
        if isinstance(value, str):
            return text(value)
        if isinstance(value, dict):
            return {mask(name): mask(each) for name, each in value.items()}
        if isinstance(value, list):
            return list(map(mask, value))
        if has_digits and type(value) is int and (masked := text(str(value))) != str(value):
            return masked
        return value

    return mask if keys else lambda value: value
