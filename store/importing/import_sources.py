"""Reads sources into a benchmark run's logs. A faulty one is reported, and the rest go on."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from operator import itemgetter
from pathlib import Path

from openeval.core.benchmark.settings_secrets import folder_secrets
from openeval.core.chunking import chunked
from openeval.core.codec import strict_json
from openeval.core.errors import InputError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.ids import new_id
from openeval.core.events.payloads import SourceImported
from openeval.core.events.secrets import mask_keys
from openeval.core.events.slots import SlotKey
from openeval.core.extensions.registry import Registry
from openeval.store.db.scratch import Scratch, Spool
from openeval.store.importing.growth import progress_of, read_growth
from openeval.store.importing.intake import Reading, read_source
from openeval.store.importing.logs import Claim, Log, claims_of
from openeval.store.importing.reports import ImportReport, SourceReport
from openeval.store.importing.revisions import Fate
from openeval.store.importing.secrets import Secrets
from openeval.store.importing.sources import ImportSource, Unreadable
from openeval.store.importing.update import LogUpdate
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer
from openeval.store.session import ensure_run


class Import:
    """One append that imports sources: `read` each, tell `update` what it means, then `commit`."""

    def __init__(
        self, writer: Writer, scratch: Scratch, run: BenchmarkRun, registry: Registry, root: Path
    ) -> None:
        ensure_run(writer, run)
        self.writer, self.scratch, self._run, self._root = writer, scratch, run, root
        self._read: list[tuple[ImportSource, Reading]] = []
        self.update = LogUpdate(writer, scratch, run, registry)
        self.report = ImportReport()
        self._keys = folder_secrets(root, registry)
        self._secrets = Secrets(writer, self._keys)

    def read(self, found: ImportSource | Unreadable, log: Log | None) -> tuple[Log, Reading | None]:
        """Read a source, and return its log as that leaves it. An unreadable one adds nothing."""
        path = log_path(found.path, self._root)
        log = replace(log or Log(new_id("log"), path), path=path, deleted=False, misread=False)
        if isinstance(found, Unreadable):
            return self._with_problems(replace(log, source=None), [found.problem]), None
        try:
            reading = read_source(self.writer, self.scratch, self._run.id, found, self._secrets)
        except InputError as error:
            return self._with_problems(replace(log, source=found.id), [str(error)]), None
        return self._as_read(log, found, reading), reading

    def read_growth(self, found: ImportSource | Unreadable, log: Log) -> Reading | None:
        """Add what was appended to a log, and return that, unless the log must be read whole."""
        if isinstance(found, Unreadable) or log.deleted:
            return None
        reading = read_growth(self.writer, self.scratch, self._run.id, found, log, self._secrets)
        if reading:
            self.update.append(self._as_read(log, found, reading), reading)
        return reading

    def _as_read(self, log: Log, found: ImportSource, reading: Reading) -> Log:
        if reading.drafts:
            self._read.append((found, reading))
        elif not reading.problems:
            why = " ".join([*reading.notes, *reading.facts.notes]) or "It holds no recording."
            self.report.skipped.append(f"{found.path}: {why}")
        log = replace(log, source=found.id, content=found.content, options=found.settings)
        log = replace(log, format=found.importer.name, recordings=reading.counts["recordings"])
        log = replace(log, stem=found.path.name.partition(".")[0], versions=[])
        log = replace(log, criteria=[*reading.scorers.criteria.values()])
        log = replace(log, metrics=reading.scorers.metric_ids, arguments=reading.arguments)
        log = replace(log, progress=progress_of(found, reading))
        return self._with_problems(log, reading.problems, reading.faults)

    def _with_problems(self, log: Log, problems: list[str], faults: list[str] | None = None) -> Log:
        problems = [mask_keys(each, self._keys) for each in problems]
        faults = faults and [mask_keys(each, self._keys) for each in faults]
        self.report.problems += problems
        return replace(
            log,
            problems=[portable(each, self._root) for each in problems],
            faults=[
                portable(each, self._root) for each in (problems if faults is None else faults)
            ],
        )

    def commit(self, reason: str | None) -> ImportReport:
        """Append what was read, and report it."""
        writer, report = self.writer, self.report
        self.update.commit(reason)
        imported, why = [], writer.put_text(reason) if self._read else None
        for source, reading in self._read:
            done = SourceReport(
                str(source.path),
                source.importer.name,
                criteria=reading.scorers.criteria,
                metrics=reading.scorers.metrics,
                totals=reading.sums.compare(reading.facts.totals),
                clashes=reading.clashes,
                notes=[*reading.facts.notes, *reading.notes],
                **reading.counts,  # type: ignore[arg-type]
            )
            kept = {
                "source": replace(done, path=log_path(source.path, self._root)),
                "problems": [portable(each, self._root) for each in reading.problems],
            }
            stored = writer.put(self._secrets.mask(strict_json(kept).encode()))
            imported.append(SourceImported(source.id, done.format, stored, reading.header, why))
            report.added += done.added
            report.sources.append(done)
        writer.append(self._run.id, *imported)
        report.run = self._run.id
        report.problems += self.update.undecided
        return report


def import_named(batch: Import, sources: Iterable[ImportSource | Unreadable], root: Path) -> None:
    """Import what a person named. What a file held at an earlier import stays, unless replaced."""
    update = batch.update
    known = {log.source: log for log in update.logs.values() if log.recordings}
    by_place: dict[str, list[Log]] = {}
    for log in update.logs.values():
        by_place.setdefault(place_of(log, root), []).append(log)
    for found in sources:
        if isinstance(found, Unreadable) and not found.is_fault:
            batch.report.problems.append(found.problem)
            continue
        here = by_place.pop(os.path.abspath(found.path), [])
        if isinstance(found, ImportSource) and (same := known.get(found.id)):
            earlier = SourceReport(str(found.path), same.format, True, same.recordings)
            batch.report.sources.append(earlier)
            batch.report.problems += same.problems
            _forget_faults(update, [log for log in here if log is not same])
            continue
        if len(here) == 1 and batch.read_growth(found, here[0]):
            known.pop(here[0].source, None)
            known[update.logs[here[0].id].source] = update.logs[here[0].id]
            continue
        log, reading = batch.read(found, None)
        if reading is None or not reading.drafts:
            _forget_faults(update, here)
            if log.faults:
                update.revise(replace(log, recordings=0), None, lambda _: "kept")
            continue
        # Options that give other slots make another log. Those that give the same ones replace it.
        for old in here:
            if old.options == log.options or reading.meets(claims_of(batch.writer, old)):
                log = replace(log, id=old.id, path=old.path, listed=old.listed)
        _forget_faults(update, [old for old in here if old.id != log.id])
        fate = _fate(batch, update.logs.get(log.id, log), reading)
        update.revise(log, reading, (lambda _: "lost") if log.listed else fate)
        for old in (old for old in here if old.id == log.id):
            known.pop(old.source, None)
        known[log.source] = log


def _fate(batch: Import, old: Log, reading: Reading) -> Callable[[Claim], Fate]:
    """Keep what a log no longer has, unless its evals are numbered by places that have shifted."""
    shifted = cache(lambda: _shifted(batch.writer, batch.scratch, old, reading))
    return lambda claim: "dropped" if (its := _series(claim.key)) and its in shifted() else "kept"


def _series(key: SlotKey) -> tuple[str, str] | None:
    group, _, number = key.eval.rpartition("/")
    return (group, key.model) if number.isdecimal() else None


def _shifted(reader: Reader, scratch: Scratch, log: Log, reading: Reading) -> set[tuple[str, str]]:
    """Return the series in which a recording has left one eval and come to another."""
    old: Spool[tuple[str, tuple[str, str], str]] = scratch.spool(itemgetter(0))
    new: Spool[tuple[str, tuple[str, str], str]] = scratch.spool(itemgetter(0))
    numbered = (claim.eval_run or "" for claim in claims_of(reader, log) if _series(claim.key))
    stored = (run for some in chunked(numbered) for run in reader.eval_runs(some).values())
    for spool, runs in ((old, stored), (new, (draft.run for draft in reading.drafts))):
        spool.extend(
            (run.recording or "", series, run.eval)
            for run in runs
            if run and (series := _series(run.slot))
        )
    shifted = set()
    for before, after in scratch.batches(old, new):
        left = {each[:2] for each in {*before} - {*after}}
        shifted |= {each[1] for each in {*after} - {*before} if each[:2] in left}
    return shifted


def _forget_faults(update: LogUpdate, logs: Iterable[Log]) -> None:
    """A path's faults are those of its latest import."""
    for log in (log for log in logs if not log.listed):
        if log.parts:
            update.logs[log.id] = replace(log, faults=[])
        else:
            update.remove(log.id)


def log_path(path: Path, root: Path) -> str:
    """Name a path from the benchmark's folder, if it was reached from there."""
    path, root = path.absolute(), root.absolute()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def place_of(log: Log, root: Path) -> str:
    """Return where a log is now, as an absolute path."""
    return os.path.abspath(os.path.join(root, log.path))


def portable(message: str, root: Path) -> str:
    """Take the benchmark's folder out of a message, so that moving the folder changes nothing."""
    return message.removeprefix(f"{root}{os.sep}")
