"""The files of one ATIF trajectory: its continuations and its subagents'."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from openeval import InputError, Json
from openeval.plugins.importers.json_head import head_keys
from openeval.plugins.importers.records import expecting, file_inside, read_object
from openeval.unstable import MAX_RECORD_BYTES

MOST_FILES = 1000
_VERSION = re.compile(rb'"schema_version"\s*:\s*"ATIF-v')
# Where keys are sorted, a long list of tools can push the version out of the head.
_LONG_OPENING = {"agent.name", "agent.tool_definitions"}


def opens_trajectory(head: bytes) -> bool:
    """Return whether a file that starts with `head` is an ATIF trajectory."""
    keys = head_keys(head)
    if "schema_version" in keys:
        return bool(_VERSION.search(head))
    return keys >= _LONG_OPENING or "steps.step_id" in keys


class Part(NamedTuple):
    """One ATIF document, and the file that holds it."""

    path: Path
    value: dict[str, Json]


@dataclass
class Trajectory:
    """A trajectory with all the files that it names.

    References are untrusted: each is followed once, and only within the first file's folder.
    """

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
        """Read the file at `path`, and follow its references."""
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
        value, raw = read_version_1(path)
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
        for each in embedded:
            name = str(each.get("trajectory_id") or f"subagent-{len(self.subagents) + 1}")
            if name not in self.subagents:
                self.subagents[name] = self._chain(Part(part.path, each))
                found += self.subagents[name]
        return found


def read_version_1(path: Path) -> tuple[dict[str, Json], bytes]:
    """Read one ATIF file, with its bytes. Another major version is refused."""
    value, raw = read_object(path)
    if not str(version := value.get("schema_version")).startswith("ATIF-v1."):
        raise InputError(f"Its schema_version is {version!r}. Only ATIF-v1 can be read.", path)
    return value, raw


def subagent_references(step: Json) -> list[tuple[str, Json]]:
    """Return the name and the reference of each subagent that a step ran."""
    return [
        (str(ref.get("trajectory_id") or ref.get("trajectory_path") or ref.get("session_id")), ref)
        for result in (step.get("observation") or {}).get("results") or ()
        for ref in result.get("subagent_trajectory_ref") or ()
    ]


def trajectory_files(path: Path) -> list[Path]:
    """Return a trajectory's files. If the first is damaged, that is for reading to report."""
    try:
        return list(Trajectory.load(path).files.values())
    except InputError:
        return [path]
