"""Reads the optional members of an extension, whose defaults stand in its protocol."""

from types import FunctionType
from typing import Any


def member(extension: object, protocol: type, name: str) -> Any:
    """Return an extension's optional member, or else the default that its protocol declares."""
    if hasattr(extension, name):
        return getattr(extension, name)
    default = getattr(protocol, name)
    return default.__get__(extension) if isinstance(default, FunctionType | property) else default
