"""Makes a plan from the files and the ledger, and adopts its definition."""

from collections.abc import Collection
from dataclasses import replace

from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.evals import Catalog
from openeval.core.benchmark.loading import Benchmark, load_benchmark
from openeval.core.codec import address_of
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import DefinitionAdopted, ModelsChanged, SourceMigrated
from openeval.core.models.types import ModelRef
from openeval.core.planning.fingerprints import fingerprints
from openeval.core.planning.matching import Matcher
from openeval.core.planning.plan import Plan, schedule_of
from openeval.core.planning.planner import Planner
from openeval.core.planning.reverts import RevertMerge, merge_revert
from openeval.core.planning.scope import Scope
from openeval.core.scoring.reweighting import weights_notice
from openeval.store.db.schema import events
from openeval.store.ledger.reader import Reader
from openeval.store.ledger.writer import Writer
from openeval.store.projections.reader import RunHistory
from openeval.store.session import Session, ensure_run
from openeval.store.work.batch_setup import BatchUse
from openeval.store.work.copies import append_copies
from openeval.store.work.jobs import files_first
from openeval.store.work.lapses import lapse_overrides
from openeval.store.work.pricing import estimator_for
from openeval.store.work.resuming import (
    Unfinished,
    already_judged,
    find_unfinished,
    intent_of,
    is_done_by_others,
)


def load_for(
    session: Session, reader: Reader, run: BenchmarkRun, extra_models: Collection[str] = ()
) -> Benchmark:
    """Read the files, and add the models that are part of the run though they do not list them."""
    for model in extra_models:
        ModelRef.parse(model)
    removed = set(run.removed_models) - set(extra_models)
    benchmark = load_benchmark(
        session.root, session.registry, [*run.added_models, *extra_models], removed
    )
    models = dict(benchmark.definition.models)
    stored = reader.definition(run.id)
    unlisted = stored.models.keys() - models.keys() - removed
    # Files without any prompt only judge, as beside a bundle. They say nothing of models.
    if any(folder.prompt for folder in benchmark.definition.folders.values()):
        unlisted = _brought_in(reader, run, unlisted)
    for model, setup in stored.models.items():
        if model in unlisted and _has_results(reader, run, model):
            models[model] = setup
            benchmark.notices.append(
                f"{model} is not in the settings, but its results were brought into this run, so "
                "it stays. `openeval remove-models` drops it."
            )
    for model in removed.intersection(benchmark.settings.models):
        benchmark.notices.append(f"{model} was removed. `openeval add-models` brings it back.")
    definition = replace(
        benchmark.definition,
        models=models,
        declared_only=stored.declared_only,
        evaluated=stored.evaluated,
        migrated_names=stored.migrated_names,
        listed_models=list(benchmark.settings.models),
    )
    return replace(benchmark, definition=definition)


def _brought_in(reader: Reader, run: BenchmarkRun, models: set[str]) -> set[str]:
    """Keep the models that a merge or a migration brought, and no settings have listed since."""
    if not models:
        return set()
    kinds = events.c.type.in_([DefinitionAdopted.TYPE, SourceMigrated.TYPE])
    history = list(reader.events(events.c.run == run.id, kinds))
    migrations = {each.operation for each in history if each.type == SourceMigrated.TYPE}
    brought, before = set[str](), set[str]()
    for event in history:
        if isinstance(adoption := event.payload, DefinitionAdopted):
            definition = Definition.decode(reader.blob(adoption.definition))
            if adoption.cause == "merged" or event.operation in migrations:
                brought |= definition.models.keys() - before
            else:
                brought -= set(definition.listed_models)
            before = set(definition.models)
    return brought & models


def _has_results(reader: Reader, run: BenchmarkRun, model: str) -> bool:
    return any(slot.eval_run for key, slot in reader.all_slots(run.id) if key.model == model)


