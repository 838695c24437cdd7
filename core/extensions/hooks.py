"""The hooks. A plugin is a module in the entry-point group `openeval` that implements some."""

from collections.abc import Sequence

import pluggy

hookimpl = pluggy.HookimplMarker("openeval")
_hookspec = pluggy.HookspecMarker("openeval")


@_hookspec
def openeval_judges() -> Sequence[object]:
    """Judges that grade recordings."""
    raise NotImplementedError


@_hookspec
def openeval_importers() -> Sequence[object]:
    """Readers of other tools' recordings."""
    raise NotImplementedError


@_hookspec
def openeval_candidates() -> Sequence[object]:
    """Agents that attempt evals."""
    raise NotImplementedError


@_hookspec
def openeval_executors() -> Sequence[object]:
    """Places to run jobs."""
    raise NotImplementedError


@_hookspec
def openeval_models() -> Sequence[object]:
    """Providers of language models."""
    raise NotImplementedError


@_hookspec
def openeval_loaders() -> Sequence[object]:
    """Readers of settings files."""
    raise NotImplementedError


@_hookspec
def openeval_exporters() -> Sequence[object]:
    """Writers of reports and other formats."""
    raise NotImplementedError


@_hookspec
def openeval_migrations() -> Sequence[object]:
    """Steps that bring other stores in, one schema at a time."""
    raise NotImplementedError


@_hookspec
def openeval_sandboxes() -> Sequence[object]:
    """Places where a candidate's commands run in isolation."""
    raise NotImplementedError
