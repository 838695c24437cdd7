"""A plan: all that an operation will do, fixed before anyone agrees to it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from operator import attrgetter
from typing import get_args

from openeval.core.benchmark.definition import JudgeRef
from openeval.core.benchmark.evals import Catalog
from openeval.core.benchmark.loading import Benchmark
from openeval.core.benchmark.own_criteria import OwnCriterion
from openeval.core.events.benchmark_run import BenchmarkRun
from openeval.core.events.payloads import EvalRun, JudgeRun, Purpose
from openeval.core.events.slots import Slot, SlotKey
from openeval.core.packed import Mapped, Packed, packed
from openeval.core.planning.amendments import Amendments
from openeval.core.planning.batching import Batching
from openeval.core.planning.estimates import Estimate, Estimator
from openeval.core.planning.intent import Intent
from openeval.core.planning.steps import Action, CallKind, Part, PlannedAction, Step, WorkItem

_MOST_NAMED = 3


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The steps of a plan, with their totals. Its size in memory is a few bytes a step."""

    steps: Sequence[Step]
    changes: Sequence[tuple[SlotKey, Slot]]
    """The slots that adopting the definition changes."""
    copies: Sequence[EvalRun | JudgeRun]
    counts: Mapping[Action, int]
    judgments: int
    """How many are due, with those that will follow the candidates."""
    samples: tuple[Step, ...]
    """One due step for each model in each folder, which shows what the work requires."""
    estimate: Estimate
    usual_usd: Mapping[CallKind, float | None]
    payers: tuple[str, ...]
    """The models under test whose runs may cost money, and `JUDGES` if judging may."""
    needs_price: tuple[str, ...]
    """The models that a budget cannot count until they are given a price."""
    overridden: Sequence[str] = ()
    """The eval runs with overrides that lose their slots."""

    def over(self, max_cost: float) -> Iterator[tuple[int, WorkItem]]:
        """Yield the items that a budget is likely to defer, each with the number of its step."""
        # As in a run, the judging that waits comes before any new recording.
        for is_judging in (True, False):
            for number, step in enumerate(self.steps):
                if bool((item := step.item).judge) != is_judging:
                    continue
                if (item.estimate_usd or 0) > max_cost + 1e-12:
                    reason = f"{item.reason}; over --max-cost"
                    yield number, replace(item, action="deferred", reason=reason)
                else:
                    max_cost -= item.estimate_usd or 0

    def listed(
        self, amended: Amendments, added: Sequence[WorkItem] = ()
    ) -> tuple[Sequence[WorkItem], dict[Action, int]]:
        """Return the items for a report, some of them amended, and their counts."""
        planned, counts = Mapped(attrgetter("item"), self.steps), Counter(self.counts)
        if not amended and not added:
            return planned, dict(counts)

        def items() -> Iterator[WorkItem]:
            for number, item in enumerate(planned):
                if new := amended.get(number):
                    counts[item.action] -= 1
                    counts[new.action] += 1
                yield new or item

        counts.update(item.action for item in added)
        return packed(chain(items(), added)), dict(counts)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A schedule, with the run, the position and the files that it was made from."""

    run: BenchmarkRun
    position: int
    benchmark: Benchmark
    catalog: Catalog
    """Of the files, less what a revert has set aside."""
    schedule: Schedule
    purpose: Purpose = "score"
    """Only a plan to score adopts its definition and selects its results."""
    revert_notice: str | None = None
    weights_notice: str | None = None
    controls: Mapping[str, EvalRun] = field(default_factory=dict)
    """The eval runs to judge that the store does not have."""
    intent: Intent = field(default_factory=Intent)
    sample: Collection[str] | None = None
    """The evals that were drawn, if the work is limited to a sample."""
    batching: Batching | None = None

    @property
    def notices(self) -> list[str]:
        """What to tell the user before the work starts."""
        own = [self.revert_notice, self.weights_notice, self.intent.notice]
        own.append(_overrides_notice(self.schedule.overridden))
        if self.batching:
            own += (f"{each} That costs the full price." for each in self.batching.refusals)
        return [*self.benchmark.notices, *filter(None, own)]


def _overrides_notice(runs: Sequence[str]) -> str | None:
    """Say whose overrides stop counting, if any do."""
    if not runs:
        return None
    named, more = ", ".join(islice(runs, _MOST_NAMED)), len(runs) - _MOST_NAMED
    return (
        f"The overrides of {named}{f' and {more:,} more' if more > 0 else ''} stop counting: an "
        "override stays with its run, and this work replaces the run. `openeval select` brings "
        "a run back with its overrides."
    )


def _priced(step: Step, estimator: Estimator) -> list[tuple[CallKind, float | None]]:
    """Price one call of each of a step's judges."""
    judges = [ref for ref in step.judges.values() if ref.model]
    return [
        (kind, estimator.judging_cost(kind, step.item, step.size, _own_criteria(ref), ref.spec))
        for kind, ref in zip(step.judge_calls, judges, strict=True)
    ]


