"""A plugin, and what it must give for each kind of extension."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from openeval.core.errors import PluginError
from openeval.core.extensions.hooks import MEMBERS


@dataclass(frozen=True)
class Plugin:
    """An entry point and its distribution. `module` may also be `module:object`."""

    module: str
    distribution: str = ""
    version: str = ""
    built_in: bool = False
    provides: dict[str, list[str]] = field(default_factory=dict, compare=False)
    errors: list[str] = field(default_factory=list, compare=False)

    def __str__(self) -> str:
        return f"{self.distribution} {self.version}".strip() or self.module


def check_extensions(kind: str, extensions: Iterable[Any]) -> None:
    """Raise `PluginError` if one of a plugin's objects could never work."""
    named: dict[str, Any] = {}
    for each in extensions:
        if isinstance(each, type):
            raise PluginError(f"Among its {kind} is a class. Give an object: {each.__name__}().")
        if not isinstance(name := getattr(each, "name", None), str) or not name:
            raise PluginError(f"Among its {kind}, a {type(each).__name__} has no `name`.")
        if missing := [member for member in MEMBERS[kind] if not hasattr(each, member)]:
            raise PluginError(f"Among its {kind}, '{name}' has no `{missing[0]}`.")
        if named.setdefault(name, each) is not each:
            raise PluginError(f"Two of its {kind} are called '{name}'.")
