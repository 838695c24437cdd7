"""Harbor's jobs: a folder of trial folders, each with a `result.json`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from math import inf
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
from openeval.plugins.importers.fixed_fields import has_fixed_fields
from openeval.plugins.importers.harbor.names import Cell, Names
from openeval.plugins.importers.harbor.trial import HarborTrial, find_trials, is_trial, trial_files
from openeval.plugins.importers.json_head import head_keys
from openeval.plugins.importers.records import attempt, expecting, read_object
from openeval.unstable import Imported, dumps, head_of, microseconds

_JOB_FILES = ("result.json", "config.json", "lock.json")
_JOB_KEYS = {"n_total_trials", "n_concurrent_trials", "job_name"}


class HarborImporter(Importer):
    """Reads a recording from each trial of a Harbor job. Name a trial, a job or a folder of jobs.

    - The eval is `<dataset>/<task>`, repetitions go by start time, and each reward is a criterion.
    - The model is the agent's model, or else the agent. `oracle` and `nop` are candidates of their
      own. Two agents with one model in a job are `<model>#<agent>`; across jobs, tell them apart
      with `--model`.
    - A reward counts where Harbor holds it valid, also after the agent's timeout, crash, overflow
      or refusal. A trial whose provider or sandbox failed has `failed`. If only the verifier of a
      one-step trial failed, its reward is unresolved and your judges still grade it.
    - A trial without a trajectory keeps its reward, and is not judged. A trajectory under
      `artifacts/` is the agent's if there is no other, and else a further session.
    """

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

    @has_fixed_fields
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
                continue
            if not alone or peer.samefile(folder):
                yield trial
            if salvaged := HarborTrial.salvage(peer):
                trials.append(salvaged)
        job: dict[str, Json] = {}
        for file in () if alone else _job_files(folder):
            try:
                job[file.name] = read_object(file)[0]
            except InputError as error:
                yield error
        with expecting("a Harbor job", folder):
            lock, result = job.get("lock.json", {}), job.get("result.json", {})
            planned = [HarborTrial.planned(folder, each) for each in lock.get("trials") or ()]
            starts = filter(None, (trial.started_at for trial in trials))
            # A slot without a result has no time of its own, so it is as recent as its job.
            job_start = min(starts, default=microseconds(lock.get("created_at")))
            unlisted = 0 if planned else (result.get("n_total_trials") or 0) - len(peers)
        names, counted = Names([*trials, *planned], options), Counter[Cell]()
        # Harbor deletes an attempt that it retries, so each folder is a repetition.
        for trial in sorted(trials, key=lambda each: (each.started_at or inf, each.folder.name)):
            cell = names.of(trial)
            counted[cell] += 1
            if not alone or trial.folder.samefile(folder):
                yield from trial.read(_slot(cell, counted[cell], trial.started_at or job_start))
        for cell, number in Counter(map(names.of, planned)).items():
            for repetition in range(counted[cell] + 1, number + 1):
                yield _slot(cell, repetition, job_start)
        if unlisted > 0:
            yield InputError(
                f"This job lacks {unlisted} of its trials, and has no lock.json to name them. "
                "Finish the job, or import its trial folders by name.",
                folder / "result.json",
            )
        with expecting("a Harbor job", folder / "result.json"):
            totals = list(_totals(result, trials, names))
        yield SourceFacts(totals, native=dumps(job) if job else None)


def _slot(cell: Cell, repetition: int, started_at: int | None) -> ImportedRun:
    return ImportedRun(
        cell.eval, cell.model, None, repetition, cell.group, started_at=started_at, numbered=False
    )


def _job_files(folder: Path) -> list[Path]:
    """A folder that merely holds trials may have other files of these names."""
    found = [path for name in _JOB_FILES if not (path := folder / name).is_symlink()]
    found = [path for path in found if path.is_file()]
    return found if any(head_keys(head_of(path)) & _JOB_KEYS for path in found) else []


def _peers(trial: Path) -> list[Path]:
    """List the trials of the same task.

    A trial's folder is named after its task, with a random suffix.
    """
    task = trial.name.rpartition("__")[0]
    beside = (each for each in trial.parent.iterdir() if each.name.startswith(f"{task}__"))
    return sorted({trial, *(each for each in beside if task and is_trial(each))})


def _totals(result: Json, trials: list[HarborTrial], names: Names) -> Iterator[SourceTotal]:
    """Yield a job's own totals.

    Harbor has totals for each agent, model and dataset. They list the trials that they cover.
    """
    by_name = {trial.name: trial for trial in trials}
    evals = (result.get("stats") or {}).get("evals") or {}
    for key, stats in evals.items():
        rewards = stats.get("reward_stats") or {}
        listed = (name for values in rewards.values() for each in values.values() for name in each)
        if (trial := next(filter(None, map(by_name.get, listed)), None)) is None:
            continue
        model, suffix = names.of(trial).model, f" ({key})" if len(evals) > 1 else ""
        for metrics in stats.get("metrics") or ():
            for label, value in metrics.items():
                if label in rewards:
                    yield SourceTotal(label, f"mean{suffix}", float(value), model)
                elif len(rewards) == 1:
                    yield SourceTotal(next(iter(rewards)), label + suffix, float(value), model)
