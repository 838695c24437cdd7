"""Finds and records the trajectories in a Harbor trial's folder."""

from pathlib import Path

from openeval import InputError, Json, Recorder
from openeval.plugins.importers.atif.files import Trajectory, opens_trajectory, trajectory_files
from openeval.plugins.importers.atif.steps import TrajectoryReader
from openeval.plugins.importers.records import file_inside
from openeval.unstable import head_of


def record_trajectories(
    folder: Path, result: Json, recorder: Recorder, problems: list[InputError]
) -> list[bytes]:
    """Record the trajectories of a trial and of its steps, and return their files' bytes.

    A step's first one is the agent's. Any other is a session beside it.
    """
    steps = [Path("steps", each["step_name"]) for each in result.get("step_results") or ()]
    found = {step: _find(folder, step) for step in (Path(), *steps)}
    natives: list[bytes] = []
    for paths in found.values():
        for path in paths:
            side = None if path == paths[0] else path.relative_to(folder).as_posix()
            try:
                trajectory = Trajectory.load(path)
                if side and trajectory.natives[0] in natives:
                    continue
                TrajectoryReader(recorder).read(trajectory, side)
            except InputError as error:
                if side is None:
                    raise
                problems.append(error)
                recorder.gap("A trajectory among the trial's artifacts is damaged.")
            else:
                natives += trajectory.natives
                problems += trajectory.problems
    if not found[Path()] and natives and not all(found[step] for step in steps):
        recorder.gap("A step of the trial has no trajectory.")
    return natives


def _find(folder: Path, step: Path) -> list[Path]:
    """Return the first file of each trajectory, with the one in Harbor's usual place leading."""
    usual = file_inside(folder, step / "agent" / "trajectory.json")
    patterns = ["artifacts/**/*.json"] if usual else ["agent/*.json", "artifacts/**/*.json"]
    others = [
        path
        for pattern in patterns
        for path in sorted((folder / step).glob(pattern), key=_usual_name_first)
        if path.is_file() and path.resolve().is_relative_to(folder.resolve())
        if opens_trajectory(head_of(path))
    ]
    # A continuation or a subagent's file is read with the file that names it.
    named = {file.resolve() for path in others for file in trajectory_files(path)[1:]}
    firsts = [path for path in others if path.resolve() not in named] or others[:1]
    return [usual, *firsts] if usual else firsts


def _usual_name_first(path: Path) -> tuple[bool, Path]:
    return path.name != "trajectory.json", path
