"""Reads a benchmark's settings files, and gives extensions the tables that name them."""

from collections.abc import Iterable
from pathlib import Path

from openeval.core.benchmark.contracts import Loader
from openeval.core.benchmark.layout import known_files
from openeval.core.benchmark.settings_errors import SettingsFiles
from openeval.core.codec import Json
from openeval.core.errors import OpenEvalError
from openeval.core.extensions.members import member
from openeval.core.extensions.registry import Registry

_READ_WITHOUT_CODE = ("importers", "exporters", "migrations")
"""The kinds whose commands run no settings file, and so would miss a table in one that is code."""
KINDS = (*_READ_WITHOUT_CODE, "candidates", "sandboxes", "executors", "loaders")
"""The kinds of extension that `[KIND.NAME]` configures."""


def read_files(root: Path, registry: Registry, *, run_code: bool) -> SettingsFiles:
    """Read `benchmark.*`, each file with the options that those before it give its loader."""
    loaders = {each.name: each for each in registry.all("loaders")}
    own = known_files(root, [f"benchmark.{name}" for name in loaders]) if root.is_dir() else {}
    read: dict[Path, dict[str, Json]] = {}

    def is_code(name: str) -> bool:
        return bool(member(loaders[name], Loader, "is_code"))

    # benchmark.toml comes first, so that it can configure every other loader.
    order = sorted(loaders, key=lambda n: (is_code(n), not registry.origin("loaders", n).built_in))
    for name in order:
        if (path := own.get(f"benchmark.{name}")) is None or (is_code(name) and not run_code):
            continue
        (read[path],) = loaders[name].load([path])
        file = SettingsFiles({path: read[path]}, loaders)
        configured = with_tables(registry, SettingsFiles(read, loaders), ["loaders"])
        for other in file.values.get("loaders", ()):
            if own.get(f"benchmark.{other}") in read:
                message = f"benchmark.{other} is read before this table. Move it to benchmark.toml."
                raise file.error(message, "loaders", other)
            loaders[other] = configured.get("loaders", other)
        for kind in _READ_WITHOUT_CODE:
            if is_code(name) and file.values.get(kind):
                message = "`import`, `export` and `migrate` do not run this file."
                raise file.error(f"{message} Move [{kind}] to benchmark.toml.", kind)
    return SettingsFiles(read, loaders)


def with_tables(registry: Registry, files: SettingsFiles, kinds: Iterable[str]) -> Registry:
    """Return a registry that applies the tables of `kinds`. Raise `InputError` at a bad one."""
    for kind in kinds:
        if not isinstance(tables := files.values.get(kind, {}), dict):
            raise files.error(f"'{kind}' should hold tables. Write [{kind}.NAME].", kind)
        for name, options in tables.items():
            check_table(registry, files, kind, name, options, [kind, name])
        registry = registry.with_options(kind, tables)
    return registry


def check_table(
    registry: Registry, files: SettingsFiles, kind: str, name: str, options: Json, keys: list[str]
) -> None:
    """Raise `InputError` at `keys` unless the extension is installed and accepts the options."""
    if not isinstance(options, dict):
        raise files.error(f"'{'.'.join(keys)}' should be a table. Write [{kind}.NAME].", *keys)
    try:
        registry.with_options(kind, {name: options}).get(kind, name)
    except OpenEvalError as error:
        raise files.error(str(error), *keys) from None
    except Exception as error:
        message = f"'{name}' of {registry.origin(kind, name)} raised {error!r} on these options."
        raise files.error(message, *keys) from None
