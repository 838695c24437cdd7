"""One plugin: what it says of itself, and what its hooks return."""

from dataclasses import dataclass, field
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pluggy

from openeval.core.errors import PluginError, suggestion
from openeval.core.extensions import hooks

MEMBERS = {
    "judges": ("version", "judge"),
    "importers": ("claims", "read"),
    "candidates": ("run",),
    "executors": ("open",),
    "models": ("check", "connect", "cost"),
    "loaders": ("load",),
    "exporters": ("export",),
    "migrations": ("source", "target"),
    "sandboxes": ("isolates", "has_images", "problem", "open"),
}
"""Each kind of extension, with what its objects must have beside a `name`."""


@dataclass
class Plugin:
    module: str
    distribution: str = ""
    version: str = ""
    built_in: bool = False
    provides: dict[str, list[str]] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.distribution} {self.version}".strip() or self.module


def kinds_named(module: str) -> set[str]:
    """The kinds whose hooks a module's source names. None of its code runs, nor its package's."""
    name, *inner = module.split(".")
    spec = find_spec(name)
    for part in inner:
        name = f"{name}.{part}"
        spec = spec and PathFinder.find_spec(name, spec.submodule_search_locations or [])
    if spec is None or not spec.origin or not spec.origin.endswith(".py"):
        return set(MEMBERS)
    source = Path(spec.origin).read_bytes()
    return {k for k in MEMBERS if f"openeval_{k}".encode() in source or b"import *" in source}


def import_hooks(module: str) -> pluggy.PluginManager:
    """A manager for this plugin alone, so that no other can spoil its calls."""
    manager = pluggy.PluginManager("openeval")
    manager.add_hookspecs(hooks)
    manager.register(import_module(module), module)
    return manager


def idle_hooks(manager: pluggy.PluginManager) -> list[str]:
    """Why each function that looks like a hook will never be called."""
    (module,) = manager.get_plugins()
    known, faults = [f"openeval_{kind}" for kind in MEMBERS], []
    for name, value in vars(module).items():
        if name.startswith("openeval_") and callable(value):
            if name not in known:
                faults.append(f"There is no hook {name}. {suggestion(name, known)}")
            elif not getattr(manager.hook, name).get_hookimpls():
                faults.append(f"Its {name} needs the decorator @openeval.hookimpl.")
    return faults


def call_hook(manager: pluggy.PluginManager, kind: str) -> dict[str, Any]:
    hook = f"openeval_{kind}"
    extensions: list[Any] = []
    for returned in getattr(manager.hook, hook)():
        if not isinstance(returned, list | tuple):
            raise PluginError(f"Its {hook} must return a list, not {type(returned).__name__}.")
        extensions += returned
    return by_name(kind, extensions)


def by_name(kind: str, extensions: list[Any]) -> dict[str, Any]:
    """Raises `PluginError` for an object that could never work."""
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
    return named
