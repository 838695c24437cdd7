"""Finds plugins, and keeps one plugin's faults from the commands that do not need it.

Discovery imports nothing. A built-in's name is reserved, so asking for it runs no other plugin.
Another plugin is imported only for a kind whose hook it names, and within a deadline.
"""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from functools import cache
from traceback import walk_tb
from typing import Any, NamedTuple, TypeVar

from openeval.core.errors import PluginError, suggestion
from openeval.core.extensions.deadline import Attempt, Overdue
from openeval.core.extensions.plugin import MEMBERS, by_name, idle_hooks, kinds_named
from openeval.core.extensions.plugin import Plugin as Plugin
from openeval.core.extensions.plugin_loads import (
    IMPORT_ONLY,
    Load,
    PluginLoads,
    configured_timeout,
    gist,
)

Result = TypeVar("Result")


class Offer(NamedTuple):
    extension: Any
    plugin: Plugin


class Registry:
    def __init__(
        self,
        plugins: Iterable[Plugin],
        notify: Callable[[str], None] = lambda notice: None,
        timeout_s: float | None = None,
    ) -> None:
        """Without `timeout_s`, plugins load in this thread, as in a worker that is timed itself."""
        self._plugins = {plugin.module: plugin for plugin in plugins}
        self._notify, self._timeout_s = cache(notify), timeout_s
        self._loads = PluginLoads(timeout_s)
        self._kinds_named = cache(kinds_named)
        self._offers = cache(self._look_up)

    @classmethod
    def discover(cls, notify: Callable[[str], None] = lambda notice: None) -> "Registry":
        """`notify` hears of each faulty plugin that a command looks at and goes on without."""
        from importlib.metadata import entry_points

        plugins = (
            Plugin(point.module, dist.name, dist.version, dist.name == "openeval-ledger")
            for point in entry_points(group="openeval")
            if (dist := point.dist)
        )
        ordered = sorted(plugins, key=lambda plugin: (not plugin.built_in, plugin.module))
        return cls(ordered, notify, configured_timeout())

    @property
    def installed(self) -> list[Plugin]:
        """The plugins from which another process can build a registry like this one."""
        return [plugin for plugin in self._plugins.values() if ":" not in plugin.module]

    def put(self, kind: str, extension: Any) -> None:
        """Offer an object that need not be installed, ahead of any other of its name."""
        plugin = Plugin(f"{type(extension).__module__}:{type(extension).__name__}", built_in=True)
        self._plugins = {plugin.module: plugin} | self._plugins
        self._loads.answers |= {Load(plugin.module, each): {} for each in (IMPORT_ONLY, *MEMBERS)}
        self._loads.answers[Load(plugin.module, kind)] = by_name(kind, [extension])
        self._offers.cache_clear()

    def all(self, kind: str) -> list[Any]:
        """Every object of a kind, less those whose name two plugins claim."""
        self._loads.ask(self._asked_for(kind), kind)
        offers = [self._offered(kind, name) for name in self._names(kind)]
        self._go_on_without(kind)
        for rivals in (each for each in offers if len(each) > 1):
            self._notify(_clash(kind, rivals))
        return [first.extension for first, *rest in offers if first.plugin.built_in or not rest]

    def find(self, kind: str, name: str) -> Any:
        """None if no plugin that works provides it."""
        if self._offers(kind, name):
            return self.get(kind, name)
        self._go_on_without(kind)
        return None

    def get(self, kind: str, name: str) -> Any:
        return self._offer(kind, name).extension

    def origin(self, kind: str, name: str) -> Plugin:
        return self._offer(kind, name).plugin

    def describe(self) -> list[Plugin]:
        """Load everything, to say what each plugin provides and what is wrong with it."""
        plugins = list(self._plugins.values())
        self._loads.ask(plugins, IMPORT_ONLY)
        for kind in MEMBERS:
            self._loads.ask(self._asked_for(kind), kind)
        for plugin in plugins:
            answers = {kind: self._loads.named(plugin, kind) for kind in MEMBERS}
            plugin.provides = {kind: list(named) for kind, named in answers.items() if named}
            plugin.errors = list(dict.fromkeys(self._errors(plugin)))
        return plugins

    def in_time(self, call: Callable[[], Result]) -> Result:
        """Call a plugin's code that ought to be quick. Raises `TimeoutError` at the deadline."""
        if self._timeout_s is None:
            return call()
        try:
            with redirect_stdout(sys.stderr):
                return Attempt(call, self._timeout_s).result()
        except Overdue:
            raise TimeoutError(f"no answer within {self._timeout_s:g} s") from None

    def blame(self, error: BaseException) -> PluginError | None:
        """One message for an error that came through another distribution's plugin."""
        packages = {p.module.partition(".")[0]: p for p in self._plugins.values() if not p.built_in}
        for frame, line in reversed(list(walk_tb(error.__traceback__))):
            if plugin := packages.get(frame.f_globals.get("__name__", "").partition(".")[0]):
                place = f"{frame.f_code.co_filename}:{line}"
                return PluginError(f"The plugin {plugin} raised {gist(error)} ({place}).")
        return None

    def _offer(self, kind: str, name: str) -> Offer:
        offers = self._offers(kind, name)
        if len(offers) > 1 and not offers[0].plugin.built_in:
            raise PluginError(_clash(kind, offers))
        if offers:
            return offers[0]
        advice = self._broken(kind) or [suggestion(name, self._names(kind))]
        raise PluginError(" ".join([f"No plugin provides '{name}' among its {kind}.", *advice]))

    def _look_up(self, kind: str, name: str) -> list[Offer]:
        self._loads.ask([plugin for plugin in self._plugins.values() if plugin.built_in], kind)
        if not any(offer.plugin.built_in for offer in self._offered(kind, name)):
            self._loads.ask(self._asked_for(kind), kind, lambda: bool(self._offered(kind, name)))
        return self._offered(kind, name)

    def _offered(self, kind: str, name: str) -> list[Offer]:
        answers = ((self._loads.named(plugin, kind), plugin) for plugin in self._plugins.values())
        return [Offer(named[name], plugin) for named, plugin in answers if name in named]

    def _names(self, kind: str) -> list[str]:
        answers = (self._loads.named(plugin, kind) for plugin in self._plugins.values())
        return list(dict.fromkeys(name for named in answers for name in named))

    def _asked_for(self, kind: str) -> list[Plugin]:
        plugins = self._plugins.values()
        return [each for each in plugins if each.built_in or kind in self._kinds_named(each.module)]

    def _errors(self, plugin: Plugin) -> Iterator[str]:
        faults = self._loads.faults
        yield from (faults[load] for load in faults if load.module == plugin.module)
        if manager := self._loads.managers.get(plugin.module):
            yield from idle_hooks(manager)
        if not plugin.built_in:
            for kind, names in plugin.provides.items():
                offers = (self._offered(kind, name) for name in names)
                yield from (_clash(kind, rivals) for rivals in offers if len(rivals) > 1)

    def _broken(self, kind: str) -> list[str]:
        return [
            f"The plugin {plugin} ({module}) is broken. {fault}"
            for module, plugin in self._plugins.items()
            if (fault := self._loads.faults.get(Load(module, kind)))
        ]

    def _go_on_without(self, kind: str) -> None:
        for message in self._broken(kind):
            self._notify(f"{message} Going on without it.")


def _clash(kind: str, offers: list[Offer]) -> str:
    owners = " and ".join(f"{plugin} ({plugin.module})" for _, plugin in offers)
    outcome = "The built-in is used." if offers[0].plugin.built_in else "Uninstall one."
    return f"{owners} both provide '{offers[0].extension.name}' among their {kind}. {outcome}"
