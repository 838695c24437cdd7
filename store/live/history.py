"""A benchmark run's history as steps, each named after the command that made it."""

from typing import NamedTuple

from openeval.core.events import payloads as kinds
from openeval.store.live.operations import OperationLog, OperationSummary

_MOST_POINTS = 16
_SIGNS = {
    kinds.SourceMigrated.TYPE: "migrate",
    "reverted": "revert",
    "selected": "select",
    kinds.RunMerged.TYPE: "merge-runs",
    kinds.ModelsChanged.TYPE: "change of models",
    kinds.SourceImported.TYPE: "import",
    kinds.LogNoted.TYPE: "change of a log",
    kinds.StoreRepaired.TYPE: "repair",
    kinds.ScoreOverridden.TYPE: "override",
    kinds.SampleDrawn.TYPE: "sample",
    kinds.LabelGiven.TYPE: "label",
    kinds.TextRedacted.TYPE: "redact",
    kinds.EvalRun.TYPE: "record",
    kinds.DefinitionAdopted.TYPE: "edit of the benchmark",
    kinds.BatchClosed.TYPE: "closing of batches",
    kinds.SnapshotSigned.TYPE: "signature",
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
    steps: list[HistoryStep] = []
    for entry in operations.entries(run):
        before = entry.first - 1
        # Each key press in the viewer is an operation, and a sitting is one step.
        if steps and steps[-1].label == _command(entry) == "label":
            before = steps.pop().before if steps[-1].entry.actor == entry.actor else before
        for position, name in entry.snapshots.items():
            steps.append(HistoryStep(position, before, f"snapshot {name}", entry))
            before = position
        if before < entry.last:
            steps.append(HistoryStep(entry.last, before, _command(entry), entry))
    return sorted(steps, key=lambda step: step.position)


def _command(entry: OperationSummary) -> str:
    """Name an operation's command: as work and edits log it, or else by its events."""
    if named := entry.work.command if entry.work else entry.command:
        return named
    did = entry.counts.keys() | entry.causes
    return next((command for sign, command in _SIGNS.items() if sign in did), "run")


def sampled(steps: list[HistoryStep]) -> list[HistoryStep]:
    """Pick few enough steps for a chart, with the last. A new step changes little of the pick."""
    stride = 1
    while len(steps) > stride * _MOST_POINTS:
        stride *= 2
    return steps[:-1:stride] + steps[-1:]
