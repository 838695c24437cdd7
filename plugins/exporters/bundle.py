"""The whole store in one file, which opens as a store."""

from pathlib import Path

from openeval import Exporter, ExportSource, InputError


class Bundle(Exporter):
    """Writes the whole store, recordings included, as one file that `--store` opens.

    It is consistent even during a run, and refuses `--where` and `--category`.
    """

    name = "bundle"
    binary = True

    def export(self, source: ExportSource, path: Path) -> None:
        if source.categories:
            raise InputError("A bundle holds the whole log, so --category cannot narrow it.")
        source.write_bundle(path)
