"""The hooks. A plugin is an entry point in the group `openeval` that implements some."""

from collections.abc import Sequence

import pluggy

hookimpl = pluggy.HookimplMarker("openeval")
"""The decorator that marks a plugin's function as a hook. It takes the options of pluggy's."""
_hookspec = pluggy.HookspecMarker("openeval")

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
    "commands": ("make_context", "invoke"),
}
"""Each kind of extension, with what its objects must have beside a `name`."""


@_hookspec
def _provide() -> None:
    """Return a list of extensions. Each kind has this hook, such as `openeval_judges`."""


@_hookspec
def _committed(events: Sequence[object]) -> None:
    """Hear the `Event`s of an append once it is on disk. A long one comes in several calls."""


SPECS = {f"openeval_{kind}": _provide for kind in MEMBERS} | {"openeval_committed": _committed}
