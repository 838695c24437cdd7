"""One Harbor trial as a recording with its rewards."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from openeval import ImportedRun, ImportedScore, InputError, Json, Recorder, as_text
from openeval.plugins.importers.atif.files import trajectory_files
from openeval.plugins.importers.atif.steps import usage_of
from openeval.plugins.importers.harbor.outcome import outcome
from openeval.plugins.importers.harbor.trajectories import record_trajectories
from openeval.plugins.importers.json_head import head_keys
from openeval.plugins.importers.records import (
    attempt,
    expecting,
    is_main_reward,
    joined,
    read_object,
)
from openeval.unstable import Imported, head_of, microseconds

_RECORDS = ("result.json", "config.json")
"""Harbor writes the second when a trial starts, and the first when it ends."""
_TRAJECTORIES = ("agent/trajectory.json", "steps/*/agent/trajectory.json")
_WITHOUT_MODEL = {
    "oracle": "oracle",
    "harbor.agents.oracle:OracleAgent": "oracle",
    "nop": "nop",
    "harbor.agents.nop:NopAgent": "nop",
}
"""The agents that run the reference solution, or nothing, whatever model the job names."""


def is_trial(folder: Path) -> bool:
    """Return whether a folder holds a trial's result or config."""
    return any("trial_name" in head_keys(head_of(path)) for path in _records(folder))


def find_trials(job: Path) -> list[Path]:
    """Return the trial folders of a job."""
    return [each for each in sorted(job.iterdir()) if not each.is_symlink() and is_trial(each)]


def trial_files(folder: Path) -> list[Path]:
    """Return the files that belong to a trial."""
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


class TrialConfig(NamedTuple):
    """What a job asked of a trial, as its lock and the trial's own files all give it."""

    task: str
    task_path: str
    dataset: str
    agent: str
    model: str

    @classmethod
    def of(cls, config: Json) -> Self:
        """Read a trial's config, or its entry in the job's lock."""
        task, agent = config.get("task") or {}, config.get("agent") or {}
        path = as_text(task.get("path") or "")
        return cls(
            as_text(task.get("name") or Path(path).name),
            path,
            as_text(task.get("source") or ""),
            as_text(agent.get("name") or agent.get("import_path") or "agent"),
            as_text(agent.get("model_name") or ""),
        )


@dataclass(frozen=True)
class HarborTrial:
    """What places a trial in its job. The rest is read later, one trial at a time."""

    folder: Path
    config: TrialConfig
    task: str
    dataset: str
    model: str
    name: str = ""
    started_at: int | None = None
    finished: bool = False

    @classmethod
    def planned(cls, folder: Path, record: Json) -> Self:
        """Return the trial that a config describes, which has no result."""
        config = TrialConfig.of(record)
        model = _WITHOUT_MODEL.get(config.agent) or config.model or config.agent
        return cls(folder, config, config.task, config.dataset, model)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Place the trial in a folder, by its result or else by its config."""
        path = _records(folder)[0]
        record = read_object(path)[0]
        if path.name != "result.json":
            return cls.planned(folder, record)
        config, info = record.get("config") or {}, record.get("agent_info") or {}
        agent, used = (
            config.get("agent") or {"name": info.get("name")},
            info.get("model_info") or {},
        )
        trial = cls.planned(folder, {"task": record.get("task_id")} | config | {"agent": agent})
        reported = "/".join(filter(None, map(used.get, ("provider", "name"))))
        alone = _WITHOUT_MODEL.get(trial.config.agent) or _WITHOUT_MODEL.get(info.get("name", ""))
        return replace(
            trial,
            task=as_text(record["task_name"]),
            dataset=as_text(record.get("source") or trial.dataset),
            model=alone or trial.config.model or reported or trial.model,
            name=as_text(record["trial_name"]),
            started_at=microseconds(record.get("started_at")),
            finished=True,
        )

    @classmethod
    def salvage(cls, folder: Path) -> Self | None:
        """Place a trial whose result is broken, if any config in its folder still names it."""
        for path in _records(folder):
            with suppress(InputError), expecting("a Harbor trial", path):
                record = read_object(path)[0]
                trial = cls.planned(folder, record.get("config", record))
                if trial.task:
                    return replace(trial, task=as_text(record.get("task_name") or trial.task))
        return None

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
            natives += record_trajectories(self.folder, result, recorder, problems)
        except InputError as error:
            problems.append(InputError(error.message, error.path or self.folder, error.line))
            recorder = Recorder()
        if not recorder.items:
            recorder.gap("The trial has no trajectory, so what the agent did is unknown.")
            recorder.activity.complete = False
        _account(recorder, result)
        recorder.origin |= {"trial": self.name, "agent": self.config.agent}
        ended = outcome(result, recorder)
        rewards = (result.get("verifier_result") or {}).get("rewards") or {}
        valid = result.get("reward_valid") is not False
        scores = {
            name: ImportedScore(value, is_criterion=is_main_reward(name, rewards))
            if valid
            else ImportedScore(None, "Harbor marks it invalid.")
            for name, value in rewards.items()
        }
        return replace(
            slot,
            recording=recorder.finish(data={"task_name": self.task}),
            state=ended.state,
            error=ended.error,
            scores=scores,
            native=joined(natives),
            started_at=self.started_at,
        )


def _account(recorder: Recorder, result: Json) -> None:
    """Record a trial's usage and times.

    Harbor's own counts and times cover the whole trial, which the trajectory may not.
    """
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
