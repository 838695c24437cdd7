"""Benchmark runs, snapshot names and redactions."""

from dataclasses import replace

from openeval.core.codec import compact, dumps
from openeval.core.errors import StoreError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import (
    BenchmarkRunCreated,
    DefinitionAdopted,
    HomeChanged,
    InputFaultsNoted,
    ModelsChanged,
    RunMerged,
    SnapshotNamed,
    TextRedacted,
)
from openeval.store.db.backend import Backend
from openeval.store.projections.entry import ProjectedEvent
from openeval.store.projections.reader import ProjectionReader
from openeval.store.projections.states import STORE_WIDE, StateKind


def project_run(reader: ProjectionReader, backend: Backend, event: ProjectedEvent) -> None:
    """Apply an event that changes a benchmark run or the store as a whole."""

    def put(run: str, kind: StateKind, values: dict[str, bytes]) -> None:
        timeline = reader.timeline(run, kind)
        timeline.set(backend, event.position, values, timeline.now(values))

    def save(*runs: BenchmarkRun) -> None:
        put(STORE_WIDE, "run", {run.id: dumps(compact(run)) for run in runs})

    def load(run_id: str = event.run) -> BenchmarkRun:
        if (run := reader.run(run_id)) is None:
            raise StoreError(f"Event {event.position} names the unknown benchmark run {run_id}.")
        return run

    match event.payload:
        case BenchmarkRunCreated(alias=alias, created_at=created_at, home=home, sources=sources):
            save(
                BenchmarkRun(
                    event.run,
                    event.position,
                    created_at or event.time,
                    alias,
                    home=home,
                    sources=sources,
                )
            )
        case HomeChanged(home=home):
            save(replace(load(), home=home))
        case DefinitionAdopted(definition=definition, over=over):
            save(replace(load(), definition=definition, over=over))
        case ModelsChanged(added=added, removed=removed):
            save(replace(load(), added_models=added, removed_models=removed))
        case InputFaultsNoted(faults=faults):
            save(replace(load(), faults=faults))
        case RunMerged(source=source_id):
            target, source = load(), load(source_id)
            sources = [
                run for run in dict.fromkeys(target.sources + source.family) if run != target.id
            ]
            save(replace(source, merged_into=target.id), replace(target, sources=sources))
        case SnapshotNamed(name=name):
            put(event.run, "snapshot", {name: dumps(event.position)})
        case TextRedacted(replaced=replaced, eval_runs=eval_runs):
            put(STORE_WIDE, "redaction", {old: new.encode() for old, new in replaced.items()})
            put(STORE_WIDE, "redacted", dict.fromkeys(eval_runs, b"1"))
