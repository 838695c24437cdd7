"""From the files and the ledger to a schedule and its cost. Nothing is written until `adopt`."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache, cached_property

from sqlalchemy import select

from openeval.core.benchmark.definition import Definition, Setup
from openeval.core.benchmark.evals import Catalog, Eval
from openeval.core.benchmark.loading import Benchmark, load_benchmark, plain
from openeval.core.codec import Address, address_of, loads
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import DefinitionAdopted, EvalRun, JudgeRun, ModelsChanged
from openeval.core.models.types import ModelConfig, ModelRef
from openeval.core.planning.estimates import CallKind, Estimate, Estimator
from openeval.core.planning.fingerprints import Fingerprints, fingerprints
from openeval.core.planning.planner import Planner, Schedule, WorkItem
from openeval.core.planning.reverts import Holds, apply_holds
from openeval.core.planning.scope import Scope
from openeval.core.running.host import Host
from openeval.store.db.schema import eval_runs, events, judge_runs
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer
from openeval.store.projections.reader import RunHistory
from openeval.store.session import Session, ensure_run

_PAST_COSTS = 2000


def load_for(
    session: Session, reader: Reader, run: BenchmarkRun, extra_models: Collection[str] = ()
) -> Benchmark:
    """The files, plus the models that are part of the run though the files do not list them."""
    for model in extra_models:
        ModelRef.parse(model)
    removed = set(run.removed_models) - set(extra_models)
    benchmark = load_benchmark(
        session.root, session.registry, [*run.added_models, *extra_models], removed
    )
    models = dict(benchmark.definition.models)
    stored = reader.definition(run.id)
    for model, setup in stored.models.items():
        if model not in models and model not in removed and _has_results(reader, run, model):
            models[model] = setup
            benchmark.notices.append(
                f"{model} is not in the settings, but it has results in this run, so it stays. "
                "`openeval remove-models` drops it."
            )
    for model in removed.intersection(benchmark.settings.models):
        benchmark.notices.append(f"{model} was removed. `openeval add-models` brings it back.")
    definition = replace(benchmark.definition, models=models, declared_only=stored.declared_only)
    return replace(benchmark, definition=definition)


def _has_results(reader: Reader, run: BenchmarkRun, model: str) -> bool:
    return any(slot.eval_run for key, slot in reader.slots(run.id).items() if key.model == model)


class Preparation:
    def __init__(
        self,
        session: Session,
        reader: Reader,
        run: BenchmarkRun,
        benchmark: Benchmark,
        scope: Scope,
    ) -> None:
        self.session, self.run, self.benchmark, self.scope = session, run, benchmark, scope
        self.host = Host(session.registry, self.blob, read_blobs=self._stored_blobs)
        self.settings = plain(benchmark.settings)
        self.model = cache(lambda ref: ModelConfig.resolve(ref, self.settings["providers"]))
        self.setup = cache(lambda address: Setup(**loads(self.blob(address))))
        self._reader: Reader | None = None
        self.catalog = Catalog(benchmark.definition, self.blob)
        self._plan(reader)

    def blob(self, address: Address) -> bytes:
        if address in self.benchmark.blobs:
            return self.benchmark.blobs[address]
        return self.catalog.derived(address) or (self._reader or self.session.ledger).blob(address)

    def _stored_blobs(self, addresses: set[Address]) -> dict[Address, bytes]:
        with self.session.ledger.read() as reader:
            return reader.blobs.many(addresses)

    def _plan(self, reader: Reader) -> None:
        self._reader, self._position = reader, reader.head().position
        self.run = reader.run(self.run.id) or self.run
        self.holds = Holds(self.benchmark.definition)
        self.schedule = self._schedule(reader, fingerprints(self.blob, self.session.registry))
        paid = any(self.meterage(item) for item in self.pending)
        self.estimator = Estimator(
            _past_costs(reader) if paid else (),
            lambda ref, usage: (
                None if ref.startswith("command/") else self.host.cost(self.model(ref), usage)
            ),
            lambda ref: self.model(ref).is_remote and not ref.startswith("command/"),
        )
        self.estimate = self._estimate()
        self._reader = None

    def _schedule(self, reader: Reader, prints: Fingerprints) -> Schedule:
        run, on_disk = self.run, self.benchmark.definition
        if run.over:
            set_aside = Definition.decode(reader.blob(run.over))
            self.holds = apply_holds(reader.definition(run.id), set_aside, on_disk, prints)
        self.catalog = Catalog(self.holds.definition, self.blob)
        planner = Planner(
            self.catalog, RunHistory(reader, run), prints, self.scope, self.holds.parts
        )
        return planner.plan(reader.slots(run.id))

    @property
    def notices(self) -> list[str]:
        return [*self.benchmark.notices, *self.holds.notices]

    @property
    def pending(self) -> list[WorkItem]:
        return [item for item in self.schedule.items if item.action in ("candidate", "judge")]

    @cached_property
    def address(self) -> Address:
        return address_of(self.catalog.definition.encode())

    def meterage(self, item: WorkItem) -> CallKind | None:
        """The paid call that an item makes first, if it makes one."""
        if item.judge is None:
            return CallKind("candidate", item.model)
        model = self.catalog.eval(item.eval).judges[item.judge].model
        return CallKind("judge", model) if model else None

    def followers(self, of: Eval) -> dict[str, CallKind | None]:
        """The judges that grade a new recording of this eval."""
        return {
            name: CallKind("judge", judge.model) if judge.model else None
            for name, judge in of.judges.items()
            if judge.spec not in self.holds.parts
        }

    def _estimate(self) -> Estimate:
        count = self.estimator.count
        for item in self.pending:
            each = self.catalog.eval(item.eval)
            if item.judge is None:
                size = len(self.catalog.prompt(each))
                kinds = [self.meterage(item), *self.followers(each).values()]
            else:
                size = min(self.schedule.eval_runs[item.eval_run or ""].size, 4 * 10**5)
                kinds = [self.meterage(item)]
            costs = [count(kind, item.eval, size) for kind in kinds if kind]
            item.estimate_usd = None if None in costs else sum(filter(None, costs))
        return self.estimator.total()

    def adopt(self, writer: Writer, reason: str | None, added_models: Collection[str] = ()) -> None:
        """Make the files the run's definition, and deselect what they outdate."""
        if writer.head().position != self._position:
            self._plan(writer)
            vars(self).pop("address", None)
        run, schedule = self.run, self.schedule
        ensure_run(writer, run)
        added = list(dict.fromkeys([*run.added_models, *added_models]))
        if added != run.added_models:
            removed = [model for model in run.removed_models if model not in added_models]
            writer.append(run.id, ModelsChanged(added, removed, writer.put_text(reason)))
        over = address_of(self.benchmark.definition.encode()) if self.holds.notices else None
        if (self.address, over) != (run.definition, run.over):
            writer.put_all(self.benchmark.blobs)
            writer.put(self.catalog.definition.encode())
            writer.put(self.benchmark.definition.encode())
            writer.append(run.id, DefinitionAdopted(self.address, over, writer.put_text(reason)))
        writer.select(
            run.id, "adopted", ((key, schedule.slots[key]) for key in schedule.changed), reason
        )


def _past_costs(reader: Reader) -> Iterator[tuple[CallKind, str, float]]:
    """The latest paid results of any run in the store."""
    records = []
    for table in (eval_runs, judge_runs):
        latest = select(table.c.position).where(table.c.cost > 0)
        latest = latest.order_by(table.c.position.desc()).limit(_PAST_COSTS)
        records += [event.payload for event in reader.events(events.c.position.in_(latest))]
    judged = reader.eval_runs({run.eval_run for run in records if isinstance(run, JudgeRun)})
    for run in records:
        if isinstance(run, EvalRun) and run.cost_usd:
            yield CallKind("candidate", run.model), run.eval, run.cost_usd
        elif isinstance(run, JudgeRun) and run.model and run.cost_usd and run.eval_run in judged:
            yield CallKind("judge", run.model), judged[run.eval_run].eval, run.cost_usd
