"""Schema 5 to the ledger: the last step of every chain."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PureWindowsPath

from openeval.core.api import (
    Cost,
    Destination,
    Findings,
    InputError,
    Json,
    SourceRun,
    SourceStore,
    Stage,
    clean_id,
    kept_path,
    microseconds,
)
from openeval.plugins.openeval_compat.definitions import Definitions
from openeval.plugins.openeval_compat.executions import Executions
from openeval.plugins.openeval_compat.integrity import Integrity
from openeval.plugins.openeval_compat.selection import stage_of
from openeval.plugins.openeval_compat.snapshots import read_snapshots
from openeval.plugins.openeval_compat.source_scores import source_scores

_COUNTED = {
    "eval_runs": "eval_runs",
    "judge_runs": "judge_runs",
    "slots": "slots",
    "revisions": "revisions",
    "events": "events",
    "checkpoints": "evidence_checkpoints",
    "checks": "judge_checks",
}


class Schema5:
    name = "openeval-5"
    source = 5
    target = None

    def identify(self, source: SourceStore) -> SourceRun:
        run = _benchmark_run(source)
        return SourceRun(
            clean_id(run["id"]),
            microseconds(run["createdAt"]),
            run.get("mergedInto"),
            {
                clean_id(each["id"]): PureWindowsPath(each["directory"]).name
                for each in run.get("sources") or ()
            },
        )

    def bring_in(self, source: SourceStore, into: Destination) -> Findings:
        present, integrity = _benchmark_run(source), Integrity(source, into)
        checks, given = integrity.checks, present["definition"]
        definitions = Definitions(source, into, present)
        executions = Executions(source, into, definitions, integrity)
        executions.bring_in()
        files = source.folder.keep("", into.put, checks.gaps.append, executions.folders)
        _check_backups(source, present, integrity)

        def stage(key: str, benchmark: Json, slots: list[Json]) -> Stage:
            ours = definitions.definition(benchmark)
            return stage_of(key, benchmark["definition"], ours, slots, executions, checks)

        past = list(_revisions(source, present, definitions))
        for path, snapshot in read_snapshots(source, checks):
            name = clean_id(snapshot["name"])
            named = stage(f"snapshot {name}", snapshot["benchmark"], snapshot["slots"])
            past.append(
                (snapshot["capturedAt"], replace(named, snapshot=name, native=files.get(path)))
            )
        slots = [record.value for record in source.records("slots")]
        stages = [each for _, each in sorted(past, key=lambda timed: timed[0])]
        verdicts = {name: each.verdict for name, each in executions.judged.items() if each}
        counts = {name: source.count(table) for name, table in _COUNTED.items()}
        counts["snapshots"] = sum(each.snapshot is not None for each in stages)
        counts["citations"] = executions.counts["citations"]
        counts["files"] = executions.counts["files"] + len(set(map(kept_path, files)))
        return Findings(
            [*stages, stage("present", present, slots)],
            source_scores(given, slots, verdicts, declared_only=source.schema < 5),
            Cost.total(c for e in given["evals"] for c in executions.costs[clean_id(e["id"])]),
            counts,
            checks,
            files | executions.other_files,
        )


def _benchmark_run(source: SourceStore) -> Json:
    for record in source.records("benchmark_runs"):
        return record.value
    raise InputError("The database holds no benchmark run. Move its folder out of results/.")


def _revisions(
    source: SourceStore, present: Json, definitions: Definitions
) -> Iterator[tuple[str, Stage]]:
    """The run's own revisions. Those that a merge copied in belong to another run."""
    for number, (revision, _) in enumerate(source.records("revisions")):
        if revision["id"] == present["id"]:
            stage = Stage(f"revision {number}", definitions.definition(revision))
            yield revision["updatedAt"], stage


def _check_backups(source: SourceStore, present: Json, integrity: Integrity) -> None:
    """A backup's folder is named a moment before its merge is recorded, so they pair by order."""
    merges = sorted(present.get("sources") or (), key=lambda each: each["mergedAt"])
    folder = source.folder.folder("maintenance")
    backups = sorted(folder.glob("merge-*/source.db")) if folder else []
    if len(backups) == len(merges):
        for backup, merge in zip(backups, merges, strict=True):
            integrity.check(f"maintenance/{backup.parent.name}/source.db", merge["databaseHash"])
