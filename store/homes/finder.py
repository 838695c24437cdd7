"""Finds a folder's benchmark run: by the folder that the run knows, else by what it holds."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from socket import gethostname
from typing import TYPE_CHECKING, Literal, NamedTuple

from openeval.core.benchmark.definition import Definition
from openeval.core.codec import loads
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.ids import derived_id
from openeval.store.ledger.reader import Reader
from openeval.store.projections.reader import newest
from openeval.store.projections.states import STORE_WIDE

if TYPE_CHECKING:
    from openeval.core.extensions.registry import Registry
    from openeval.store.homes.outline import Outline

Tie = Literal["home", "checkout", "lookalike", "none"]
"""How a folder stands to a run: as its home, as another checkout of its benchmark, or as another
unedited starter, which reads the run until it has one of its own. A folder with no benchmark has
no tie."""


class Match(NamedTuple):
    """A folder's benchmark run, and how the folder stands to it."""

    run: BenchmarkRun
    tie: Tie


class RunFinder:
    """Matches one folder with the runs of a store. It reads the files only if it has to."""

    def __init__(self, root: Path, registry: Callable[[], "Registry"]) -> None:
        self._root, self._registry = root, registry

    @cached_property
    def _place(self) -> list[str]:
        """Digests of the folder's inode, which a move keeps, and of its path."""
        if not self._root.is_dir():
            return []
        host, stat = gethostname(), self._root.stat()
        return [
            derived_id("inode", host, str(stat.st_dev), str(stat.st_ino)),
            derived_id("path", host, os.fsencode(self._root.resolve()).hex()),
        ]

    @cached_property
    def _outline(self) -> "Outline":
        from openeval.store.homes.outline import outline_of_folder

        return outline_of_folder(self._root, self._registry())

    def home(self) -> list[str]:
        """Return what a run keeps of this folder. One with no benchmark is no run's home."""
        return [*self._place, *sorted(self._outline.logs)] if self._has_benchmark() else []

    def in_own_store(self, runs: list[BenchmarkRun]) -> Match | None:
        """Choose the newest run in the folder's own store, unless a visitor started it."""
        if len(runs) > 1 and any(map(self._shares_place, runs)):
            runs = [run for run in runs if not run.home or self._shares_place(run)]
        return _newest(runs, "home")

    def in_shared_store(self, reader: Reader, runs: list[BenchmarkRun]) -> Match | None:
        """Choose the newest of the runs that have the strongest claim to be this folder's."""
        here = [run for run in runs if run.home and run.home[:2] == self._place]
        if here == runs:
            return _newest(here, "home")
        if not self._has_benchmark():
            return _newest(runs, "none")
        # A later migration, or a release that keeps no homes, may have added one of ours.
        unowned = [r for r in runs if not r.home and (not here or r.position > here[-1].position)]
        if here and not unowned:
            return _newest(here, "home")
        return self._by_content(reader, runs, here, unowned)

    def once_shared(self, reader: Reader) -> list[str]:
        """Name the runs that held this benchmark until another took them over, having no home."""
        from openeval.store.homes.kinship import is_checkout
        from openeval.store.homes.outline import outline_of_definition

        def held_ours(run: BenchmarkRun) -> bool:
            states = reader.timeline(STORE_WIDE, "run").history(run.id)
            versions = [BenchmarkRun(**loads(state.value)) for state in states]
            addresses = {each.definition for each in versions if each.definition and not each.home}
            definitions = (Definition.decode(reader.blob(each)) for each in addresses)
            outlines = (outline_of_definition(each, reader.blob) for each in definitions)
            return any(each.models and is_checkout(self._outline, each) for each in outlines)

        return [run.id for run in reader.runs() if not run.merged_into and held_ours(run)]

    def _by_content(
        self,
        reader: Reader,
        runs: list[BenchmarkRun],
        here: list[BenchmarkRun],
        unowned: list[BenchmarkRun],
    ) -> Match | None:
        from openeval.store.homes.kinship import has_same_evals, is_checkout, likeness, resembles
        from openeval.store.homes.outline import outline_of_definition

        ours = self._outline
        theirs = {
            run.id: replace(
                outline_of_definition(reader.definition(run.id), reader.blob),
                logs=frozenset(run.home[2:]),
            )
            for run in runs
        }
        # A run has no files before its first definition, and again once that is reverted.
        blank = [run for run in runs if theirs[run.id].is_blank]
        similar = [run for run in runs if run in blank or resembles(ours, theirs[run.id])]
        identical = [run for run in similar if ours.files == theirs[run.id].files]
        kin = [run for run in similar if run not in blank and is_checkout(ours, theirs[run.id])]
        same_name = [run for run in kin if ours.name == theirs[run.id].name]
        known = [run for run in unowned if run in identical or run in (same_name or kin)]
        moved = [run for run in similar if run.home[:1] == self._place[:1]]
        cloned = [run for run in similar if run.home[1:2] == self._place[1:]]
        if at_home := here or moved or cloned:
            return _newest(at_home + known, "home")
        # Files that only judge say nothing of whose recordings they are for.
        only_judges = not (ours.tasks or ours.logs or ours.is_named)
        if reader.is_unused_bundle():
            alike = {run.id: likeness(ours, theirs[run.id]) for run in similar}
            closest = [run for run in similar if alike[run.id] == max(alike.values())]
            return _newest(same_name or kin or closest or (runs if only_judges else []), "home")
        if found := same_name or kin:
            match = _newest(found, "checkout")
            return match if match and match.run.home else _newest(found, "home")
        bare = [run for run in unowned if only_judges or run in blank]
        edited = [run for run in unowned if has_same_evals(ours, theirs[run.id])]
        lookalikes = [run for run in identical if ours.logs == theirs[run.id].logs]
        return _newest(known or edited or bare, "home") or _newest(lookalikes, "lookalike")

    def _has_benchmark(self) -> bool:
        from openeval.store.homes.outline import has_benchmark

        return has_benchmark(self._root)

    def _shares_place(self, run: BenchmarkRun) -> bool:
        return not set(self._place).isdisjoint(run.home)


def _newest(runs: list[BenchmarkRun], tie: Tie) -> Match | None:
    run = newest(sorted(runs, key=lambda each: each.position))
    return Match(run, tie) if run else None
