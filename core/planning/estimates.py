"""What planned work will cost. Unknown is never free."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from math import fsum
from typing import Literal, NamedTuple

from openeval.core.codec import Address
from openeval.core.models.cost import dollars, likely_tokens, likely_usage
from openeval.core.models.web_search import unpriced_searches, with_likely_searches
from openeval.core.planning.steps import CallKind, WorkItem
from openeval.core.recording.metrics import Usage
from openeval.core.text import count

ASK_ABOVE_USD = 5
ASK_ABOVE_CALLS = 200
MARGIN = 0.25
"""How far past its estimate agreed work may go."""
_KEPT = 4096
_LATEST, _LATEST_OF_AN_EVAL = 200, 10
_LONGEST_READ, _RUBRIC_TOKENS = 400_000, 1500
_ASKING_TOKENS, _VERDICT_TOKENS = 250, 120
"""For each criterion of a case's own: its text and schema, and its reason and quote."""

Billing = Literal["remote", "local", "own", "free"]
"""A provider's model, elsewhere or here; an agent that picks its own; or one that calls none."""


@dataclass(frozen=True)
class Estimate:
    """The calls that a plan makes, and their likely cost."""

    usd: float | None
    """None if any model's cost is unknown."""
    known_usd: float
    calls: int
    unpriced: list[str]
    unmeasured_calls: int
    """To remote models whose cost no earlier result shows."""
    live_usd: float | None = None
    batch_usd: float | None = None
    """The cost without and with `--batch`. Both are None if it is unknown, or cannot differ."""
    is_lower_bound: bool = False
    """Whether some runs are priced by earlier ones that were all cut off."""

    @property
    def needs_consent(self) -> bool:
        """Whether it may be so much that a person must agree first."""
        return self.known_usd > ASK_ABOVE_USD or self.unmeasured_calls > ASK_ABOVE_CALLS

    @property
    def ceiling_usd(self) -> float:
        """Where the work stops once it is agreed to."""
        return max(ASK_ABOVE_USD, self.known_usd * (1 + MARGIN))

    def __str__(self) -> str:
        if not self.calls:
            return "no model calls"
        if self.is_lower_bound and self.usd is not None:
            said = replace(self, is_lower_bound=False)
            return f"{said} or far more, since the earlier runs that show a cost were cut off"
        calls = count(self.calls, "model call")
        if self.live_usd and self.usd == self.batch_usd:
            both = dollars(self.usd or 0), dollars(self.live_usd)
            return f"{calls}, about {both[0]} with batches ({both[1]} without)"
        if self.usd is not None:
            return f"{calls}, about {dollars(self.usd)}"
        known = f"at least {dollars(self.known_usd)}, " if self.known_usd else ""
        return f"{calls}, {known}at an unknown price for {', '.join(self.unpriced)}"


class PastCall(NamedTuple):
    """An earlier call at today's price, with the length of its prompt or recording."""

    eval: str
    usd: float
    characters: int
    is_cut_off: bool = False
    """Whether something ended it early, so that a whole one costs at least as much."""
    version: Address | None = None
    """A judge's spec, or a candidate's setup unless that is today's."""
    rubric: int = 0
    """The length of a judge's rubric, with the case's data that filled it."""


class _Likeness(NamedTuple):
    """What a group of past calls has in common, beside its kind. None is any."""

    version: tuple[Address | None] | None = None
    eval: str | None = None


class _Mean(NamedTuple):
    usd: float
    characters: float
    is_lower_bound: bool


