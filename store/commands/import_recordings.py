"""Add other tools' recordings. Each source is one append: all of it, or none."""

import os
from collections.abc import Sequence
from pathlib import Path

from openeval.core.errors import InputError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.importing.records import ImportOptions
from openeval.store.importing.import_sources import import_sources
from openeval.store.importing.reports import ImportReport
from openeval.store.importing.sources import expand, find_sources
from openeval.store.ledger.reader import Reader
from openeval.store.session import Session, as_list

_MOST_CAUSES = 50


def import_recordings(
    session: Session,
    *paths: str | os.PathLike[str],
    format: str | None = None,
    model: str | None = None,
    task: str | None = None,
    model_field: str | None = None,
    task_field: str | None = None,
    trial_field: str | None = None,
    score_fields: str | Sequence[str] = (),
    new: bool = False,
    reason: str | None = None,
) -> ImportReport:
    """Import files and folders. If nothing at all can be read, raise `InputError`."""
    fields = tuple(as_list(score_fields))
    options = ImportOptions(model, task, model_field, task_field, trial_field, fields)
    named = [each for path in paths for each in expand(os.fspath(path), Path()) or [Path(path)]]
    created: list[BenchmarkRun] = []

    def target(reader: Reader) -> BenchmarkRun:
        if new and not created:
            created.append(session.run_to_change(reader, new=True))
        return created[0] if new else session.run_to_change(reader)

    skipped: list[str] = []
    sources = find_sources(named, options, session.configured("importers"), format, skipped)
    report = import_sources(sources, session.write, target, reason)
    if not report.sources:
        causes = (report.problems or report.skipped)[:_MOST_CAUSES]
        raise InputError("\n".join(causes) or "Name a file or a folder to import.")
    report.skipped += skipped
    return report
