"""One Harbor trial as a recording with its rewards."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from openeval import ImportedRun, ImportedScore, InputError, Json, Recorder, as_text
from openeval.plugins.importers.atif.files import Trajectory, trajectory_files
from openeval.plugins.importers.atif.steps import TrajectoryReader, usage_of
from openeval.plugins.importers.json_head import head_keys
from openeval.plugins.importers.records import attempt, file_inside, joined, read_object
from openeval.unstable import EvalRunState, Imported, microseconds

_RECORDS = ("result.json", "config.json")
"""Harbor writes the second when a trial starts, and the first when it ends."""
_TRAJECTORIES = ("agent/trajectory.json", "steps/*/agent/trajectory.json")


def is_trial(folder: Path) -> bool:
    for path in _records(folder):
        with path.open("rb") as file:
            if "trial_name" in head_keys(file.read(1 << 16)):
                return True
    return False


def find_trials(job: Path) -> list[Path]:
    return [each for each in sorted(job.iterdir()) if not each.is_symlink() and is_trial(each)]


def trial_files(folder: Path) -> list[Path]:
    found = (path for pattern in _TRAJECTORIES for path in sorted(folder.glob(pattern)))
    inside = (path for path in found if path.resolve().is_relative_to(folder.resolve()))
    files = _records(folder) + [file for path in inside for file in trajectory_files(path)]
    # The agent's own logs, such as a Claude Code session, are this trial and not another run.
    logs = (path for path in sorted(folder.glob("**/*.json*")) if not path.is_symlink())
    return list(dict.fromkeys([*files, *filter(Path.is_file, logs)]))


def _records(folder: Path) -> list[Path]:
    return [
        path for name in _RECORDS if (path := folder / name).is_file() and not path.is_symlink()
    ]


@dataclass(frozen=True)
class HarborTrial:
    """What places a trial in its job. The rest is read later, one trial at a time."""

    folder: Path
    task: str
    dataset: str
    agent: str
    model: str
    name: str = ""
    started_at: int = 0
    finished: bool = False

    @classmethod
    def planned(cls, folder: Path, config: Json) -> Self:
        task, agent = config.get("task") or {}, config.get("agent") or {}
        name = as_text(agent.get("name") or agent.get("import_path") or "agent")
        return cls(
            folder,
            as_text(task.get("name") or Path(task.get("path") or "").name),
            as_text(task.get("source") or ""),
            name,
            as_text(agent.get("model_name") or name),
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = _records(folder)[0]
        record, written = read_object(path)[0], path.stat().st_mtime_ns // 1000
        if path.name != "result.json":
            return replace(cls.planned(folder, record), started_at=written)
        config, info = record.get("config") or {}, record.get("agent_info") or {}
        agent, used = dict(config.get("agent") or {}), info.get("model_info") or {}
        if not agent:
            agent["name"] = info.get("name")
        if not agent.get("model_name"):
            agent["model_name"] = "/".join(filter(None, map(used.get, ("provider", "name"))))
        trial = cls.planned(folder, config | {"agent": agent})
        return replace(
            trial,
            task=as_text(record["task_name"]),
            dataset=as_text(record.get("source") or trial.dataset),
            name=as_text(record["trial_name"]),
            started_at=microseconds(record.get("started_at")) or written,
            finished=True,
        )

    def read(self, slot: ImportedRun) -> Iterator[Imported]:
        """Fill the slot. One that cannot be filled still counts, as unresolved."""
        problems: list[InputError] = []
        if self.finished:
            path = self.folder / "result.json"
            run = attempt("a Harbor trial", path, None, self._run, slot, problems)
            slot, problems = (slot, [run]) if isinstance(run, InputError) else (run, problems)
        yield from problems
        yield slot

    def _run(self, slot: ImportedRun, problems: list[InputError]) -> ImportedRun:
        result, raw = read_object(self.folder / "result.json")
        recorder, natives = Recorder(), [raw]
        try:
            natives += self._record(result, recorder, problems)
        except InputError as error:
            problems.append(InputError(error.message, error.path or self.folder, error.line))
            recorder = Recorder()
        if not recorder.items:
            recorder.gap("The trial has no trajectory, so what the agent did is unknown.")
            recorder.activity.complete = False
        _account(recorder, result)
        recorder.origin |= {"trial": self.name, "agent": self.agent}
        state: EvalRunState = "completed"
        message = None
        if failure := result.get("exception_info"):
            kind = failure.get("exception_type")
            # An agent that runs out of time has met a limit, and Harbor still verifies its work.
            state = "timed_out" if kind == "AgentTimeoutError" else "failed"
            message = f"{kind}: {failure.get('exception_message')}"
        rewards = (result.get("verifier_result") or {}).get("rewards") or {}
        valid = result.get("reward_valid") is not False
        scores = {
            name: ImportedScore(value) if valid else ImportedScore(None, "Harbor marks it invalid.")
            for name, value in rewards.items()
        }
        return replace(
            slot,
            recording=recorder.finish(data={"task_name": self.task}),
            state=state,
            error=message,
            scores=scores,
            native=joined(natives),
            started_at=microseconds(result.get("started_at")),
        )

    def _record(self, result: Json, recorder: Recorder, problems: list[InputError]) -> list[bytes]:
        steps = [Path("steps", each["step_name"]) for each in result.get("step_results") or ()]
        natives = []
        for step in (Path(), *steps):
            if path := file_inside(self.folder, step / "agent" / "trajectory.json"):
                trajectory = Trajectory.load(path)
                TrajectoryReader(recorder).read(trajectory)
                natives += trajectory.natives
                problems += trajectory.problems
        return natives


def _account(recorder: Recorder, result: Json) -> None:
    """Harbor's own counts and times cover the whole trial, which the trajectory may not."""
    stages = result.get("step_results") or [result]
    keys = ("n_input_tokens", "n_output_tokens", "n_cache_tokens", "cost_usd")
    usage = [usage_of(*map((stage.get("agent_result") or {}).get, keys)) for stage in stages]
    if all(each.input is not None for each in usage):
        recorder.activity.usage = usage
    for stage in stages:
        span = stage.get("agent_execution") or {}
        start, end = microseconds(span.get("started_at")), microseconds(span.get("finished_at"))
        if start and end:
            recorder.activity.elapsed.append((start // 1000, end // 1000))
