"""Bring in other tools' run folders. Each is one append: all of it, or none."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from openeval.core.errors import InputError
from openeval.core.importing.migration import SourceRun
from openeval.store.ledger.ledger import Ledger
from openeval.store.ledger.writer import Writer
from openeval.store.migrating.migrate_folder import migrate_folder
from openeval.store.migrating.receipt import MigrationReport
from openeval.store.migrating.run_folders import open_source, run_folders
from openeval.store.session import Session, require_collected

Append = Callable[[], AbstractContextManager[Writer]]


def migrate(
    session: Session, source: str | os.PathLike[str], *, dry_run: bool = False
) -> MigrationReport:
    """Migrate a run folder, or all under a benchmark or its `results/`. They are only read.

    If none can be migrated, raise `InputError`.
    """
    report, runs = MigrationReport(session.ledger.backend.name, dry_run), {}
    registry = session.configured("migrations")
    for path in run_folders(Path(source).expanduser(), registry):
        if Path(report.store).resolve().is_relative_to(path):
            raise InputError("The store would be inside this run. Name another with --store.", path)
        with _reported(report), open_source(path, registry) as opened:
            runs[path] = opened.identify()
    targets = {path: _merge_targets(path, runs) for path in runs}
    with _appending(session, dry_run) as append:
        # A merged run goes before its target, so that each execution belongs where it was made.
        for path in sorted(runs, key=lambda path: -len(targets[path])):
            session.notify(f"Reading {path.name}")
            with _reported(report):
                with (
                    open_source(path, registry, targets[path]) as opened,
                    append() as writer,
                ):
                    before = session.find_run(writer)
                    receipt = migrate_folder(session, writer, path, opened)
                    if before and (after := session.find_run(writer)) and after.id != before.id:
                        require_collected(writer, before)
                report.receipts.append(receipt)
    if not report.receipts:
        raise InputError("\n".join(report.problems))
    return report


def _merge_targets(path: Path, runs: Mapping[Path, SourceRun]) -> list[Path]:
    """List the folders that a run was merged into, directly or not."""
    found = [path]
    for each in found:
        target = runs[each].merged_into
        found += [other for other, run in runs.items() if run.id == target and other not in found]
    return found[1:]


@contextmanager
def _reported(report: MigrationReport) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        report.problems.append(str(error))


@contextmanager
def _appending(session: Session, dry_run: bool) -> Iterator[Append]:
    operation, ledger = session.operation(), session.ledger
    with ExitStack() as stack:
        if dry_run and ledger.exists():
            yield stack.enter_context(ledger.rehearse(operation)).savepoint
            return
        if dry_run:  # A rehearsal without a store would be held in memory.
            scratch = stack.enter_context(TemporaryDirectory(prefix="openeval-"))
            ledger = stack.enter_context(closing(Ledger(Path(scratch, "rehearsal.db"))))
        yield lambda: ledger.write(operation)
