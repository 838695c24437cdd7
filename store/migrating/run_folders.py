"""Finds other tools' run folders, and has the migration that knows them open them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from openeval.core.errors import InputError
from openeval.core.extensions.members import member
from openeval.core.extensions.registry import Registry
from openeval.core.importing.migration import FinalMigration, MigrationSource


def markers(registry: Registry) -> dict[str, FinalMigration]:
    """Return the migrations that open run folders, by the file that marks such a folder."""
    steps = reversed(registry.all("migrations"))
    return {name: step for step in steps if (name := member(step, FinalMigration, "marker"))}


def run_folders(source: Path, registry: Registry) -> list[Path]:
    """Return the run that a path names, or all under a benchmark or `results/`, oldest first."""
    if not source.exists():
        raise InputError("There is no such folder.", source)
    names = markers(registry)
    home = source.parent if source.name in names else source
    for place in ("", "*/", "results/*/"):
        if found := {path.parent.resolve() for name in names for path in home.glob(place + name)}:
            return sorted(found)
    raise InputError(
        f"It holds no {' or '.join(names)}. Name a benchmark, its results/ or one run folder. "
        "Other tools' logs go to `openeval import`.",
        source,
    )


@contextmanager
def open_source(
    folder: Path, registry: Registry, copies: Sequence[Path] = ()
) -> Iterator[MigrationSource]:
    """Open one of `run_folders`. An `InputError` inside the block names the folder."""
    last = next(step for name, step in markers(registry).items() if any(folder.glob(name)))
    steps = [step for step in registry.all("migrations") if step.target is not None]
    try:
        with last.open(folder, steps, copies) as source:
            yield source
    except InputError as error:
        raise InputError(str(error), folder) from None
