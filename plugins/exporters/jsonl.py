"""One line for every eval run, selected or not, as `show --json` prints it."""

from pathlib import Path

from openeval import Exporter, ExportSource
from openeval.unstable import strict_json


class JsonLines(Exporter):
    """Writes a line for every eval run, selected or not, as `show --json` prints it.

    `as_of` has the position and the head. It holds the cases' data, and is the one report that
    keeps control characters as they are.
    """

    name = "jsonl"

    def export(self, source: ExportSource, path: Path) -> None:
        as_of = {"run": source.run.id, "position": source.position, "head": source.head}
        where = {"where": source.where} if source.where else {}
        with path.open("w", encoding="utf-8", newline="\n") as file:
            for run in source.eval_runs():
                file.write(strict_json(vars(run) | {"as_of": as_of} | where) + "\n")
