"""Imports plugins and calls their hooks, each once and within a deadline. It keeps the results."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout, suppress
from functools import partial
from typing import Any, NamedTuple

from pluggy import PluginManager

from openeval.core.errors import InputError, PluginError
from openeval.core.extensions.deadline import Attempt, Overdue
from openeval.core.extensions.plugin import Plugin, call_hook, import_hooks

TIMEOUT_VARIABLE = "OPENEVAL_PLUGIN_TIMEOUT_S"
IMPORT_ONLY = ""
"""In place of a kind: import the module, and call no hook."""
_TIMEOUT_S = 10
_PATIENCE_S = 1
"""How long a plugin may hold up a command that can do without it."""

Named = dict[str, Any]


class Load(NamedTuple):
    module: str
    kind: str


class PluginLoads:
    def __init__(self, timeout_s: float | None) -> None:
        self._timeout_s = timeout_s
        self._pending: dict[Load, Attempt[Named]] = {}
        self._unimportable: dict[str, str] = {}
        self.managers: dict[str, PluginManager] = {}
        self.answers: dict[Load, Named] = {}
        """A load that failed has an empty answer, and a fault."""
        self.faults: dict[Load, str] = {}

    def named(self, plugin: Plugin, kind: str) -> Named:
        """What it is known to provide so far."""
        return self.answers.get(Load(plugin.module, kind), {})

    def ask(
        self, plugins: Sequence[Plugin], kind: str, enough: Callable[[], bool] = lambda: False
    ) -> None:
        """Quick plugins load one by one. Slow ones overlap, and are left once there is enough."""
        loads = [Load(plugin.module, kind) for plugin in plugins]
        for plugin, load in zip(plugins, loads, strict=True):
            if load in self.answers or load in self._pending:
                continue
            run = partial(self._run, load)
            if plugin.built_in or self._timeout_s is None:
                self._settle(load, run)
                continue
            with redirect_stdout(sys.stderr):  # What a plugin prints must not spoil --json.
                self._pending[load] = Attempt(run, self._timeout_s)
                self._pending[load].wait(_PATIENCE_S)
        while waiting := [load for load in loads if load in self._pending]:
            with redirect_stdout(sys.stderr):
                ended = [load for load in waiting if self._pending[load].wait(0.01)]
            for load in ended:
                self._settle(load, self._pending.pop(load).result)
            if enough():
                break

    def _run(self, load: Load) -> Named:
        module, kind = load
        if module in self._unimportable:
            raise PluginError(self._unimportable[module])
        if module not in self.managers:
            self.managers[module] = import_hooks(module)
        return {} if kind == IMPORT_ONLY else call_hook(self.managers[module], kind)

    def _settle(self, load: Load, result: Callable[[], Named]) -> None:
        try:
            self.answers[load] = result()
        except (Exception, SystemExit, Overdue) as error:
            self.answers[load], self.faults[load] = {}, self._fault(load, error)
            if load.module not in self.managers:
                self._unimportable[load.module] = self.faults[load]

    def _fault(self, load: Load, error: BaseException) -> str:
        if isinstance(error, PluginError):
            return str(error)
        step = f"Its openeval_{load.kind} hook" if load.module in self.managers else "Importing it"
        if isinstance(error, Overdue):
            return f"{step} took more than {self._timeout_s:g} s ({TIMEOUT_VARIABLE})."
        return f"{step} raised {gist(error)}."


def configured_timeout() -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(os.environ.get(TIMEOUT_VARIABLE) or _TIMEOUT_S)) <= 3600:
            return seconds
    raise InputError(f"{TIMEOUT_VARIABLE} must be a number of seconds, above 0 and up to 3600.")


def gist(error: BaseException) -> str:
    message = " ".join(str(error).split()).rstrip(".")[:500]
    return f"{type(error).__name__}: {message}" if message else type(error).__name__