def _checks(step: Step, estimator: Estimator) -> list[tuple[CallKind, float | None]]:
    """Price all the early checks that a step's limits allow, as if none stopped the run."""
    assert step.early_stop is not None
    limits, each, usd = step.early_stop, _priced(step, estimator), 0.0
    checks: list[tuple[CallKind, float | None]] = []
    # Each judge needs one check. Any of them may take all the rest.
    dearest = max(each, key=lambda call: call[1] or 0)
    for kind, cost in [*[dearest] * (limits.max_checks - len(each)), *each]:
        if usd >= limits.usd:
            break
        checks.append((kind, cost))
        usd += cost or 0
    return checks


def schedule_of(
    parts: Iterable[Part], catalog: Catalog, estimator: Estimator, batching: Batching | None = None
) -> Schedule:
    """Price and pack the parts of a plan as they come."""
    steps, changes = Packed[Step](), Packed[tuple[SlotKey, Slot]]()
    copies, overridden, judgments = Packed[EvalRun | JudgeRun](), Packed[str](), 0
    counts: dict[Action, int] = dict.fromkeys(get_args(PlannedAction), 0)
    calls = Counter[tuple[CallKind, float | None]]()
    samples: dict[object, Step] = {}
    for part in parts:
        counts["reuse"] += part.current
        priced = list(part.steps)
        for index, step in enumerate(priced):
            item = step.item
            counts[item.action] += 1
            judgments += len(step.judges) if item.is_due else 0
            if item.action == "candidate" and _was_cut_off(step, estimator):
                step = step._replace(was_cut_off=True)
            if item.is_due and (kinds := step.calls):
                samples.setdefault((*kinds, catalog.eval(item.eval).lineage), step)
                due = [] if step.early_stop else _priced(step, estimator)
                if not item.judge and estimator.billing(own := kinds[0]) != "free":
                    due.insert(0, (own, estimator.cost(own, item.eval, step.size)))
                if batching:
                    step, due = batching.price(step, due)
                if step.early_stop:
                    checks, final = _checks(step, estimator), _priced(step, estimator)
                    step = step._replace(checks_usd=sum(cost or 0 for _, cost in checks))
                    due = [*due, *checks, *final]
                    if batching:
                        batching.count_live([*checks, *final])
                calls.update(due)
                costs = [cost for _, cost in due]
                usd = None if None in costs else sum(filter(None, costs))
                priced[index] = step._replace(item=replace(step.item, estimate_usd=usd))
        steps.add(priced)
        changes.add(part.changes)
        copies.add(part.copies)
        overridden.add(part.overridden)
    unpriced = {k.model for k, cost in calls if cost is None and estimator.billing(k) != "own"}
    estimate, payers = estimator.total(calls), {k.payer for k, cost in calls if cost != 0}
    if batching:
        estimate, payers = batching.with_both_prices(estimate), batching.live_payers
    return Schedule(
        steps=steps,
        changes=changes,
        copies=copies,
        counts=counts,
        judgments=judgments,
        samples=tuple(samples.values()),
        estimate=estimate,
        usual_usd={kind: estimator.measured(kind) for kind, _ in calls},
        payers=tuple(sorted(payers)),
        needs_price=tuple(sorted(unpriced)),
        overridden=overridden,
    )


def _was_cut_off(step: Step, estimator: Estimator) -> bool:
    kind = step.calls[0]
    return estimator.billing(kind) != "free" and estimator.was_cut_off(kind, step.item.eval)


def _own_criteria(judge: JudgeRef) -> int:
    """Count the criteria of the case's own that a judge grades."""
    return sum(isinstance(each, OwnCriterion) for each in judge.criteria or ())
