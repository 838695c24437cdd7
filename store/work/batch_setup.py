"""Sets an operation up for batches: collects what has ended, and says what can be batched."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.evals import Catalog
from openeval.core.benchmark.loading import Benchmark, plain
from openeval.core.codec import loads
from openeval.core.errors import StopRun
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.extensions.members import member
from openeval.core.judging.judge import Judge
from openeval.core.models.batch_api import batch_obstacle
from openeval.core.models.types import ModelConfig
from openeval.core.planning.batching import Batching
from openeval.core.planning.matching import Matcher
from openeval.core.planning.steps import CallKind
from openeval.core.running.candidate import Candidate
from openeval.core.running.host import Host
from openeval.store.batching.access import Access
from openeval.store.batching.index import RequestIndex
from openeval.store.batching.manager import BatchManager
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Operation
from openeval.store.projections.provider_batches import (
    Batch,
    batches_of,
    stored_batches,
    waiting_notice,
)
from openeval.store.projections.reader import RunHistory
from openeval.store.session import Session
from openeval.store.work.batch_matching import SentWork
from openeval.store.work.event_loop import run_to_end
from openeval.store.work.jobs import files_first, host_for, keys_to_mask


@dataclass(frozen=True)
class BatchUse:
    """Whether an operation starts new work in batches, and what batches have already."""

    is_on: bool
    index: RequestIndex
    has_history: bool
    """Whether the benchmark run has ever sent a batch."""

    @classmethod
    def read(cls, session: Session, reader: Reader, run: str, is_on: bool) -> "BatchUse":
        """Read what a benchmark run's batches have."""
        batches = batches_of(reader, run)
        return cls(is_on, RequestIndex(session.ledger, reader, batches), bool(batches))

    def sent_work(self, matcher: Matcher, reader: Reader, run: BenchmarkRun) -> SentWork:
        """Return what finds one plan's steps in the batches."""
        wanted = (b for b in batches_of(reader, run.id) if b.is_open or b.unused)
        states = (reader.run(each.run, each.position) for each in wanted)
        adopted = dict.fromkeys(each.definition for each in states if each and each.definition)
        earlier = [Catalog(Definition.decode(reader.blob(at)), reader.blob) for at in adopted]
        return SentWork(self.index, matcher, RunHistory(reader, run), earlier)

    def batching(
        self, benchmark: Benchmark, definition: Definition, sent: SentWork, reader: Reader
    ) -> Batching:
        """Return the rules for one plan."""
        read = files_first(benchmark, reader.blob)
        setups = {model: read(setup) for model, setup in definition.models.items()}
        specs = {judge.spec: read(judge.spec) for judge in definition.all_judges() if judge.model}
        obstacles = _obstacles(benchmark, setups, specs)
        return Batching(self.is_on, obstacles, self.index.standings, sent.of)


def manager_for(
    session: Session, run: str, operation: Operation, benchmark: Benchmark
) -> BatchManager:
    """Make the manager of a benchmark run's batches."""
    host = host_for(benchmark, session.ledger.blob)
    access = Access(host, plain(benchmark.settings)["providers"], session.actor)
    keys = keys_to_mask(benchmark, host), host.keys(benchmark.key_variables)
    return BatchManager(session, run, operation, access, *keys)


def for_each_batch(
    manager: BatchManager, act: Callable[[Batch], Awaitable[None]], batches: Sequence[Batch]
) -> None:
    """Do something with each batch. One that cannot be reached raises after the others' turns."""

    async def in_turn() -> None:
        stops = []
        try:
            for batch in batches:
                try:
                    await act(batch)
                except StopRun as stop:
                    stops.append(stop)
        finally:
            await manager.access.close()
        if stops:
            raise stops[0]

    if batches:
        run_to_end(in_turn())


@contextmanager
def collected_first(
    session: Session, run: BenchmarkRun, operation: Operation, benchmark: Benchmark, is_on: bool
) -> Iterator[BatchManager | None]:
    """Collect what has ended, and yield the manager, unless the operation has no use for one."""
    with session.ledger.read() as reader:
        is_needed = is_on or any(b.is_open or b.unused for b in batches_of(reader, run.id))
        tell_of_others(session, reader, run)
    if not is_needed:
        yield None
        return
    manager = manager_for(session, run.id, operation, benchmark)
    try:
        for_each_batch(manager, manager.look, manager.open)
        manager.unanswered.clear()  # The plan has them as missing work, with its price.
        yield manager
    except KeyboardInterrupt:
        if notice := waiting_notice(manager.open):
            session.notify(notice)
        raise


def tell_of_others(session: Session, reader: Reader, run: BenchmarkRun) -> None:
    """Name the folder's other runs that have open batches, as `--run` or a race can leave."""
    if not any(batch.is_open for batch in stored_batches(reader)):
        return
    for other in reader.runs():
        is_ours = not other.home or not set(other.home).isdisjoint(run.home)
        if is_ours and other.id != run.id and any(b.is_open for b in batches_of(reader, other.id)):
            session.notify(
                f"The benchmark run {other.id} has open batches. "
                f"`openeval batches --run {other.id}` collects them."
            )


def _obstacles(
    benchmark: Benchmark, setups: dict[str, bytes], specs: dict[str, bytes]
) -> Callable[[CallKind, str | None], str | None]:
    registry, providers = benchmark.registry, plain(benchmark.settings)["providers"]
    host = Host(registry, benchmark.blobs.__getitem__)

    def obstacle(kind: CallKind, spec: str | None) -> str | None:
        if spec is None:
            agent = loads(setups[kind.model])["agent"]
            if not member(registry.get("candidates", agent), Candidate, "can_batch"):
                return f"the agent '{agent}' needs each reply at once"
        else:
            judge = loads(specs[spec])["kind"]
            plugin = registry.get("judges", judge)
            if not (member(plugin, Judge, "can_batch") and member(plugin, Judge, "in_process")):
                return f"{judge} needs each reply at once"
            if kind.websearch:
                return "it searches the web"
        config = ModelConfig.resolve(kind.model, providers)
        return batch_obstacle(config, host.provider(config))

    return obstacle
