"""Finds extensions by kind and name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cache
from traceback import walk_tb
from typing import Any

from openeval.core.codec import Json
from openeval.core.errors import PluginError, suggestion
from openeval.core.extensions.hooks import MEMBERS
from openeval.core.extensions.manager import IMPORT, Manager, Offer, gist
from openeval.core.extensions.options import configure
from openeval.core.extensions.plugin import Plugin as Plugin
from openeval.core.extensions.plugin import check_extensions


class Registry:
    """The extensions that plugins provide, such as the kind "judges" and the name "judge.py".

    Plugins are imported when a hook is first needed, and each kind's hook is called once.
    `notify` hears once of each fault that is passed over.
    """

    def __init__(
        self, plugins: Iterable[Plugin], notify: Callable[[str], None] = lambda notice: None
    ) -> None:
        self.installed = list({plugin.module: plugin for plugin in plugins}.values())
        """The plugins, from which another process can build an equal registry."""
        self._notify = cache(notify)
        self._kinds: dict[str, dict[str, list[Offer]]] = {}
        self._load = cache(lambda: Manager(self.installed))
        self._tables: dict[str, Mapping[str, Json]] = {}
        self._configured: dict[tuple[str, str, str], Any] = {}

    @classmethod
    def discover(cls, notify: Callable[[str], None] = lambda notice: None) -> "Registry":
        """Return a registry of the entry points in the group `openeval`, built-ins first."""
        from importlib.metadata import entry_points

        plugins = []
        for point in entry_points(group="openeval"):
            assert point.dist
            about, target = point.dist.metadata, point.value.partition("[")[0].replace(" ", "")
            name = about["Name"]
            plugins.append(Plugin(target, name, about["Version"], name == "openeval-ledger"))
        return cls(sorted(plugins, key=lambda each: (not each.built_in, each.module)), notify)

    def with_options(self, kind: str, tables: Mapping[str, Json]) -> "Registry":
        """Return a view of this registry in which each extension of a kind gets its table."""
        view = copy(self)
        view._tables = self._tables | {kind: tables}
        return view

    def options(self, kind: str, name: str) -> dict[str, Json]:
        """Return the table that an extension gets here, which is empty if there is none."""
        return dict(self._tables.get(kind, {}).get(name, {}))

    def put(self, kind: str, extension: Any) -> None:
        """Add an object that need not be installed, in place of any other of its name."""
        check_extensions(kind, [extension])
        plugin = Plugin(f"{type(extension).__module__}:{type(extension).__name__}", built_in=True)
        others = {name: each for name, each in self._named(kind).items() if name != extension.name}
        self._kinds[kind] = {extension.name: [Offer(extension, plugin)]} | others
        self._configured.clear()

    def all(self, kind: str) -> list[Any]:
        """Return every extension of a kind, less those whose name two third parties claim."""
        named = self._named(kind).values()
        self._report(kind)
        for rivals in (offers for offers in named if len(offers) > 1):
            self._notify(_clash(kind, rivals))
        usable = (first for first, *rest in named if first.plugin.built_in or not rest)
        return [self._configure(kind, each.extension) for each in usable]

    def find(self, kind: str, name: str) -> Any:
        """Return an extension, or None if no plugin that works provides it."""
        if name in self._named(kind):
            return self.get(kind, name)
        self._report(kind)
        return None

    def get(self, kind: str, name: str) -> Any:
        """Return an extension, or raise a `PluginError` that says why there is none."""
        return self._configure(kind, self._offer(kind, name).extension)

    def default(self, kind: str) -> str:
        """Return the name of the first extension of a kind that sets `is_default`."""
        named = (each.name for each in self.all(kind) if getattr(each, "is_default", False))
        if (name := next(named, None)) is None:
            raise PluginError(f"None of the installed {kind} is the default. Name one.")
        return str(name)

    def origin(self, kind: str, name: str) -> Plugin:
        """Return the plugin that provides an extension."""
        return self._offer(kind, name).plugin

    def faults(self, kind: str) -> list[str]:
        """Say which of the plugins that may provide a kind are broken."""
        return [
            f"The plugin {plugin} ({plugin.module}) is broken. {fault}"
            for (plugin, step), fault in list(self._manager.faults.items())
            if step in (IMPORT, kind)
        ]

    def listener(self) -> Callable[[Sequence[Any]], None] | None:
        """Return a function that tells plugins of committed events, or None if none listens."""
        hook = self._manager.hook.openeval_committed
        self._report("committed")

        def tell(events: Sequence[Any]) -> None:
            hook(events=tuple(events))
            self._report("committed")

        return tell if hook.get_hookimpls() else None

    def describe(self) -> list[Plugin]:
        """Load everything, and return each plugin with what it provides and what is wrong."""
        found = {each: replace(each, provides={}, errors=[]) for each in self.installed}
        for kind in MEMBERS:
            for name, offers in self._named(kind).items():
                for plugin in (found[each] for _, each in offers if each in found):
                    plugin.provides.setdefault(kind, []).append(name)
                    if len(offers) > 1 and not plugin.built_in:
                        plugin.errors.append(_clash(kind, offers))
        for (plugin, _), fault in self._manager.faults.items():
            found[plugin].errors.append(fault)
        listeners = self._manager.hook.openeval_committed.get_hookimpls()
        for plugin in found.values():
            if any(each.plugin_name == plugin.module for each in listeners):
                plugin.provides["listeners"] = ["openeval_committed"]
            plugin.errors.extend(self._manager.idle_hooks(plugin))
        return list(found.values())

    def as_plugin_error(self, error: BaseException) -> PluginError | None:
        """Return an error that names the third party whose code raised, or None if none did."""
        others = (each for each in self.installed if not each.built_in)
        packages = {each.module.replace(":", ".").partition(".")[0]: each for each in others}
        for frame, line in reversed(list(walk_tb(error.__traceback__))):
            if plugin := packages.get(frame.f_globals.get("__name__", "").partition(".")[0]):
                place = f"{frame.f_code.co_filename}:{line}"
                return PluginError(f"The plugin {plugin} raised {gist(error)} ({place}).")
        return None

    @property
    def _manager(self) -> Manager:
        return self._load()

    def _configure(self, kind: str, extension: Any) -> Any:
        if (options := self._tables.get(kind, {}).get(extension.name)) is None:
            return extension
        if (key := (kind, extension.name, repr(options))) not in self._configured:
            self._configured[key] = configure(kind, extension, options)
        return self._configured[key]

    def _named(self, kind: str) -> dict[str, list[Offer]]:
        """Return the offers for each name of a kind. A built-in's comes first."""
        if kind not in self._kinds:
            named: dict[str, list[Offer]] = {}
            for offer in self._manager.collect(kind):
                rivals = named.setdefault(offer.extension.name, [])
                rivals.insert(0 if offer.plugin.built_in else len(rivals), offer)
            self._kinds.setdefault(kind, named)
        return self._kinds[kind]

    def _offer(self, kind: str, name: str) -> Offer:
        if not (offers := self._named(kind).get(name)):
            advice = self.faults(kind) or [suggestion(name, self._named(kind))]
            raise PluginError(" ".join([f"No plugin provides '{name}' among its {kind}.", *advice]))
        if len(offers) > 1 and not offers[0].plugin.built_in:
            raise PluginError(_clash(kind, offers))
        self._report(kind)
        return offers[0]

    def _report(self, kind: str) -> None:
        for fault in self.faults(kind):
            self._notify(f"{fault} Going on without it.")


def _clash(kind: str, offers: list[Offer]) -> str:
    owners = " and ".join(f"{plugin} ({plugin.module})" for _, plugin in offers)
    outcome = "The built-in is used." if offers[0].plugin.built_in else "Uninstall one."
    return f"{owners} both provide '{offers[0].extension.name}' among their {kind}. {outcome}"
