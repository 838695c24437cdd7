"""ATIF, the Agent Trajectory Interchange Format."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from openeval import ImportedRun, Importer, ImportOptions, Recorder, SourceFacts
from openeval.plugins.importers.atif.files import Trajectory, trajectory_files
from openeval.plugins.importers.atif.steps import TrajectoryReader
from openeval.plugins.importers.json_head import head_keys
from openeval.plugins.importers.records import expecting, joined
from openeval.unstable import Imported, address_of, dumps

_VERSION = re.compile(rb'"schema_version"\s*:\s*"ATIF-v')
# Where keys are sorted, a long list of tools can push the version out of the head.
_LONG_OPENING = {"agent.name", "agent.tool_definitions"}


class AtifImporter(Importer):
    name = "atif"
    suffixes = (".json",)

    def claims(self, path: Path, head: bytes) -> Sequence[Path]:
        keys = head_keys(head)
        if "schema_version" in keys:
            return trajectory_files(path) if _VERSION.search(head) else []
        return trajectory_files(path) if keys >= _LONG_OPENING or "steps.step_id" in keys else []

    def read(self, path: Path, options: ImportOptions) -> Iterator[Imported]:
        trajectory, recorder = Trajectory.load(path), Recorder()
        reader = TrajectoryReader(recorder)
        reader.read(trajectory)
        yield from trajectory.problems
        with expecting("an ATIF trajectory", path):
            recording, first = recorder.finish(), trajectory.parts[0].value
        group = options.task or self.name
        model = options.model or reader.model
        if not model:
            model = f"unknown/{recorder.origin['agent'] or 'atif'}"
            yield SourceFacts(notes=[f"The file names no model, so it is {model}. Use --model."])
        # The format names no task, and its ids are not unique. What was asked stands in.
        yield ImportedRun(
            f"{group}/{address_of(dumps(reader.request or path.stem))[:12]}",
            model,
            recording,
            group=group,
            native=joined(trajectory.natives),
            started_at=min(reader.times, default=None),
            session=str(first.get("trajectory_id") or first.get("session_id") or self.name),
        )
