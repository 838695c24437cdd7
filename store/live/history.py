"""The operations of a benchmark run, as the steps of its history."""

from typing import NamedTuple

from openeval.core.events import payloads as events
from openeval.store.live.operations import OperationLog, OperationSummary

_MOST_POINTS = 16
_SIGNS = {
    events.SourceMigrated.TYPE: "migrate",
    "reverted": "revert",
    "selected": "select",
    events.RunMerged.TYPE: "merge-runs",
    events.ModelsChanged.TYPE: "change of models",
    events.SourceImported.TYPE: "import",
    events.ScoreOverridden.TYPE: "override",
    events.TextRedacted.TYPE: "redact",
    events.EvalRun.TYPE: "record",
    events.DefinitionAdopted.TYPE: "edit of the benchmark",
}
"""Event types and causes of selection, the most telling first."""


class HistoryStep(NamedTuple):
    """An operation, or a snapshot that one named on its way, as a migration does."""

    position: int
    """Where it left the run."""
    before: int
    label: str
    entry: OperationSummary

    @property
    def ends_operation(self) -> bool:
        """Whether its operation appended nothing later."""
        return self.position == self.entry.last


def steps_of(operations: OperationLog, run: str) -> list[HistoryStep]:
    """List a run's steps, oldest first."""
    steps = []
    for entry in operations.entries(run):
        before = entry.first - 1
        for position, name in entry.snapshots.items():
            steps.append(HistoryStep(position, before, f"snapshot {name}", entry))
            before = position
        if before < entry.last:
            steps.append(HistoryStep(entry.last, before, _command(entry), entry))
    return sorted(steps, key=lambda step: step.position)


def _command(entry: OperationSummary) -> str:
    """Only an operation that announces work names its command. Others show by their events."""
    if entry.work:
        return entry.work.plan.command
    did = entry.counts.keys() | entry.causes
    return next((command for sign, command in _SIGNS.items() if sign in did), "run")


def sampled(steps: list[HistoryStep]) -> list[HistoryStep]:
    """Pick few enough steps for a chart, with the last. A new step changes little of the pick."""
    stride = 1
    while len(steps) > stride * _MOST_POINTS:
        stride *= 2
    return steps[:-1:stride] + steps[-1:]
