"""Says what a job's next batched requests will likely cost, and what they may."""

from collections.abc import Sequence
from functools import cached_property
from math import fsum, inf
from typing import NamedTuple

from openeval.core.benchmark.evals import Eval
from openeval.core.codec import encode_text
from openeval.core.events.payloads import (
    DefinitionAdopted,
    EvalRun,
    JudgeRun,
    LogNoted,
    OperationStarted,
)
from openeval.core.models.batch_api import BATCH_SHARE, BatchRequest
from openeval.core.models.cost import likely_tokens, likely_usage
from openeval.core.models.types import ModelConfig
from openeval.core.planning.batch_budget import Forecast
from openeval.core.planning.batch_costs import BatchCosts, RequestSort
from openeval.core.planning.plan import Plan
from openeval.core.planning.steps import Step
from openeval.core.recording.metrics import Usage
from openeval.store.batching.index import RequestIndex
from openeval.store.batching.manager import BatchManager
from openeval.store.batching.replay import JobReplay
from openeval.store.db.schema import events
from openeval.store.ledger.ledger import Ledger
from openeval.store.work.pricing import PastCosts
from openeval.store.work.tracker import Task

_LONGEST_REPLY = 128_000
"""In tokens, for a request that sets no limit."""
_DENSEST = 2
"""How many times the usual number of tokens a text may have, as code and some scripts do."""


class _Costs(NamedTuple):
    sampled: BatchCosts
    """Of this same work in batches, which take it in a random order."""
    others: BatchCosts


class Forecaster:
    """Prices requests from the replies and results that the present files gave, and no others."""

    def __init__(
        self, ledger: Ledger, plan: Plan, manager: BatchManager, index: RequestIndex
    ) -> None:
        self._ledger, self._plan, self._manager, self._index = ledger, plan, manager, index
        self._learnt: set[str] = set()
        self._prices: dict[tuple[str, int | None, int | None], float | None] = {}

    def learn(self, step: Step, replay: JobReplay) -> bool:
        """Take in the replies that a job has used. Was any of them new?"""
        known = len(self._learnt)
        for turn, (request, usd) in enumerate(replay.used.items()):
            if usd and request not in self._learnt:
                self._learnt.add(request)
                batch = self._manager.batches[self._index.requests[request].batch]
                costs = self._costs.sampled if batch.position > self._since else self._costs.others
                costs.learn(self._sort(step, turn), usd, step.size)
        return len(self._learnt) > known

    def forecast(self, task: Task, replay: JobReplay, requests: Sequence[BatchRequest]) -> Forecast:
        """Price the requests that a job lacks replies to."""
        step, config = task.step, replay.missing[0].config
        sort = self._sort(step, len(replay.used))
        if self._price(config, likely_usage(0)) is None:
            return Forecast(sort, None)

        def price(characters: float, output: int | None = 0) -> float:
            return self._price(config, Usage(likely_tokens(characters), output)) or 0

        sizes = [(len(encode_text(each.body)), each.max_tokens) for each in requests]
        bound = fsum(price(_DENSEST * size, limit or _LONGEST_REPLY) for size, limit in sizes)
        sampled = self._costs.sampled.measured(sort)
        if measured := sampled or self._costs.others.measured(sort):
            longer = price(step.size) - price(measured.characters / measured.count)
            usual = measured.usd / measured.count + max(longer, 0)
            likely = len(sizes) * max([usual, *replay.used.values()])
            # A prompt is priced from its own length too, in case the measured ones were short.
            read = fsum(price(size) - price(0) for size, _ in sizes)
            likely = max(likely, read)
        else:
            likely = min(fsum(price(size, likely_usage(0).output) for size, _ in sizes), bound)
        then_usd = self._judging_usd(task, likely)
        return Forecast(sort, likely, bound, then_usd, measured, is_sampled=bool(sampled))

    def _judging_usd(self, task: Task, own_usd: float) -> float:
        """Return the part of a candidate's estimate that is for the judging which follows it."""
        kind, *then = task.step.calls
        usual = self._plan.schedule.usual_usd.get(kind)
        own = usual * BATCH_SHARE if usual else own_usd
        return max((task.step.item.estimate_usd or 0) - own, 0) if then else 0

    def _price(self, config: ModelConfig, usage: Usage) -> float | None:
        if (key := (config.ref, usage.input, usage.output)) not in self._prices:
            self._prices[key] = self._manager.access.cost(config, usage)
        return self._prices[key]

    def _sort(self, step: Step, turn: int) -> RequestSort:
        item, kind = step.item, step.calls[0]
        task = step.judges[item.judge].spec if item.judge else self._folder(item.eval)
        return RequestSort(kind.plain, task, turn)

    def _folder(self, eval_id: str) -> str:
        return next(iter(self._plan.catalog.eval(eval_id).lineage), "")

    @cached_property
    def _costs(self) -> _Costs:
        found, catalog = _Costs(BatchCosts(), BatchCosts()), self._plan.catalog
        # Until a batch of this work had closed, a result could be made only of older replies.
        ours = (each for each in self._manager.batches.values() if each.position > self._since)
        since = min((each.closed_position or inf for each in ours), default=inf)
        with self._ledger.read() as reader:
            past = PastCosts(reader, self._plan.benchmark)
            for paid in (each for each in past.results if each.run.state == "completed"):
                run, of = paid.run, catalog.eval(paid.of.eval)
                costs = found.sampled if run.batched and paid.position > since else found.others
                if isinstance(run, EvalRun):
                    is_same = catalog.version(of, run.model) == run.version
                    if run.setup and is_same and not run.is_cut_off:
                        sort = RequestSort(paid.kind, self._folder(of.id), None)
                        costs.learn(sort, past.usd(paid) * BATCH_SHARE, len(catalog.prompt(of)))
                elif _is_by(run, of):
                    sort = RequestSort(paid.kind, run.spec or "", None)
                    costs.learn(sort, past.usd(paid) * BATCH_SHARE, paid.of.size)
        return found

    @cached_property
    def _since(self) -> int:
        """The position since which operations have had this plan's files, logs and filters."""
        kinds = events.c.type.in_([OperationStarted.TYPE, DefinitionAdopted.TYPE, LogNoted.TYPE])
        with self._ledger.read() as reader:
            history = list(reader.events(events.c.run == self._plan.run.id, kinds))
            since, filters = reader.head().position, self._plan.intent.limited_to
        for event in reversed(history):
            if not (
                isinstance(said := event.payload, OperationStarted) and said.limited_to == filters
            ):
                break
            since = event.position
        return since


def _is_by(run: JudgeRun, of: Eval) -> bool:
    """Tell whether a judgment was made as an eval's judge would now make it."""
    judge = of.judges.get(run.judge)
    return bool(judge and judge.spec == run.spec and run.data in (None, of.data) and not run.checks)
