"""Harbor's jobs: a folder of trial folders, each with a `result.json`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from openeval import (
    ImportedRun,
    Importer,
    ImportOptions,
    InputError,
    Json,
    SourceFacts,
    SourceTotal,
)
from openeval.plugins.importers.harbor.trial import HarborTrial, find_trials, is_trial, trial_files
from openeval.plugins.importers.json_head import head_keys
from openeval.plugins.importers.records import attempt, expecting, read_object
from openeval.unstable import Imported, dumps

_JOB_FILES = ("result.json", "config.json", "lock.json")


class HarborImporter(Importer):
    name = "harbor"
    suffixes = (".json",)

    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        if not path.is_dir():
            ours = path.name == "result.json" and head_keys(head) & {"trial_name", "n_total_trials"}
            return self.claims(path.parent, b"") if ours else []
        if is_trial(path):
            return trial_files(path)
        files = [file for folder in find_trials(path) for file in trial_files(folder)]
        return files + _job_files(path) if files else []

    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        folder = path if path.is_dir() else path.parent
        alone = is_trial(folder)
        # A trial has no index. Its repetition is its place among the job's trials of its task.
        peers = _peers(folder.resolve()) if alone else find_trials(folder)
        trials = []
        for peer in peers:
            trial = attempt("a Harbor trial", peer / "result.json", None, HarborTrial.load, peer)
            if isinstance(trial, HarborTrial):
                trials.append(trial)
            elif not alone or peer.samefile(folder):
                yield trial
        job: dict[str, Json] = {}
        for file in () if alone else _job_files(folder):
            try:
                job[file.name] = read_object(file)[0]
            except InputError as error:
                yield error
        with expecting("a Harbor job", folder):
            planned = [
                HarborTrial.planned(folder, each)
                for each in job.get("lock.json", {}).get("trials") or ()
            ]
        names, counted = _Names([*trials, *planned], options), Counter[tuple[str, str, str]]()
        for trial in sorted(trials, key=lambda each: (each.started_at, each.folder.name)):
            group, eval_id, model = slot = names.of(trial)
            counted[slot] += 1
            if not alone or trial.folder.samefile(folder):
                yield from trial.read(ImportedRun(eval_id, model, None, counted[slot], group))
        for slot, number in Counter(map(names.of, planned)).items():
            for repetition in range(counted[slot] + 1, number + 1):
                yield ImportedRun(slot[1], slot[2], None, repetition, slot[0])
        with expecting("a Harbor job", folder / "result.json"):
            totals = list(_totals(job.get("result.json", {}), trials, names))
        yield SourceFacts(totals, native=dumps(job) if job else None)


class _Names:
    def __init__(self, trials: list[HarborTrial], options: ImportOptions) -> None:
        self._options = options
        self._agents = Counter(model for model, _ in {(t.model, t.agent) for t in trials})

    def of(self, trial: HarborTrial) -> tuple[str, str, str]:
        """Its group, eval and model. Agents that share a model are variants of it."""
        group = self._options.task or trial.dataset or "harbor"
        variant = f"#{trial.agent}" if self._agents[trial.model] > 1 else ""
        return group, f"{group}/{trial.task}", self._options.model or trial.model + variant


def _job_files(folder: Path) -> list[Path]:
    """A folder that merely holds trials may have other files of these names."""
    found = [path for name in _JOB_FILES if not (path := folder / name).is_symlink()]
    found = [path for path in found if path.is_file()]
    for path in found:
        with path.open("rb") as file:
            if head_keys(file.read(1 << 16)) & {
                "n_total_trials",
                "n_concurrent_trials",
                "job_name",
            }:
                return found
    return []


def _peers(trial: Path) -> list[Path]:
    """A trial's folder is named after its task, with a random suffix."""
    task = trial.name.rpartition("__")[0]
    beside = (each for each in trial.parent.iterdir() if each.name.startswith(f"{task}__"))
    return sorted({trial, *(each for each in beside if task and is_trial(each))})


def _totals(result: Json, trials: list[HarborTrial], names: _Names) -> Iterator[SourceTotal]:
    """Harbor has totals for each agent, model and dataset. They list the trials that they cover."""
    by_name = {trial.name: trial for trial in trials}
    evals = (result.get("stats") or {}).get("evals") or {}
    for key, stats in evals.items():
        rewards = stats.get("reward_stats") or {}
        listed = (name for values in rewards.values() for each in values.values() for name in each)
        if (trial := next(filter(None, map(by_name.get, listed)), None)) is None:
            continue
        model, suffix = names.of(trial)[2], f" ({key})" if len(evals) > 1 else ""
        for metrics in stats.get("metrics") or ():
            for label, value in metrics.items():
                if label in rewards:
                    yield SourceTotal(label, f"mean{suffix}", float(value), model)
                elif len(rewards) == 1:
                    yield SourceTotal(next(iter(rewards)), label + suffix, float(value), model)
