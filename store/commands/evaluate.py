"""Score a Python function on some cases, with no files."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from openeval.core.benchmark.criteria import optional_ids
from openeval.core.benchmark.loading import Benchmark, plain
from openeval.core.chunking import chunked
from openeval.core.errors import InputError
from openeval.core.events.ids import clean_id
from openeval.core.events.slots import EVALUATED, IMPORTED, Slot, SlotKey
from openeval.core.importing.records import MAX_NAME
from openeval.core.models.cost import Cost
from openeval.core.models.types import ModelConfig
from openeval.core.models.wallet import Wallet
from openeval.core.packed import packed
from openeval.core.planning.scope import Scope
from openeval.core.running.functions import bind, takes_data
from openeval.core.running.host import Host
from openeval.store.evaluating.calls import awaited, width
from openeval.store.evaluating.cases import Cases, read_cases
from openeval.store.evaluating.judges import Judges, function_judges
from openeval.store.evaluating.judgments import Panel
from openeval.store.evaluating.recordings import Recorded, Subject, record_cases
from openeval.store.evaluating.report import Evaluation, evaluation
from openeval.store.evaluating.weights import adopt_criteria, given_criteria, refuse_unscored
from openeval.store.homes.outline import has_benchmark
from openeval.store.ledger.reader import Reader
from openeval.store.session import Session
from openeval.store.work.operation import locked_run, perform
from openeval.store.work.options import Options, ceiling_of
from openeval.store.work.planning import load_for


def evaluate(
    session: Session,
    function: Callable[..., Any],
    cases: Cases,
    *,
    prompt: str | None = None,
    system: str = "",
    judges: Judges = (),
    criteria: Mapping[str, Mapping[str, Any]] | None = None,
    model: str | None = None,
    version: str | None = None,
    name: str = "",
    id: str | None = None,
    repetitions: int = 1,
    concurrency: int | None = None,
    judge_model: str | None = None,
    max_cost: float | None = None,
    yes: bool = False,
    reason: str | None = None,
) -> Evaluation:
    """Call `function` on each case, judge its answers, and replace that model's earlier results.

    It is `function(prompt)` or `function(prompt, data)`, plain or async. `cases` is a list of
    mappings, a data frame or a file, and `id` names their column of ids. A judge is a function of
    `ctx`; the folder's own judges also grade. With `version`, unchanged work is not done again.
    `name` keeps the results of one set of cases apart from those of another. `criteria` is as in
    `judge.py`, and weighs what `judges` score, for every model under that `name`. Left out, it
    keeps the earlier weights.

    `model` defaults to `function/` and the function's name, and `judge_model` to the folder's.
    Async functions run eight at a time and plain ones singly, unless `concurrency` says otherwise.
    `max_cost` bounds the judging only, since what the function spends is not seen.
    """
    if (
        type(repetitions) is not int
        or repetitions < 1
        or (concurrency is not None and concurrency < 1)
    ):
        raise InputError("`repetitions` and `concurrency` are whole numbers from 1.")
    version = None if version in (None, "") else str(version)
    if version and not model and getattr(function, "__name__", "<")[0] == "<":
        raise InputError("With `version`, a function that has no name needs `model`.")
    model = clean_id(model or f"function/{getattr(function, '__name__', 'agent').strip('<>')}")
    group = clean_id(name.strip("/"))
    subject = Subject(bind(function), takes_data(function), model, group, version, repetitions)
    evals = read_cases(cases, prompt, system, id, group)
    panel_judges = function_judges(judges, lambda: session.registry)
    if judge_model and not panel_judges:
        raise InputError(
            "`judge_model` serves only the `judges` that you pass. The folder's own use the model "
            "in its settings."
        )
    given = given_criteria(criteria, panel_judges)
    if max(len(model), max(len(each.eval) for each in evals)) > MAX_NAME:
        raise InputError(f"A model's name and a case's id have at most {MAX_NAME} characters.")
    with locked_run(session, needs_files=False) as run:
        with session.ledger.read() as reader:
            benchmark = load_for(session, reader, run) if has_benchmark(session.root) else None
            earlier = reader.definition(run.id).evaluated_criteria(group)
        kept = earlier if criteria is None else {}
        weighed = list((kept | {each.id: each for each in given}).values())
        definition = benchmark.definition if benchmark else None
        has_judges = definition and any(
            definition.judges(definition.lineage(c.eval)) for c in evals
        )
        if not (panel_judges or has_judges):
            raise InputError("Nothing would judge the answers. Give judges=[…].")
        if model in run.removed_models or (definition and model in definition.models):
            raise InputError(f"The model '{model}' is the folder's, or was removed. Name another.")
        host = Host(benchmark.registry if benchmark else session.registry, session.ledger.blob)
        config = _judge_model(judge_model, benchmark) if panel_judges else None
        is_unpriced = config and max_cost is not None and not host.has_price(config)
        ceiling = ceiling_of(max_cost, [config.ref] if config and is_unpriced else [])
        wallet, operation = (
            Wallet(ceiling, session.require_lock, session.notify),
            session.operation(),
        )
        panel = Panel(
            session, run.id, operation, panel_judges, host, config, wallet, optional_ids(weighed)
        )
        try:
            if config and judge_model:
                host.connect(config)
            at_once = width(concurrency, [function])
            runs = record_cases(session, run, operation, subject, evals, at_once)
            at_once = width(concurrency, [each.function for each in panel_judges])
            if panel_judges:
                panel.judge((each.id for each in runs), at_once)
        finally:
            if config:
                awaited(host.close())
        with session.ledger.write(operation) as writer:
            if criteria:
                judgments = filter(None, (panel.judgment_of(each.id) for each in runs))
                refuse_unscored(writer, criteria, judgments, earlier)
            adopt_criteria(writer, run, group, weighed, reason)
            # All at once, so that no score mixes two versions of the function.
            left = _left_out(writer, run.id, subject, runs)
            changed = chain(_changed(writer, run.id, subject, runs, panel), left)
            writer.select(run.id, "recorded", changed, reason)
        spent = panel.spent
        if has_judges:
            options = Options(max_cost=max_cost, yes=yes, reason=reason)
            scope = Scope(models=[model], candidates=False)
            report, _ = perform(session, run, "rejudge", scope, options, spent_usd=wallet.spent)
            spent = Cost.total([spent, report.spent])
        with session.ledger.read() as reader:
            return evaluation(reader, reader.run(run.id) or run, runs, spent, given)


def _judge_model(named: str | None, benchmark: Benchmark | None) -> ModelConfig | None:
    settings = benchmark.settings if benchmark else None
    ref = named or (settings and settings.judge.model)
    return ModelConfig.resolve(ref, plain(settings).get("providers", {})) if ref else None


def _changed(
    reader: Reader, run: str, subject: Subject, runs: Sequence[Recorded], panel: Panel
) -> Iterator[tuple[SlotKey, Slot]]:
    """Yield the slots that must change for these eval runs and their judgments to count."""
    for some in chunked(runs):
        old = reader.slots(run, (each.slot for each in some))
        for id, key, _ in some:
            slot = old.get(key, Slot())
            slot = slot if slot.eval_run == id else Slot(id, group=subject.group)
            slot = replace(slot.judged(IMPORTED, panel.judgment_of(id)), active=True)
            if slot != old.get(key):
                yield key, slot


def _left_out(
    reader: Reader, run: str, subject: Subject, runs: Sequence[Recorded]
) -> Iterator[tuple[SlotKey, Slot]]:
    """Yield, as inactive, the slots that an earlier `evaluate` filled and this one does not."""
    evals = {each.slot.eval for each in runs}
    left = packed(
        (slot.eval_run, key, slot)
        for key, slot in reader.all_slots(run)
        if key.model == subject.model and slot.group == subject.group
        if slot.active and slot.eval_run
        if key.eval not in evals or not 1 <= key.repetition <= subject.repetitions
    )
    for some in chunked(left):
        stored = reader.eval_runs(id for id, _, _ in some)
        for id, key, slot in some:
            if id in stored and stored[id].source == EVALUATED:
                yield key, replace(slot, active=False)
