"""The files that an isolated box sees, for bubblewrap and containers alike."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from openeval.plugins.sandboxes.box import ShellBox
from openeval.plugins.sandboxes.scratch import write_file
from openeval.unstable import INPUTS, WORKSPACE

_OURS = "/run/openeval"


@dataclass(frozen=True)
class Mount:
    target: Path
    source: Path
    writable: bool = False


class IsolatedBox(ShellBox):
    inputs, home, control = INPUTS, f"{_OURS}/home", f"{_OURS}/control"

    def plan_mounts(self, shared: Iterable[Path], links: Iterable[Path] = ()) -> list[Mount]:
        """Outermost first. `shared` are the host's paths. The caller makes the `links`."""
        scratch, sources = self.scratch, self.scratch.path / "sources"
        shown = {path: path for path in (*shared, *map(Path, self.spec.readable))}
        self._hide(shown)
        for name, data in self.spec.sources.items():
            write_file(sources / name.lstrip("/"), data)
        for path in sorted(map(Path, self.spec.sources), key=lambda path: len(path.parts)):
            around = _around(path, shown)
            if around is None or shown[around].is_relative_to(scratch.path / "empty"):
                # One mount for a whole folder of sources, unless it would cover the likes of /tmp.
                place = path.parent if len(path.parts) > 3 else path
                shown[place] = sources / place.relative_to("/")
        for path in (*shown, *links):
            self._make_room(path, shown)
        taken = any(path.is_relative_to(WORKSPACE) for path in (*shown, *links))
        self.workspace = f"{_OURS}{WORKSPACE}" if taken else WORKSPACE
        return [
            *(Mount(path, shown[path]) for path in sorted(shown)),
            Mount(Path(self.workspace), scratch.workspace, True),
            Mount(Path(self.home), scratch.home, True),
            Mount(Path(self.inputs), scratch.inputs),
            Mount(Path(self.control), scratch.control),
        ]

    def _hide(self, shown: dict[Path, Path]) -> None:
        """Cover each hidden path, under every name by which a mount would show it."""
        real = {path: path.resolve() for path in shown}
        hidden = {Path(each).resolve() for each in self.spec.hidden if os.path.exists(each)}
        for secret in sorted(hidden):
            folders = set(secret.parents)
            for path in (path for path in real if real[path] in folders):
                place = path / secret.relative_to(real[path])
                if place not in shown and _around(place, shown) == path:
                    cover = shown[place] = self.scratch.path / "empty" / str(len(shown))
                    _make(cover, secret.is_dir())

    def _make_room(self, path: Path, shown: dict[Path, Path]) -> None:
        """What lies inside one of our read-only folders needs its place there beforehand."""
        around = _around(path, shown)
        if around and shown[around] != around:
            place = shown[around] / path.relative_to(around)
            if path in shown:
                _make(place, shown[path].is_dir())
            elif not os.path.lexists(place):
                place.parent.mkdir(parents=True, exist_ok=True)
                place.symlink_to(os.readlink(path))


def _around(path: Path, shown: dict[Path, Path]) -> Path | None:
    return next((parent for parent in path.parents if parent in shown), None)


def _make(path: Path, is_folder: bool) -> None:
    (path if is_folder else path.parent).mkdir(parents=True, exist_ok=True)
    if not is_folder:
        path.touch()
