"""ATIF, the Agent Trajectory Interchange Format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from openeval import ImportedRun, Importer, ImportOptions, InputError, Json, Recorder, SourceFacts
from openeval.plugins.importers.atif.files import (
    Part,
    Trajectory,
    opens_trajectory,
    read_version_1,
    trajectory_files,
)
from openeval.plugins.importers.atif.steps import TrajectoryReader
from openeval.plugins.importers.fixed_fields import has_fixed_fields
from openeval.plugins.importers.records import attempt, expecting, joined
from openeval.unstable import Imported, address_of, dumps

_WHAT = "an ATIF trajectory"
_STOCK_NAME = re.compile(
    r"(?i)([._ -]?(trajectory|traj|atif|agent|trace|transcript|session|conversation|history"
    r"|messages|rollout|episode|run|log|output|results?))+"
)
"""A name that a harness gives to the file of every task."""
_OPENING_KEYS = ("source", "message", "model_name", "timestamp")


class AtifImporter(Importer):
    """Reads an ATIF trajectory, with its continuations and subagents, as one recording.

    - The eval is `atif/<hash of the request>`, so trajectories with the same request are
      repetitions. One without a request is named by its file.
    - The model is the first reply's, or else `unknown/<agent>`. Tokens are the sum over the steps,
      and copied context counts once.
    - A result that names no call goes to every unanswered call of its step, or is a `tool` message.
    - A trajectory may have 1,000 files, all within the folder of the first.
    """

    name = "atif"
    suffixes = (".json",)

    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        return trajectory_files(path) if opens_trajectory(head) else []

    @has_fixed_fields
    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        try:
            with expecting(_WHAT, path):
                trajectory = Trajectory.load(path)
                run, notes = _run(trajectory, options)
        except InputError as error:
            slot = attempt(_WHAT, path, None, _slot_of_broken, path, options)
            if isinstance(slot, InputError):
                raise
            yield from (error, slot)
        else:
            yield from trajectory.problems
            yield SourceFacts(notes=notes)
            yield run


def _run(trajectory: Trajectory, options: ImportOptions) -> tuple[ImportedRun, list[str]]:
    """Return a trajectory's run, and what the user should know of its names."""
    recorder, first = Recorder(), trajectory.parts[0]
    reader = TrajectoryReader(recorder)
    reader.read(trajectory)
    group, model, notes = options.task or AtifImporter.name, options.model or reader.model, []
    if not model:
        model = f"unknown/{recorder.origin['agent'] or 'atif'}"
        notes.append(f"The file names no model, so it is {model}. Use --model.")
    # The format names no task, and its ids are not unique. What was asked stands in.
    task = reader.request if any(map(str.strip, reader.request)) else _unasked_task(first)
    run = ImportedRun(
        f"{group}/{address_of(dumps(task))[:12]}",
        model,
        recorder.finish(),
        group=group,
        native=joined(trajectory.natives),
        started_at=min(reader.times, default=None),
        session=_session(first),
    )
    return run, notes


def _session(first: Part) -> str:
    named = first.value.get("trajectory_id") or first.value.get("session_id")
    return str(named or AtifImporter.name)


def _unasked_task(first: Part) -> Json:
    """Return what tells apart a trajectory with no request, and stays the same as it grows."""
    if not _STOCK_NAME.fullmatch(first.path.stem):
        return first.path.stem
    folders = (each.name for each in first.path.resolve().parents)
    folder = next((name for name in folders if not _STOCK_NAME.fullmatch(name)), "")
    return [folder, _session(first), _opening(first.value)]


def _opening(value: Json) -> list[Json]:
    """Return what was said up to the agent's first step, and in it."""
    steps = []
    for step in value["steps"]:
        steps.append({key: step.get(key) for key in _OPENING_KEYS})
        if step["source"] == "agent":
            break
    return steps


def _slot_of_broken(path: Path, options: ImportOptions) -> ImportedRun:
    """Return the unresolved slot of a trajectory that is broken after its opening."""
    value = read_version_1(path)[0]
    opening = Part(path, value | {"steps": _opening(value), "final_metrics": None})
    run, _ = _run(Trajectory(path.parent, [opening]), options)
    # With a time it would be a later try at the first repetition, and not one more.
    return replace(run, recording=None, native=None, started_at=None)
