"""Says which of a plan's calls go into batches, and prices the plan with and without them."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from math import fsum
from typing import Literal, NamedTuple

from openeval.core.models.batch_api import BATCH_SHARE
from openeval.core.planning.estimates import Estimate
from openeval.core.planning.steps import CallKind, Step

Standing = Literal["waiting", "collected"]
"""Whether a batch still holds a step's request, or has brought its reply."""

_REASONS = {"waiting": "a batch holds it", "collected": "its reply came in a batch"}


class Sent(NamedTuple):
    """The names under which a step's requests go into batches. They outlast a rename."""

    place: str
    """A digest of a slot and a judge."""
    version: str
    """A digest of those, and of all that the job is given."""
    eval_run: str | None = None
    """The one that a judge's requests are made of."""


class Batching:
    """How one plan uses batches. `is_on` says whether it starts new work in them.

    `obstacle` says why a call cannot be batched, given the spec of the judge that makes it.
    `standings` are by the version that `sent` gives a step.
    """

    def __init__(
        self,
        is_on: bool,
        obstacle: Callable[[CallKind, str | None], str | None],
        standings: Mapping[str, Standing],
        sent: Callable[[Step], Sent],
    ) -> None:
        self.is_on, self._obstacle, self._standings = is_on, cache(obstacle), standings
        self.sent = sent
        self._batchable, self._others = Counter[float | None](), Counter[float | None]()
        self._refused = Counter[tuple[str, str]]()
        self.live_payers: set[str] = set()
        """Those who may be billed for live requests."""

    def can_batch(self, step: Step) -> bool:
        """Tell whether a paid step's own call can be batched."""
        return self._obstacles(step)[0] is None

    def standing(self, step: Step) -> Standing | None:
        """Say how far batches have already taken a paid step, if they have it."""
        standing = self._standings.get(self.sent(step).version) if self._standings else None
        return standing if standing and self.can_batch(step) else None

    def as_sent(self, step: Step) -> Step:
        """Return a priced step with the eval run that its requests are to be made of."""
        if not (self._standings and step.calls):
            return step
        return step._replace(item=replace(step.item, eval_run=self.sent(step).eval_run))

    def price(
        self, step: Step, calls: Sequence[tuple[CallKind, float | None]]
    ) -> tuple[Step, list[tuple[CallKind, float | None]]]:
        """Take a step's paid calls at live prices, and return those still to be made, repriced."""
        if calls and (standing := self.standing(step)):
            reason = f"{step.item.reason}; {_REASONS[standing]}"
            step, calls = step._replace(item=replace(step.item, reason=reason)), calls[1:]
        priced, obstacles = [], self._obstacles(step)
        for (kind, usd), obstacle in zip(
            calls, obstacles[len(obstacles) - len(calls) :], strict=True
        ):
            (self._others if obstacle else self._batchable)[usd] += 1
            if obstacle and usd != 0:
                self._refused[kind.model, obstacle] += 1
            is_batched = self.is_on and not obstacle
            if usd != 0 and not is_batched:
                self.live_payers.add(kind.payer)
            priced.append((kind, usd * BATCH_SHARE if usd and is_batched else usd))
        return step, priced

    def count_live(self, calls: Sequence[tuple[CallKind, float | None]]) -> None:
        """Take in calls that are priced live in any case, such as early checks."""
        self._others.update(usd for _, usd in calls)
        self.live_payers.update(kind.payer for kind, usd in calls if usd != 0)

    def with_both_prices(self, estimate: Estimate) -> Estimate:
        """Add what the calls priced so far cost live and in batches, if any can be batched."""
        if not any(self._batchable) or estimate.usd is None:
            return estimate
        can, cannot = (
            fsum((usd or 0) * count for usd, count in calls.items())
            for calls in (self._batchable, self._others)
        )
        if self.is_on:
            return replace(estimate, live_usd=can + cannot, batch_usd=estimate.usd)
        return replace(estimate, live_usd=estimate.usd, batch_usd=can * BATCH_SHARE + cannot)

    @property
    def is_futile(self) -> bool:
        """Whether batches were asked for, and there are paid calls of which none can use them."""
        return self.is_on and bool(self._refused) and not self._batchable

    @property
    def refusals(self) -> list[str]:
        """A sentence for each kind of paid call that was to be batched, and cannot be."""
        return [
            f"{count:,} call{'s' * (count != 1)} of {model} cannot be batched: {obstacle}."
            for (model, obstacle), count in self._refused.items()
            if self.is_on
        ]

    def _obstacles(self, step: Step) -> list[str | None]:
        if step.early_stop:
            return ["early stop needs each reply at once"]
        judges = [ref.spec for ref in step.judges.values() if ref.model]
        makers = judges if step.item.judge else [None, *judges]
        return list(map(self._obstacle, step.calls, makers))
