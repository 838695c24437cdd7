"""One run folder, from its records to its receipt, within one append."""

from pathlib import Path

from openeval.core.codec import strict_json
from openeval.core.errors import InputError
from openeval.core.events.ids import clean_id, derived_id
from openeval.core.events.payloads import BenchmarkRunCreated, RunMerged, SourceMigrated
from openeval.core.importing.migration import MigrationSource, SourceContents, SourceRun
from openeval.store.db.schema import events
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer
from openeval.store.migrating.destination import LedgerDestination
from openeval.store.migrating.receipt import MigrationReceipt, compare
from openeval.store.migrating.replay import HistoryReplay
from openeval.store.session import Session


def migrate_folder(
    session: Session, writer: Writer, path: Path, source: MigrationSource
) -> MigrationReceipt:
    """Append what the store lacks of one open run folder, and compare the scores."""
    run, folder = source.identify(), clean_id(path.name)
    if writer.run(run.id) is None:
        writer.append(run.id, BenchmarkRunCreated(folder, run.created_at))
    # The benchmark that the results will be compared with, else the one around them.
    benchmark = session.root if (session.root / "evals").is_dir() else path.parent.parent
    into = LedgerDestination(writer, run.id, benchmark, session.registry)
    found = source.bring_in(into)
    into.flush()
    key = derived_id(f"{run.id}:migrated", folder, *found.identity)
    earlier, history = writer.keyed(key), None
    if earlier is None:
        last = _last_migration(writer, run.id, found)
        history = HistoryReplay(writer, run.id, session.registry, last)
        for moment in found.moments[:-1]:
            history.replay(moment)
        history.apply(found.moments[-1])
        _link_merges(writer, run)
    receipt = MigrationReceipt(
        folder=folder,
        run=run.id,
        schema=source.schema,
        steps=source.chain.names,
        merged_into=run.merged_into,
        merged_from=list(run.sources.values()),
        already_migrated=earlier is not None,
        counts=dict(found.counts),
        added={kind: into.added[kind] for kind in ("eval_runs", "judge_runs")},
        hashes_checked=found.checks.hashes,
        quotes_checked=found.checks.quotes,
        gaps=list(dict.fromkeys(found.checks.gaps)),
        scores=list(compare(writer, run.id, found.scores, earlier.position if earlier else None)),
        cost=found.cost,
    )
    if history:
        stored = writer.put(strict_json(receipt).encode())
        done = SourceMigrated(folder, source.schema, stored, writer.put_json(dict(found.files)))
        writer.append(run.id, done, key=key)
        history.restore_own_changes()
    return receipt


def _last_migration(reader: Reader, run: str, found: SourceContents) -> int | None:
    mine = events.c.run == run, events.c.type == SourceMigrated.TYPE
    if latest := list(reader.events(*mine, newest_first=True, limit=1)):
        (event,) = latest
        assert isinstance(event.payload, SourceMigrated)
        counts = reader.json(event.payload.receipt)["counts"]
        if any(found.counts[kind] < counts[kind] for kind in ("eval_runs", "judge_runs")):
            raise InputError(
                f"This is an older copy of {event.payload.id}, which is already migrated. Move it "
                "out of results/, or give it a store of its own with --store."
            )
        return event.position
    return None


def _link_merges(writer: Writer, run: SourceRun) -> None:
    """Either side of a merge may come in first."""
    merges = [(run.id, source) for source in run.sources]
    if run.merged_into:
        merges.append((run.merged_into, run.id))
    for target, source in merges:
        into, merged = writer.run(target), writer.run(source)
        if into and merged and not merged.merged_into and target not in merged.family:
            writer.append(target, RunMerged(source))
