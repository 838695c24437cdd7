"""Gives the estimator the store's past costs, and the plugins' prices."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple, get_args

from sqlalchemy import select

from openeval.core.benchmark.definition import Definition
from openeval.core.benchmark.evals import Catalog
from openeval.core.benchmark.loading import Benchmark, plain
from openeval.core.chunking import chunked
from openeval.core.codec import Address, loads
from openeval.core.errors import InputError
from openeval.core.events.payloads import EvalRun, Event, JudgeRun, LimitState
from openeval.core.extensions.members import member
from openeval.core.models.batch_api import BATCH_SHARE
from openeval.core.models.types import ModelConfig
from openeval.core.planning.estimates import Billing, Estimator, PastCall
from openeval.core.planning.steps import CallKind
from openeval.core.recording.metrics import Usage
from openeval.core.running.candidate import Candidate
from openeval.core.running.host import Host
from openeval.store.db.schema import eval_runs, events, judge_runs
from openeval.store.ledger.reader import Reader
from openeval.store.session import Session
from openeval.store.work.jobs import files_first
from openeval.store.work.rubric_sizes import RubricSizes

_REST_OF_A_RUN = 2
_LIMIT_STATES = get_args(LimitState)
_PAST_COSTS, _PROMPTS_AT_ONCE = 2000, 100
_REPRICED, _SHORT_CONTEXT = 8, 100_000


class PaidResult(NamedTuple):
    """A result that cost money. `of` is the eval run that it is, or that it grades."""

    position: int
    operation: str
    kind: CallKind
    run: EvalRun | JudgeRun
    of: EvalRun


def estimator_for(
    session: Session, reader: Reader, benchmark: Benchmark, catalog: Catalog
) -> Estimator:
    """Make an estimator, which works while `reader` is open."""
    host = Host(benchmark.registry, files_first(benchmark, reader.blob))
    providers, definition = plain(benchmark.settings)["providers"], catalog.definition

    def billing(kind: CallKind) -> Billing:
        if kind.role == "candidate":
            setup = loads(host.read_blob(definition.models[kind.model]))
            agent = benchmark.registry.get("candidates", setup["agent"])
            if not member(agent, Candidate, "uses_model"):
                return "own" if member(agent, Candidate, "calls_models") else "free"
        return "remote" if ModelConfig.resolve(kind.model, providers).is_remote else "local"

    past, rubrics = PastCosts(reader, benchmark), RubricSizes(reader, catalog, host.read_blob)
    return Estimator(
        lambda kind: past.calls(kind, definition, rubrics),
        lambda ref, usage: host.cost(ModelConfig.resolve(ref, providers), usage),
        billing,
        rubrics.due,
    )


class PastCosts:
    """The latest paid results of any run in the store, at today's prices. It needs `reader` open.

    An operation paid one price for a model. So a few of its results' tokens are priced again, and
    all its costs are scaled as theirs are. Only the user's own `price` lowers a cost: a provider's
    bill may hold more than tokens do, as does that of a judge which searches.
    """

    def __init__(self, reader: Reader, benchmark: Benchmark) -> None:
        self._reader, self._host = reader, Host(benchmark.registry, reader.blob)
        self._providers = plain(benchmark.settings)["providers"]
        self._factors: dict[tuple[str, CallKind], float] = {}

    @cached_property
    def results(self) -> list[PaidResult]:
        """All of them, oldest first."""
        found: list[Event] = []
        for table in (eval_runs, judge_runs):
            latest = select(table.c.position).where(table.c.cost > 0)
            latest = latest.order_by(table.c.position.desc()).limit(_PAST_COSTS)
            found += self._reader.events(events.c.position.in_(latest))
        judgments = [each.payload for each in found if isinstance(each.payload, JudgeRun)]
        judged = self._reader.eval_runs({run.eval_run for run in judgments})
        specs = self._reader.blobs.find({run.spec for run in judgments if run.spec})
        searching = {at for at, spec in specs.items() if loads(spec).get("websearch")}
        results = []
        for event in found:
            if isinstance(run := event.payload, EvalRun):
                kind, of = CallKind("candidate", run.model), run
            elif isinstance(run, JudgeRun) and run.model and run.eval_run in judged:
                kind, of = CallKind("judge", run.model, run.spec in searching), judged[run.eval_run]
            else:
                continue
            results.append(PaidResult(event.position, event.operation, kind, run, of))
        return results

    @cached_property
    def _paid_alike(self) -> dict[tuple[str, CallKind], list[EvalRun | JudgeRun]]:
        groups = defaultdict[tuple[str, CallKind], list[EvalRun | JudgeRun]](list)
        for each in self.results:
            groups[each.operation, each.kind].append(each.run)
        return groups

    def usd(self, result: PaidResult) -> float:
        """Return what a result would cost today, outside a batch."""
        if (key := (result.operation, result.kind)) not in self._factors:
            self._factors[key] = self._factor(result.kind, self._paid_alike[key])
        return _live_usd(result.run) * self._factors[key]

    def _factor(self, kind: CallKind, runs: Sequence[EvalRun | JudgeRun]) -> float:
        """Return how many times their cost some results would cost today."""
        then = now = 0.0
        for run in runs[:: len(runs) // _REPRICED + 1]:
            if (usd := self._repriced(kind, run)) is not None:
                then, now = then + _live_usd(run), now + usd
        return round(now / then, 9) if then else 1

    def _repriced(self, kind: CallKind, run: EvalRun | JudgeRun) -> float | None:
        """Price a result's tokens, unless they are unknown, or are those of several models."""
        is_judge = isinstance(run, JudgeRun)
        address = run.detail if isinstance(run, JudgeRun) else run.recording
        refs = run.billed_by if isinstance(run, EvalRun) and run.billed_by else [kind.model]
        if len(refs) > 1 or not address:
            return None
        stored = loads(self._reader.blobs.find({address}).get(address, b"{}"))
        try:
            tokens = (stored if is_judge else stored["metrics"])["tokens"]
            counts = [tokens[name] for name in ("input", "output", "reasoning")]
            counts += tokens["cache"]["read"], tokens["cache"]["write"]
            # A sum of many requests must not pass for one that has a long context's price.
            parts = sum(counts) // _SHORT_CONTEXT + 1
            config = ModelConfig.resolve(refs[0], self._providers)
        except (KeyError, TypeError, InputError):
            return None
        if (usd := self._host.cost(config, Usage(*(each // parts for each in counts)))) is None:
            return None
        is_whole = config.price is not None and not kind.websearch
        return usd * parts if is_whole else max(usd * parts, _live_usd(run))

    def calls(
        self, kind: CallKind, definition: Definition, rubrics: RubricSizes
    ) -> Iterator[PastCall]:
        """Yield the calls of one kind, oldest first."""
        results = [each for each in self.results if each.kind == kind]
        prompts = {each.of.prompt for each in results if kind.role == "candidate"}
        sizes: dict[Address | None, int] = {
            address: len(text)
            for some in chunked(filter(None, prompts), _PROMPTS_AT_ONCE)
            for address, text in self._reader.blobs.find(set(some)).items()
        }
        limits = {frozenset(folder.limits.items()) for folder in definition.folders.values()}
        for each in results:
            run, usd = each.run, self.usd(each)
            if isinstance(run, JudgeRun):
                is_cut_off = run.state in ("interrupted", "outage")
                usd, rubric = usd / (run.checks or 1), rubrics.past(run, each.of)
                yield PastCall(each.of.eval, usd, each.of.size, is_cut_off, run.spec, rubric)
                continue
            # One that the ceiling cut off had some way to go, and would only be cut off again.
            usd *= _REST_OF_A_RUN if run.state == "interrupted" else 1
            is_cut_off = run.is_cut_off or run.state in ("interrupted", "failed", "blocked")
            # Under the same limits, the next run may well end as this one did.
            if run.state in _LIMIT_STATES and frozenset(run.limits.items()) not in limits:
                is_cut_off = True
            setup = None if run.setup == definition.models.get(run.model) else run.setup or ""
            yield PastCall(run.eval, usd, sizes.get(run.prompt, run.size), is_cut_off, setup)


def _live_usd(run: EvalRun | JudgeRun) -> float:
    """Return what a result cost, or would have outside a batch."""
    return (run.cost_usd or 0) / (BATCH_SHARE if run.batched else 1)
