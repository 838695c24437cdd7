"""Imports plugins into one pluggy manager, where the fault of one never reaches another."""

import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import partial
from pkgutil import resolve_name
from threading import RLock, get_ident
from typing import Any, NamedTuple

import pluggy

from openeval.core.errors import PluginError, suggestion
from openeval.core.extensions.hooks import MEMBERS, SPECS
from openeval.core.extensions.plugin import Plugin, check_extensions

_LOCK = RLock()
"""Held while plugins load or listen, since stdout belongs to the whole process."""
IMPORT = "import"
_running: set[tuple[Plugin, str, int]] = set()
"""A hook may open a registry to build on another extension. It is not called again there."""


class Offer(NamedTuple):
    """An extension, and the plugin that first returned it."""

    extension: Any
    plugin: Plugin


class Manager(pluggy.PluginManager):
    """Calls hooks as pluggy does, but notes a plugin's fault and goes on without its answer."""

    def __init__(self, plugins: list[Plugin]) -> None:
        super().__init__("openeval")
        self.add_hookspecs(type("Specs", (), SPECS))
        self.faults: dict[tuple[Plugin, str], str] = {}
        """The first fault of each plugin at each step, which is `IMPORT` or a hook's kind."""
        self._offers: dict[tuple[str, int], Offer] = {}
        for plugin in reversed(plugins):  # pluggy calls the last one first.
            with self._contained(plugin, IMPORT):
                target = plugin.module if ":" in plugin.module else f"{plugin.module}:"
                self.register(resolve_name(target), plugin.module)
            if (plugin, IMPORT) in self.faults:
                self.set_blocked(plugin.module)
        by_module = {plugin.module: plugin for plugin in plugins}
        for hook in SPECS:
            kind = hook.removeprefix("openeval_")
            for impl in getattr(self.hook, hook).get_hookimpls():
                guard = self._wrap if impl.wrapper or impl.hookwrapper else self._call
                impl.function = partial(guard, by_module[impl.plugin_name], kind, impl.function)

    def collect(self, kind: str) -> list[Offer]:
        """Call a kind's hook, and return its extensions in the order of the calls."""
        results = getattr(self.hook, f"openeval_{kind}")()
        return list({id(x): self._offers[kind, id(x)] for part in results for x in part}.values())

    def idle_hooks(self, plugin: Plugin) -> Iterator[str]:
        """Say why each function of a plugin that looks like a hook will never be called."""
        holder = self.get_plugin(plugin.module)
        for name in dir(holder):
            marks: Any = self.parse_hookimpl_opts(holder, name) or {}
            if marks or (name.startswith("openeval_") and callable(getattr(holder, name))):
                hook = marks.get("specname") or name
                if hook not in SPECS and not marks.get("optionalhook"):
                    yield f"There is no hook {hook}. {suggestion(hook, SPECS)}"
                elif not marks:
                    yield f"Its {name} needs the decorator @openeval.hookimpl."

    def _call(
        self, plugin: Plugin, kind: str, hook: Callable[..., Any], *args: Any, **named: Any
    ) -> list[Any] | None:
        if (plugin, kind, get_ident()) not in _running:
            with self._contained(plugin, kind):
                if (result := hook(*args, **named)) is not None and kind in MEMBERS:
                    return self._accept(plugin, kind, [result])[0]
        return None

    def _wrap(
        self, plugin: Plugin, kind: str, hook: Callable[..., Any], *args: Any, **named: Any
    ) -> Generator[None, Any, Any]:
        """Run a wrapper of either style. If it fails, the results pass as they came."""
        steps = None
        if (plugin, kind, get_ident()) not in _running:
            with self._contained(plugin, kind):
                next(started := hook(*args, **named))
                steps = started
        outcome = yield
        old_style = isinstance(outcome, pluggy.Result)
        results = [list(part) for part in (outcome.get_result() if old_style else outcome)]
        if steps:
            with self._contained(plugin, kind):
                try:
                    steps.send(outcome)
                    raise PluginError(f"Its openeval_{kind} must yield only once.")
                except StopIteration as end:
                    changed = outcome.get_result() if old_style else end.value
                results = self._accept(plugin, kind, changed) if kind in MEMBERS else []
        return outcome.force_result(results) if old_style else results

    def _accept(self, plugin: Plugin, kind: str, results: Any) -> list[list[Any]]:
        """Check a hook's results, and credit the plugin with the extensions that are new."""
        parts = [_as_list(kind, part) for part in _as_list(kind, results)]
        new = [each for part in parts for each in part if (kind, id(each)) not in self._offers]
        check_extensions(kind, new)
        self._offers |= {(kind, id(each)): Offer(each, plugin) for each in new}
        return parts

    @contextmanager
    def _contained(self, plugin: Plugin, step: str) -> Iterator[None]:
        """Run a plugin's code. What it raises is noted, and what it prints goes to stderr."""
        with _LOCK, redirect_stdout(sys.stderr), ExitStack() as undo:
            with suppress(OSError):  # For the programs that it starts. A daemon has no stdout.
                undo.callback(os.close, stdout := os.dup(1))
                undo.callback(os.dup2, stdout, 1)
                os.dup2(2, 1)
            _running.add(call := (plugin, step, get_ident()))
            undo.callback(_running.discard, call)
            try:
                yield
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                doer = "Importing it" if step == IMPORT else f"Its openeval_{step} hook"
                fault = error if isinstance(error, PluginError) else f"{doer} raised {gist(error)}."
                self.faults.setdefault((plugin, step), str(fault))


def _as_list(kind: str, result: Iterable[Any]) -> list[Any]:
    if not isinstance(result, list | tuple):
        raise PluginError(f"Its openeval_{kind} must return a list, not {type(result).__name__}.")
    return list(result)


def gist(error: BaseException) -> str:
    """Return an error's type and message as one short line."""
    message = " ".join(str(error).split()).rstrip(".")[:500]
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
