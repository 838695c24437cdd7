"""Gives an extension its table of options."""

from collections.abc import Mapping, Sequence
from copy import copy, deepcopy
from typing import Any, Protocol, Self

from openeval.core.codec import Json
from openeval.core.errors import InputError, PluginError, suggestion
from openeval.core.extensions.members import member
from openeval.core.extensions.plugin import check_extensions


class Configurable(Protocol):
    """An extension that a table of the settings can configure, such as `[importers.NAME]`."""

    name: str

    def configure(self, options: Mapping[str, Json]) -> Self:
        """Return the extension to use with `options`, or raise `InputError` to refuse them.

        It is called on a shallow copy, so it may set attributes and return `self`. Without a
        table it is not called. By default every table is refused.
        """
        raise InputError(f"'{self.name}' takes no options. Remove this table.")


class ListsOptions(Configurable, Protocol):
    """An exporter, which may list its options and leave out `configure`."""

    options: Sequence[str] = ()

    def configure(self, options: Mapping[str, Json]) -> Self:
        """Refuse a key that is not listed."""
        known = member(self, ListsOptions, "options")
        if unknown := [key for key in options if key not in known]:
            hint = suggestion(unknown[0], known)
            raise InputError(f"The {self.name} format has no option '{unknown[0]}'. {hint}")
        return self


def configure(kind: str, extension: Any, options: Mapping[str, Json]) -> Any:
    """Return an extension with its options, and leave the given one and the options unchanged."""
    protocol = ListsOptions if kind == "exporters" else Configurable
    made = member(copy(extension), protocol, "configure")(deepcopy(options))
    if getattr(made, "name", None) != extension.name:
        raise PluginError(f"The `configure` of '{extension.name}' must return the extension.")
    check_extensions(kind, [made])
    # An empty table has the fingerprint of no table, so it must change nothing.
    return made if options else extension