def make_plan(
    session: Session,
    reader: Reader,
    run: BenchmarkRun,
    benchmark: Benchmark,
    scope: Scope,
    use: BatchUse | None = None,
) -> Plan:
    """Plan the work that the files call for, as the ledger stands in `reader`. It only reads.

    Where the same command was left unfinished, this is the rest of its work.
    """
    # A preview shows all judgments since it began, so no edit or other work may come between.
    if scope.purpose == "preview" and scope.request:
        scope = replace(scope, arguments=[address_of(benchmark.definition.encode())])
    if use and scope.purpose == "score":
        scope = replace(scope, replacing=use.index.replacing.copy())
    unfinished = find_unfinished(reader, run.id, scope)
    if unfinished and scope.purpose == "preview" and unfinished.is_overtaken:
        unfinished = None
    plan = _plan(session, reader, run, benchmark, scope, unfinished, use)
    if is_done_by_others(unfinished, plan.schedule) and not (scope.new or scope.retry):
        return _plan(session, reader, run, benchmark, scope, None, use)
    return plan


def _plan(
    session: Session,
    reader: Reader,
    run: BenchmarkRun,
    benchmark: Benchmark,
    scope: Scope,
    unfinished: Unfinished | None,
    use: BatchUse | None,
) -> Plan:
    run, merged = reader.run(run.id) or run, RevertMerge(benchmark.definition)
    read_blob = files_first(benchmark, reader.blob)
    if run.over:
        restored, set_aside = reader.definition(run.id), Definition.decode(reader.blob(run.over))
        prints = fingerprints(read_blob, session.registry, reader.adopted(run))
        merged = merge_revert(restored, set_aside, benchmark.definition, prints)
    # The catalog outlives the reader.
    catalog = Catalog(merged.definition, files_first(benchmark, session.ledger.blob))
    matcher = Matcher(catalog, read_blob, session.registry, benchmark.root, reader.adopted(run))
    scope = replace(scope, early_stops={} if scope.final_only else benchmark.early_stops)
    rejudged = already_judged(reader, run.id, scope, unfinished)
    history = RunHistory(reader, run)
    planner = Planner(matcher, history, scope, merged.held, rejudged)
    estimator = estimator_for(session, reader, benchmark, catalog)
    parts, batching = planner.parts(), None
    if use:
        sent = use.sent_work(matcher, reader, run)
        parts, batching = (
            sent.matched(parts),
            use.batching(benchmark, merged.definition, sent, reader),
        )
    schedule = schedule_of(parts, catalog, estimator, batching)
    for item in (step.item for step in schedule.samples if not step.item.judge):
        if refusal := benchmark.unrunnable.get(catalog.eval(item.eval).lineage[0]):
            raise refusal
    is_free = not (schedule.samples or len(schedule.changes))
    return Plan(
        run=run,
        position=reader.head().position,
        benchmark=benchmark,
        catalog=catalog,
        schedule=schedule,
        revert_notice=merged.notice,
        weights_notice=weights_notice(reader.definition(run.id), merged.definition, is_free),
        intent=intent_of(scope, schedule, unfinished),
        sample=planner.scope.drawn,
        batching=batching,
    )


def adopt(
    session: Session,
    writer: Writer,
    plan: Plan,
    reason: str | None = None,
    added_models: Collection[str] = (),
    command: str | None = None,
) -> None:
    """Make the plan's files the run's definition, and deselect what they outdate."""
    if writer.head().position != plan.position:
        # Another command has written since. Its changes stand, and bring no work into this plan.
        plan = make_plan(session, writer, plan.run, plan.benchmark, Scope(candidates=False))
    run = plan.run
    ensure_run(writer, run)
    append_copies(writer, plan)
    session.claim(writer, run)
    added = list(dict.fromkeys([*run.added_models, *added_models]))
    if added != run.added_models:
        removed = [model for model in run.removed_models if model not in added_models]
        writer.append(run.id, ModelsChanged(added, removed, writer.put_text(reason)))
    adopted, on_disk = plan.catalog.definition.encode(), plan.benchmark.definition.encode()
    over = address_of(on_disk) if plan.revert_notice else None
    if (address_of(adopted), over) != (run.definition, run.over):
        writer.put_all(plan.benchmark.blobs)
        writer.put(on_disk)
        why = writer.put_text(reason)
        writer.append(run.id, DefinitionAdopted(writer.put(adopted), over, why, command=command))
        if lapse_overrides(writer, run.id) and command:  # A rehearsal names none.
            session.notify(
                "Overrides have lapsed, since an id now asks something else. See `openeval why`."
            )
    writer.select(run.id, "adopted", plan.schedule.changes, reason)