class Estimator:
    """Prices a call: at the mean cost of the latest calls most like it, else by list price.

    Those are the calls of its model with the same rubric and settings, else with any; and among
    them those of its eval, else of any. A past cost is corrected for the length of the prompt, or
    of the recording and the rubric, and that of a call which was cut off can only raise an
    estimate. `past` gives a kind's calls, oldest first, and is asked only if something is paid.
    """

    def __init__(
        self,
        past: Callable[[CallKind], Iterable[PastCall]],
        price: Callable[[str, Usage], float | None],
        billing: Callable[[CallKind], Billing],
        rubric_size: Callable[[Address, WorkItem], int] = lambda spec, item: 0,
    ) -> None:
        self._past, self._price, self.billing = past, lru_cache(_KEPT)(price), cache(billing)
        self._cost, self._means = lru_cache(_KEPT)(self._estimate), cache(self._means_of)
        self._rubric_size = rubric_size

    def _means_of(self, kind: CallKind) -> dict[_Likeness, _Mean]:
        """Return a kind's mean cost and length, for each group of calls that are alike."""
        calls = defaultdict[_Likeness, list[PastCall]](list)
        for call in self._past(kind):
            read = call._replace(characters=_read(kind, call.characters, call.rubric))
            for alike in _likenesses(call.version, call.eval):
                calls[alike].append(read)
        return {
            alike: _mean(seen[-(_LATEST if alike.eval is None else _LATEST_OF_AN_EVAL) :])
            for alike, seen in calls.items()
        }

    def _means_for(self, kind: CallKind, eval_id: str, spec: Address | None) -> tuple[_Mean, ...]:
        """Return the means that speak for a call, the most alike first."""
        if not (means := self._means(kind.plain)):
            return ()
        return tuple(means[alike] for alike in _likenesses(spec, eval_id) if alike in means)

    def was_cut_off(self, kind: CallKind, eval_id: str) -> bool:
        """Tell whether the runs that are most like a candidate's have all been cut off."""
        return any(mean.is_lower_bound for mean in self._means_for(kind, eval_id, None)[:1])

    def measured(self, kind: CallKind) -> float | None:
        """Return what such a call has usually cost, if any has come to its own end."""
        mean = self._means(kind.plain).get(_Likeness())
        return None if mean is None or mean.is_lower_bound or kind.was_cut_off else mean.usd

    def cost(self, kind: CallKind, eval_id: str, characters: int) -> float | None:
        """Estimate a candidate's run on a prompt of so many characters. None is unknown."""
        return self._cost(kind, self._means_for(kind, eval_id, None), characters, 0)

    def judging_cost(
        self, kind: CallKind, item: WorkItem, characters: int, criteria: int, spec: Address
    ) -> float | None:
        """Estimate a judgment of a recording, which also grades `criteria` of its case's own."""
        read = _read(kind, characters, self._rubric_size(spec, item))
        return self._cost(kind, self._means_for(kind, item.eval, spec), read, criteria)

    def _estimate(
        self, kind: CallKind, means: Sequence[_Mean], read: int, criteria: int
    ) -> float | None:
        at_least = 0.0
        for mean in means:
            usd = self._corrected(kind, mean, read)
            if not mean.is_lower_bound:
                return max(usd, at_least)
            at_least = at_least or usd
        is_own = self.billing(kind) == "own"
        listed = None if is_own else self._price(kind.model, _likely(kind, read, criteria))
        return max(listed or 0, at_least) if at_least else listed

    def _corrected(self, kind: CallKind, mean: _Mean, read: int) -> float:
        """Correct a past cost for the length of what a call reads."""
        usd, read_then, is_own = mean.usd, mean.characters, self.billing(kind) == "own"
        now, then = (None if is_own else self._list_price(kind, n) for n in (read, read_then))
        in_proportion = usd * likely_tokens(read) / likely_tokens(read_then)
        if now is None or then is None:
            return in_proportion
        return max(usd + now - then, min(usd, in_proportion))

    def _list_price(self, kind: CallKind, characters: float) -> float | None:
        return self._price(kind.model, _likely(kind, characters))

    def _lacks_fee(self, kind: CallKind) -> bool:
        return bool(unpriced_searches(_likely(kind, 0), partial(self._price, kind.model)))

    def total(self, calls: Mapping[tuple[CallKind, float | None], int]) -> Estimate:
        """Add up calls, given how many there are of each kind and cost."""
        known = fsum((cost or 0) * count for (_, cost), count in calls.items())
        unpriced = sorted({kind.model for kind, cost in calls if cost is None})
        searching = {kind for kind, _ in calls if kind.websearch}
        unpriced += sorted(f"the searches of {k.model}" for k in searching if self._lacks_fee(k))
        unmeasured = sum(
            count
            for (kind, cost), count in calls.items()
            if cost != 0 and self.measured(kind) is None and self.billing(kind) == "remote"
        )
        usd = None if unpriced else known
        is_low = any(kind.was_cut_off for kind, _ in calls)
        count = sum(calls.values())
        return Estimate(usd, known, count, unpriced, unmeasured, is_lower_bound=is_low)


def _read(kind: CallKind, characters: int, rubric: int) -> int:
    """Return how many characters a call reads. A judge reads only so much of a recording."""
    return min(characters, _LONGEST_READ) + rubric if kind.role == "judge" else characters


def _likenesses(version: Address | None, eval_id: str) -> list[_Likeness]:
    """List the groups that a call belongs to, the most alike first."""
    return [_Likeness(same, of) for same in ((version,), None) for of in (eval_id, None)]


def _mean(calls: Sequence[PastCall]) -> _Mean:
    """Average some calls. One that was cut off counts as no cheaper than the whole ones."""
    whole = [call for call in calls if not call.is_cut_off]
    usual = fsum(call.usd for call in whole) / (len(whole) or 1)
    usd = fsum(max(call.usd, usual) if call.is_cut_off else call.usd for call in calls)
    read = sum(call.characters for call in calls)
    return _Mean(usd / len(calls), read / len(calls), not whole)


def _likely(kind: CallKind, characters: float, criteria: int = 0) -> Usage:
    rules = _RUBRIC_TOKENS if kind.role == "judge" else 0
    usage = likely_usage(likely_tokens(characters) + rules + criteria * _ASKING_TOKENS)
    usage = replace(usage, output=max(usage.output or 0, criteria * _VERDICT_TOKENS))
    return with_likely_searches(usage) if kind.websearch else usage
