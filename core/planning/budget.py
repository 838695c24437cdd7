"""Starts paid steps only while they are likely to finish under the operation's ceiling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import fsum

from openeval.core.models.wallet import Ceiling, Wallet, uncountable
from openeval.core.planning.steps import CallKind


@dataclass(frozen=True)
class Reservation:
    """The room in a budget that one step holds while it runs."""

    kind: CallKind
    usd: float = 0
    claims: frozenset[CallKind] = frozenset()
    """The kinds of call that will follow, and whose cost this work is the first to show."""


class Budget:
    """Decides whether the next paid step may start. The wallet then admits each of its requests.

    A call starts if the dearest of its kind so far would still fit, with the judging that must
    follow it. Under `--max-cost`, each kind runs alone until one has finished. Under a ceiling
    that the user did not choose, a step that may not fit is still tried, alone. A kind whose
    earlier runs were all cut off waits for its first under any ceiling, and then has to fit.
    """

    def __init__(self, wallet: Wallet, usual_usd: Mapping[CallKind, float | None]) -> None:
        self._wallet, self._usual = wallet, usual_usd
        self._dearest: dict[CallKind, float | None] = {}
        self._probing: set[CallKind] = set()
        self._claimed: set[CallKind] = set()
        self._held: list[float] = []

    def reserve(self, calls: Sequence[CallKind], estimate: float | None) -> Reservation | None:
        """Hold room for a call and those that must follow it, or return None if there is none."""
        kind, *then = calls
        ceiling = self._wallet.ceiling
        if ceiling is None or estimate == 0:
            return Reservation(kind)
        if ceiling.is_chosen and self._must_wait(calls):
            return None
        if kind.was_cut_off and kind in self._probing:
            return None
        usd = self._expected(calls, estimate, ceiling)
        room = ceiling.usd - self._wallet.spent - fsum(self._held)
        must_fit = ceiling.is_chosen or self._held or (kind.was_cut_off and kind in self._dearest)
        if room <= 0 or (usd > room + 1e-12 and must_fit):
            return None
        if kind not in self._dearest:
            self._probing.add(kind)
        claims = frozenset(then) - self._dearest.keys()
        self._claimed |= claims
        if usd:
            self._held.append(usd)
        return Reservation(kind, usd, claims)

    def settle(self, reservation: Reservation, cost: float | None, finished: bool) -> None:
        """Free a reservation, and learn from what its call really cost. None is unknown."""
        kind = reservation.kind
        self._probing.discard(kind)
        self._claimed -= {kind} if finished else {kind, *reservation.claims}
        if reservation.usd:
            self._held.remove(reservation.usd)
        dearest = self._dearest.get(kind, 0)
        if finished or (cost and not kind.was_cut_off):
            self._dearest[kind] = None if cost is None or dearest is None else max(dearest, cost)

    def refusal(self) -> str:
        """Say why the steps that are left cannot start."""
        ceiling = self._wallet.ceiling
        for kind, dearest in self._dearest.items():
            if dearest is None and ceiling and ceiling.is_chosen:
                return uncountable(kind.model)
        return f"over {ceiling}"

    def _must_wait(self, calls: Sequence[CallKind]) -> bool:
        """Tell whether the cost of one of these calls is being learnt, or cannot be."""
        kind, *then = calls
        is_unknown = any(self._dearest.get(each, 0) is None for each in calls)
        return kind in self._probing or bool(self._claimed.intersection(then)) or is_unknown

    def _expected(
        self, calls: Sequence[CallKind], estimate: float | None, ceiling: Ceiling
    ) -> float:
        counted = [each for each in calls if each.model not in ceiling.uncounted]
        known = [self._dearest.get(each, self._usual.get(each)) for each in counted]
        if estimate and all(self._usual.get(each) is not None for each in counted):
            # It rests on past costs, and knows how long this step's prompt is.
            return max(fsum(filter(None, known)), estimate)
        # An estimate from list prices is too rough to refuse work by itself.
        seen = max(filter(None, self._dearest.values()), default=0)
        guess = seen if estimate is None else min(seen, estimate)
        return fsum(guess if each is None else each for each in known)
