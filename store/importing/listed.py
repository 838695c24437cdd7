"""The sources that a benchmark lists under `recordings`."""

from openeval.core.benchmark.loading import Benchmark, plain
from openeval.core.errors import OpenEvalError
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.importing.records import ImportOptions
from openeval.store.importing.import_sources import imported_before
from openeval.store.importing.sources import ImportSource, expand, find_sources
from openeval.store.ledger.reader import Reader
from openeval.store.session import Session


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
            for source in find_sources(paths, options, session.registry)
            if not isinstance(source, ImportSource)
            or not imported_before(reader, run, source.identify())
        )
    return found
