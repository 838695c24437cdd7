"""The files of one ATIF trajectory: its continuations and its subagents'."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from openeval import InputError, Json
from openeval.plugins.importers.records import expecting, file_inside, read_object
from openeval.unstable import MAX_RECORD_BYTES

MOST_FILES = 1000


class Part(NamedTuple):
    path: Path
    value: dict[str, Json]


@dataclass
class Trajectory:
    """References are untrusted: each is followed once, and only within the first file's folder."""

    folder: Path
    parts: list[Part] = field(default_factory=list)
    """The first file, then its continuations."""
    cut_short: bool = False
    subagents: dict[str, list[Part]] = field(default_factory=dict)
    """By reference. One that is missing has no parts."""
    files: dict[Path, Path] = field(default_factory=dict)
    """Resolved → as named."""
    natives: list[bytes] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)

    @classmethod
    def load(cls, path: Path) -> Self:
        trajectory = cls(path.parent)
        trajectory.parts = trajectory._chain(trajectory._read(path))
        waiting = list(trajectory.parts)
        while waiting:
            part = waiting.pop()
            with expecting("an ATIF trajectory", part.path):
                waiting += trajectory._find_subagents(part)
        return trajectory

    def _read(self, path: Path) -> Part:
        self.files[path.resolve()] = path
        if len(self.files) > MOST_FILES:
            raise InputError(f"A trajectory has at most {MOST_FILES} files.", path)
        if sum(map(len, self.natives)) + path.stat().st_size > MAX_RECORD_BYTES:
            raise InputError(f"A trajectory holds at most {MAX_RECORD_BYTES >> 20} MiB.", path)
        value, raw = read_object(path)
        if not str(version := value.get("schema_version")).startswith("ATIF-v1."):
            raise InputError(f"Its schema_version is {version!r}. Only ATIF-v1 can be read.", path)
        self.natives.append(raw)
        return Part(path, value)

    def _chain(self, first: Part) -> list[Part]:
        parts = [first]
        while reference := parts[-1].value.get("continued_trajectory_ref"):
            if (part := self._follow(parts[-1], reference)) is None:
                self.cut_short = True
                break
            parts.append(part)
        return parts

    def _follow(self, origin: Part, reference: Json) -> Part | None:
        try:
            with expecting("a file's name", origin.path):
                base = origin.path.parent.relative_to(self.folder)
                path = file_inside(self.folder, base / reference)
                if path and path.resolve() in self.files:
                    raise InputError(f"The reference {reference!r} names a file a second time.")
                return self._read(path) if path else None
        except InputError as error:
            self.problems.append(error)
            return None

    def _find_subagents(self, part: Part) -> list[Part]:
        embedded = part.value.get("subagent_trajectories") or ()
        by_id = {each.get("trajectory_id"): each for each in embedded}
        found = []
        for step in part.value["steps"]:
            for name, reference in subagent_references(step):
                if name in self.subagents:
                    continue
                child = None
                if (inline := reference.get("trajectory_id")) and inline in by_id:
                    child = Part(part.path, by_id[inline])
                elif reference.get("trajectory_path"):
                    child = self._follow(part, reference["trajectory_path"])
                self.subagents[name] = self._chain(child) if child else []
                found += self.subagents[name]
        return found


def subagent_references(step: Json) -> list[tuple[str, Json]]:
    return [
        (str(ref.get("trajectory_id") or ref.get("trajectory_path") or ref.get("session_id")), ref)
        for result in (step.get("observation") or {}).get("results") or ()
        for ref in result.get("subagent_trajectory_ref") or ()
    ]


def trajectory_files(path: Path) -> list[Path]:
    """If the first file is damaged, that is for reading to report."""
    try:
        return list(Trajectory.load(path).files.values())
    except InputError:
        return [path]
