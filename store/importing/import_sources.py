"""Imports sources. Each is one append: all of it, or none."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager

from openeval.core.benchmark.loading import Benchmark, plain
from openeval.core.codec import strict_json
from openeval.core.errors import InputError, OpenEvalError, StoreError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import SourceImported
from openeval.core.importing.records import Imported, ImportedRun, ImportOptions, SourceFacts
from openeval.store.importing.intake import SourceWriter
from openeval.store.importing.reports import ImportReport, SourceReport
from openeval.store.importing.sources import ImportSource, expand, find_sources
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer
from openeval.store.session import Session, ensure_run


def import_sources(
    sources: Iterable[ImportSource | OpenEvalError],
    write: Callable[[], AbstractContextManager[Writer]],
    target: Callable[[Reader], BenchmarkRun],
    reason: str | None = None,
) -> ImportReport:
    """Import each source into the `target` run. A faulty one is reported, and the rest go on."""
    report = ImportReport()
    for source in sources:
        if isinstance(source, OpenEvalError):
            report.problems.append(str(source))
            continue
        problems: list[str] = []
        try:
            source_id = source.identify()
            with write() as writer:
                run = target(writer)
                done = _import(writer, run, source, source_id, problems, reason)
        except _Empty as why:
            if not problems:
                report.skipped.append(f"{source.path}: {why}")
        except _Refused as refusal:
            problems = [str(refusal)]
        except OSError as error:
            problems = [f"{source.path}: It cannot be read: {error.strerror}."]
        else:
            report.run, report.added = run.id, report.added + done.added
            report.sources.append(done)
        report.problems += problems
    return report


def imported_before(reader: Reader, run: BenchmarkRun, source_id: str) -> SourceImported | None:
    """Return the event that brought a source into a run, or into one merged with it."""
    for each in run.family:
        event = reader.keyed(f"{each}:{source_id}")
        if event and isinstance(event.payload, SourceImported):
            return event.payload
    return None


class _Refused(Exception):
    """Rolls back one source, and lets the others go on."""


class _Empty(Exception):
    """Rolls back a source that had nothing to add."""


def _import(
    writer: Writer,
    run: BenchmarkRun,
    source: ImportSource,
    source_id: str,
    problems: list[str],
    reason: str | None,
) -> SourceReport:
    if earlier := imported_before(writer, run, source_id):
        stored = writer.json(earlier.report)
        problems += stored["problems"]
        return SourceReport(str(source.path), earlier.format, True, stored["source"]["recordings"])
    ensure_run(writer, run)
    modified = max(path.stat().st_mtime_ns for path in source.files) // 1000
    intake, facts = SourceWriter(writer, run, source_id, modified, reason), SourceFacts()
    for each in _read(source):
        try:
            if isinstance(each, ImportedRun):
                intake.add(each)
            elif isinstance(each, SourceFacts):
                facts = each
            else:
                raise each
        except InputError as error:
            place = isinstance(each, ImportedRun) and each.place
            path, line = place or (error.path or source.path, error.line)
            problems.append(str(InputError(error.message, path, line)))
    if not intake.counts["recordings"] + intake.counts["unfinished"]:
        raise _Empty(" ".join(intake.notes) or "It holds no recording.")
    intake.finish()
    report = SourceReport(
        str(source.path),
        source.importer.name,
        criteria=intake.scorers.criteria,
        metrics=intake.scorers.metrics,
        totals=intake.scorers.compare(intake.values, facts.totals),
        clashes=intake.clashes,
        notes=[*facts.notes, *intake.notes],
        **intake.counts,  # type: ignore[arg-type]
    )
    imported = SourceImported(
        source_id,
        source.importer.name,
        writer.put(strict_json({"source": report, "problems": problems}).encode()),
        intake.keep(facts.native),
        writer.put_text(reason),
    )
    writer.append(run.id, imported, key=f"{run.id}:{source_id}")
    return report


def _read(source: ImportSource) -> Iterator[Imported]:
    try:
        yield from source.importer.read(source.path, source.options)
    except StoreError:
        raise
    except Exception as error:
        if isinstance(error, InputError):
            raise _Refused(
                InputError(error.message, error.path or source.path, error.line)
            ) from None
        name = source.importer.name
        raise _Refused(f"{source.path}: The '{name}' importer cannot read it: {error!r}") from None


def unimported(
    session: Session, reader: Reader, run: BenchmarkRun, benchmark: Benchmark
) -> list[ImportSource | OpenEvalError]:
    """Return the sources under `recordings` that this run has not seen."""
    found: list[ImportSource | OpenEvalError] = []
    for entry in benchmark.settings.recordings:
        table = {"path": entry} if isinstance(entry, str) else plain(entry)
        pattern = table.pop("path")
        options = ImportOptions(**table | {"score_fields": tuple(table.get("score_fields", ()))})
        if not (paths := expand(pattern, session.root)):
            benchmark.notices.append(f"No file matches '{pattern}' under recordings.")
        found += (
            source
            for source in find_sources(paths, options, benchmark.registry)
            if not isinstance(source, ImportSource)
            or not imported_before(reader, run, source.identify())
        )
    return found
