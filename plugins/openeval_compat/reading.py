"""Reads all that an OpenEval run folder holds."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory

from openeval import InputError, Json, Migration
from openeval.plugins.openeval_compat.definitions import Definitions
from openeval.plugins.openeval_compat.executions import Executions
from openeval.plugins.openeval_compat.integrity import Integrity
from openeval.plugins.openeval_compat.run_folder import RunFolder
from openeval.plugins.openeval_compat.selection import moment_of
from openeval.plugins.openeval_compat.snapshots import read_snapshots
from openeval.plugins.openeval_compat.source import DATABASE, SourceStore
from openeval.plugins.openeval_compat.source_scores import source_scores
from openeval.unstable import (
    Cost,
    Destination,
    FinalMigration,
    InvalidJudgment,
    SourceContents,
    SourceMoment,
    SourceRun,
    clean_id,
    kept_path,
    microseconds,
)

_MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, RecursionError, InvalidJudgment)
_COUNTED = {
    "eval_runs": "eval_runs",
    "judge_runs": "judge_runs",
    "slots": "slots",
    "revisions": "revisions",
    "events": "events",
    "checkpoints": "evidence_checkpoints",
    "checks": "judge_checks",
}


@contextmanager
def open_run(
    path: Path, steps: Sequence[Migration | FinalMigration], copies: Sequence[Path]
) -> Iterator["OpenRun"]:
    """Open a run folder. Whatever it or a step gets wrong in the block becomes an `InputError`."""
    source = None
    try:
        with TemporaryDirectory(prefix="openeval-") as scratch:
            source = OpenRun(RunFolder(path), [RunFolder(each) for each in copies])
            with closing(source.open(Path(scratch), steps)):
                yield source
    except sqlite3.Error as error:
        raise InputError(f"{DATABASE} cannot be read: {error}.") from None
    except OSError as error:
        raise InputError(f"It cannot be copied or read: {error}.") from None
    except _MISSHAPEN as error:
        place = source.place if source else DATABASE
        message = f"A record does not have its schema's shape ({error!r}), at or after {place}."
        raise InputError(message) from None


class OpenRun(SourceStore):
    def identify(self) -> SourceRun:
        run = _benchmark_run(self)
        return SourceRun(
            clean_id(run["id"]),
            microseconds(run["createdAt"]),
            run.get("mergedInto"),
            {
                clean_id(each["id"]): PureWindowsPath(each["directory"]).name
                for each in run.get("sources") or ()
            },
        )

    def bring_in(self, into: Destination) -> SourceContents:
        present, integrity = _benchmark_run(self), Integrity(self, into)
        checks, given = integrity.checks, present["definition"]
        definitions = Definitions(self, into, present)
        executions = Executions(self, into, definitions, integrity)
        executions.bring_in()
        files = self.folder.keep("", into.put, checks.gaps.append, executions.folders)
        _check_backups(self, present, integrity)

        def moment(key: str, benchmark: Json, slots: list[Json]) -> SourceMoment:
            ours = definitions.definition(benchmark)
            return moment_of(key, benchmark["definition"], ours, slots, executions, checks)

        past = list(_revisions(self, present, definitions))
        for path, snapshot in read_snapshots(self, checks):
            name = clean_id(snapshot["name"])
            named = moment(f"snapshot {name}", snapshot["benchmark"], snapshot["slots"])
            past.append(
                (snapshot["capturedAt"], replace(named, snapshot=name, native=files.get(path)))
            )
        slots = [record.value for record in self.records("slots")]
        moments = [each for _, each in sorted(past, key=lambda timed: timed[0])]
        verdicts = {name: each.verdict for name, each in executions.judged.items() if each}
        counts = {name: self.count(table) for name, table in _COUNTED.items()}
        counts["snapshots"] = sum(each.snapshot is not None for each in moments)
        counts["citations"] = executions.counts["citations"]
        counts["files"] = executions.counts["files"] + len(set(map(kept_path, files)))
        moments.append(moment("present", present, slots))
        files |= executions.other_files
        self.require_unchanged()
        beside = {name: each for name, each in files.items() if not name.startswith(DATABASE)}
        return SourceContents(
            moments,
            source_scores(given, slots, verdicts, declared_only=self.schema < 5),
            Cost.total(c for e in given["evals"] for c in executions.costs[clean_id(e["id"])]),
            counts,
            checks,
            files,
            [self.digest(), beside],
        )


def _benchmark_run(source: SourceStore) -> Json:
    if record := next(source.records("benchmark_runs"), None):
        return record.value
    raise InputError("The database holds no benchmark run. Move its folder out of results/.")


def _revisions(
    source: SourceStore, present: Json, definitions: Definitions
) -> Iterator[tuple[str, SourceMoment]]:
    """The run's own revisions. Those that a merge copied in belong to another run."""
    for number, (revision, _) in enumerate(source.records("revisions")):
        if revision["id"] == present["id"]:
            moment = SourceMoment(f"revision {number}", definitions.definition(revision))
            yield revision["updatedAt"], moment


def _check_backups(source: SourceStore, present: Json, integrity: Integrity) -> None:
    """Check the hash of each merge's backup.

    A backup's folder is named a moment before its merge is recorded, so they pair by order.
    """
    merges = sorted(present.get("sources") or (), key=lambda each: each["mergedAt"])
    folder = source.folder.folder("maintenance")
    backups = sorted(folder.glob("merge-*/source.db")) if folder else []
    if len(backups) == len(merges):
        for backup, merge in zip(backups, merges, strict=True):
            integrity.check(f"maintenance/{backup.parent.name}/source.db", merge["databaseHash"])
