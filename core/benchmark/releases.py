"""Finds the installed distributions behind a module, whose versions count in a fingerprint."""

import sys
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from openeval.core.benchmark.user_code import imported_names

if TYPE_CHECKING:
    from importlib.metadata import Distribution


class Releases:
    """What is installed, read once and only if a package is asked about."""

    def __init__(self) -> None:
        self._found: dict[str, list[str]] = {}

    def of(self, package: str) -> list[str]:
        """Return `name version` for each distribution that provides a top-level package."""
        if package not in self._found:
            starts = [f"\n{package}{end}" for end in "/.\n"]
            owners = (each for each, listed in self._listings if any(s in listed for s in starts))
            self._found[package] = sorted({f"{each.name} {each.version}" for each in owners})
        return self._found[package]

    def behind(self, modules: Iterable[str], code: Mapping[str, bytes]) -> list[str]:
        """Return the releases behind some imports and those in `code`, less Python's and our own.

        `code` has the source of the user's own modules, by name.
        """
        further = (name for source in code.values() for name in imported_names(source))
        packages = {name.partition(".")[0] for name in (*modules, *further)}
        others = packages - code.keys() - sys.stdlib_module_names - {"openeval"}
        return sorted({release for package in others for release in self.of(package)})

    @cached_property
    def _listings(self) -> list[tuple["Distribution", str]]:
        """Searching the lists of files takes a fraction of `packages_distributions`' time."""
        from importlib.metadata import distributions

        return [
            (each, f"\n{each.read_text('top_level.txt') or each.read_text('RECORD') or ''}\n")
            for each in distributions()
        ]
