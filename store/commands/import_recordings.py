"""Add other tools' recordings. A source that cannot be read to its end adds nothing."""

import os
from collections.abc import Sequence
from pathlib import Path

from openeval.core.errors import InputError
from openeval.core.importing.records import ImportOptions, Scales, parse_scales
from openeval.store.db.scratch import Scratch
from openeval.store.importing.import_sources import Import, import_named
from openeval.store.importing.reports import ImportReport
from openeval.store.importing.sources import expand, find_sources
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
    messages_field: str | None = None,
    prompt_field: str | None = None,
    response_field: str | None = None,
    score_fields: str | Sequence[str] = (),
    scale: Scales = (),
    new: bool = False,
    reason: str | None = None,
) -> ImportReport:
    """Import files and folders. If nothing at all can be read, raise `InputError`."""
    options = ImportOptions(
        model=model,
        task=task,
        model_field=model_field,
        task_field=task_field,
        trial_field=trial_field,
        messages_field=messages_field,
        prompt_field=prompt_field,
        response_field=response_field,
        score_fields=tuple(as_list(score_fields)),
        scale=parse_scales(scale),
    )
    named = [each for path in paths for each in expand(os.fspath(path), Path()) or [Path(path)]]
    skipped: list[str] = []
    registry = session.configured("importers")
    sources = list(find_sources(named, options, registry, format, skipped))
    with session.write() as writer, Scratch() as scratch:
        run = session.run_to_change(writer, new)
        batch = Import(writer, scratch, run, registry, session.root)
        import_named(batch, sources, session.root)
        report = batch.commit(reason)
        # A run that exists keeps the faults, but nothing is begun for them alone.
        if not report.sources and not run.position:
            raise _nothing_read(report)
    if not report.sources:
        raise _nothing_read(report)
    report.skipped += skipped
    return report


def _nothing_read(report: ImportReport) -> InputError:
    causes = (report.problems or report.skipped)[:_MOST_CAUSES]
    return InputError("\n".join(causes) or "Name a file or a folder to import.")
