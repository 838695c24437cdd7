"""The Python API: one method a command, typed values, nothing printed."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import wraps
from inspect import isfunction, isgeneratorfunction
from typing import Any, ParamSpec, TypeVar

from openeval.store.commands.batches import batches
from openeval.store.commands.calibrate import calibrate
from openeval.store.commands.checkout import checkout
from openeval.store.commands.evaluate import evaluate
from openeval.store.commands.gated import export, faults, scores
from openeval.store.commands.import_recordings import import_recordings
from openeval.store.commands.label import label
from openeval.store.commands.lost_slots import drop, keep
from openeval.store.commands.merge_runs import merge_runs
from openeval.store.commands.migrate import migrate
from openeval.store.commands.models import add_models, remove_models
from openeval.store.commands.override import override
from openeval.store.commands.rebuild import rebuild
from openeval.store.commands.record import record
from openeval.store.commands.redact import redact
from openeval.store.commands.repair import repair
from openeval.store.commands.retry import plan_retry, retry
from openeval.store.commands.revert import revert
from openeval.store.commands.run import plan, rejudge, run
from openeval.store.commands.sample import sample
from openeval.store.commands.select import select
from openeval.store.commands.snapshot import snapshot, snapshots
from openeval.store.commands.watch import watch
from openeval.store.queries.compare import compare
from openeval.store.queries.diff import diff
from openeval.store.queries.eval_runs import list_eval_runs, show
from openeval.store.queries.frame import frame
from openeval.store.queries.log import log
from openeval.store.queries.plugins import plugins
from openeval.store.queries.runs import runs
from openeval.store.queries.search import search
from openeval.store.queries.verify import verify
from openeval.store.queries.why import why
from openeval.store.session import Session
from openeval.store.tools.check import check
from openeval.store.tools.image import image
from openeval.store.tools.prepare import prepare

Given = ParamSpec("Given")
Item = TypeVar("Item")


def _as_list(query: Callable[Given, Sequence[Item]]) -> Callable[Given, list[Item]]:
    """Have a query return a plain list. The terminal takes a long one packed, and read-only."""

    @wraps(query)
    def listing(*names: Given.args, **options: Given.kwargs) -> list[Item]:
        return list(query(*names, **options))

    return listing


class Results(Session):
    """A benchmark folder and its store, from `openeval.open`. Use it in a `with` block.

    Each method does what the command of its name does, prints nothing, and returns a typed value.
    """

    check = check
    prepare = prepare
    image = image
    migrate = migrate
    calibrate = calibrate
    sample = sample
    label = label
    plan = plan
    run = run
    rejudge = rejudge
    batches = batches
    evaluate = evaluate
    record = record
    import_ = import_recordings
    keep = keep
    drop = drop
    scores = scores
    faults = faults
    runs = runs
    list = _as_list(list_eval_runs)
    show = show
    search = search
    log = _as_list(log)
    plugins = plugins
    export = export
    frame = frame
    compare = compare
    watch = watch
    retry = retry
    plan_retry = plan_retry
    add_models = add_models
    remove_models = remove_models
    merge_runs = merge_runs
    diff = diff
    why = why
    select = select
    revert = revert
    checkout = checkout
    override = override
    snapshot = snapshot
    snapshots = snapshots
    verify = verify
    rebuild = rebuild
    repair = repair
    redact = redact


def _in_environment(method: Callable[..., Any]) -> Callable[..., Any]:
    """Make a method apply the benchmark's `.env` while it works, and never between yields."""

    def call(results: Results, *given: Any, **named: Any) -> Any:
        with results.environment():
            return method(results, *given, **named)

    def iterate(results: Results, *given: Any, **named: Any) -> Iterator[Any]:
        with closing(method(results, *given, **named)) as steps:
            while True:
                with results.environment():
                    step = next(steps, None)
                if step is None:
                    return
                yield step

    return wraps(method)(iterate if isgeneratorfunction(method) else call)


for _name, _method in [*vars(Results).items()]:
    if isfunction(_method):
        setattr(Results, _name, _in_environment(_method))


def open(
    benchmark: str | os.PathLike[str] = ".",
    *,
    store: str | os.PathLike[str] | None = None,
    run: str | None = None,
    actor: str | None = None,
) -> Results:
    """Open a benchmark's results. The store is created by the first write."""
    return Results(benchmark, store=store, run=run, actor=actor)
