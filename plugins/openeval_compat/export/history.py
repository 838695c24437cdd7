"""What the log says about a migrated run, and which of it OpenEval's format cannot hold."""

from collections.abc import Collection, Iterator, Sequence

from openeval import EvalRun, ExportSource, InputError, JudgeRun
from openeval.plugins.openeval_compat.executions import FINISHED
from openeval.unstable import (
    ScoreOverridden,
    SelectionChanged,
    SlotKey,
    SnapshotNamed,
    SourceMigrated,
    first_few,
)

_MOST_NAMED = 10


class MigratedHistory:
    def __init__(self, source: ExportSource) -> None:
        self.eval_runs: dict[str, EvalRun] = {}
        self.judge_runs: dict[str, JudgeRun] = {}
        self.changed: set[SlotKey] = set()
        """The slots whose selection has changed here since the migration."""
        self.snapshots: set[str] = set()
        self._overrides: set[str] = set()
        migration = None
        for event in source.events():
            payload, is_own = event.payload, event.run == source.run.id
            if isinstance(payload, EvalRun):
                self.eval_runs[payload.id] = payload
            elif isinstance(payload, JudgeRun):
                self.judge_runs[payload.id] = payload
            elif isinstance(payload, ScoreOverridden) and is_own:
                mark = self._overrides.discard if payload.lifted else self._overrides.add
                mark(f"{payload.criterion} of {payload.eval_run}")
            elif isinstance(payload, SourceMigrated) and is_own:
                migration, self.changed = payload, set()
            elif isinstance(payload, SelectionChanged) and is_own and migration:
                self.changed.update(key for key, _ in payload.outcomes())
            elif isinstance(payload, SnapshotNamed) and is_own:
                self.snapshots.add(payload.name)
        if migration is None:
            raise InputError(
                f"openeval5 covers migrated history, and {source.run.id} was not migrated from "
                "OpenEval. `--format bundle` holds any run."
            )
        self.migration = migration

    def obstacles(self, held: Collection[str]) -> Iterator[str]:
        """Say what the format cannot hold.

        `held` is the ids of the executions in the source's database.
        """
        for noun, runs in (("Eval runs", self.eval_runs), ("Judge runs", self.judge_runs)):
            if others := [run.id for run in runs.values() if source_id(run) not in held]:
                yield f"{noun} that did not come from this run folder: {listed(others)}."
        if self._overrides:
            yield f"Overrides: {listed(sorted(self._overrides))}."


def source_id(run: EvalRun | JudgeRun) -> str:
    whole = run.part_of if isinstance(run, JudgeRun) else None
    return (whole or run.id).removesuffix(FINISHED)


def listed(names: Sequence[str]) -> str:
    return first_few(names, _MOST_NAMED)
