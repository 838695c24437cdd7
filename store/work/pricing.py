"""Gives the estimator the store's past costs, and the plugins' prices."""

from collections.abc import Iterator
from typing import get_args

from sqlalchemy import select

from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.loading import Benchmark, plain
from openeval.core.chunking import chunked
from openeval.core.codec import Address, loads
from openeval.core.events.payloads import EvalRun, JudgeRun, LimitState
from openeval.core.extensions.members import member
from openeval.core.models.batch_api import BATCH_SHARE
from openeval.core.models.types import ModelConfig
from openeval.core.planning.estimates import Billing, Estimator, PastCall
from openeval.core.planning.steps import CallKind
from openeval.core.running.candidate import Candidate
from openeval.core.running.host import Host
from openeval.store.db.schema import eval_runs, events, judge_runs
from openeval.store.ledger.reader import Reader
from openeval.store.session import Session
from openeval.store.work.jobs import files_first

_REST_OF_A_RUN = 2
_LIMIT_STATES = get_args(LimitState)
_PAST_COSTS, _PROMPTS_AT_ONCE = 2000, 100


def estimator_for(
    session: Session, reader: Reader, benchmark: Benchmark, definition: Definition
) -> Estimator:
    """Make an estimator, which works while `reader` is open."""
    host = Host(benchmark.registry, files_first(benchmark, reader.blob))
    providers = plain(benchmark.settings)["providers"]

    def billing(kind: CallKind) -> Billing:
        if kind.role == "candidate":
            setup = loads(host.read_blob(definition.models[kind.model]))
            agent = benchmark.registry.get("candidates", setup["agent"])
            if not member(agent, Candidate, "uses_model"):
                return "own" if member(agent, Candidate, "calls_models") else "free"
        return "remote" if ModelConfig.resolve(kind.model, providers).is_remote else "local"

    return Estimator(
        lambda: _past_costs(reader, definition),
        lambda ref, usage: host.cost(ModelConfig.resolve(ref, providers), usage),
        billing,
    )


def latest_paid(reader: Reader) -> dict[int, EvalRun | JudgeRun]:
    """Return the latest paid results of any run in the store, by position."""
    records: dict[int, object] = {}
    for table in (eval_runs, judge_runs):
        latest = select(table.c.position).where(table.c.cost > 0)
        latest = latest.order_by(table.c.position.desc()).limit(_PAST_COSTS)
        records |= {e.position: e.payload for e in reader.events(events.c.position.in_(latest))}
    return {at: each for at, each in records.items() if isinstance(each, EvalRun | JudgeRun)}


def _past_costs(reader: Reader, definition: Definition) -> Iterator[PastCall]:
    records = latest_paid(reader).values()
    judged = reader.eval_runs({run.eval_run for run in records if isinstance(run, JudgeRun)})
    prompts = {run.prompt for run in records if isinstance(run, EvalRun) and run.prompt}
    sizes: dict[Address | None, int] = {
        address: len(text)
        for some in chunked(prompts, _PROMPTS_AT_ONCE)
        for address, text in reader.blobs.find(set(some)).items()
    }
    specs = {run.spec for run in records if isinstance(run, JudgeRun) and run.spec}
    searching = {
        at for at, spec in reader.blobs.find(specs).items() if loads(spec).get("websearch")
    }
    limits = {frozenset(folder.limits.items()) for folder in definition.folders.values()}
    for run in records:
        if isinstance(run, EvalRun) and run.cost_usd:
            size = sizes.get(run.prompt, run.size)
            # One that the ceiling cut off had some way to go, and would only be cut off again.
            usd = live_usd(run) * (_REST_OF_A_RUN if run.state == "interrupted" else 1)
            is_cut_off = run.is_cut_off or run.state in ("interrupted", "failed", "blocked")
            # Under the same limits, the next run may well end as this one did.
            if run.state in _LIMIT_STATES and frozenset(run.limits.items()) not in limits:
                is_cut_off = True
            yield PastCall(CallKind("candidate", run.model), run.eval, usd, size, is_cut_off)
        elif isinstance(run, JudgeRun) and run.model and run.cost_usd and run.eval_run in judged:
            of = judged[run.eval_run]
            kind = CallKind("judge", run.model, run.spec in searching)
            usd = live_usd(run) / (run.checks or 1)
            yield PastCall(kind, of.eval, usd, of.size, run.state in ("interrupted", "outage"))


def live_usd(run: EvalRun | JudgeRun) -> float:
    """Return what a result cost, or would have outside a batch."""
    return (run.cost_usd or 0) / (BATCH_SHARE if run.batched else 1)
