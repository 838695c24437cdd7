"""Admits paid work under `max_cost`, learning what it costs from the first results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import fsum

from openeval.core.planning.steps import CallKind


@dataclass(frozen=True)
class Reservation:
    """The room in a budget that one step holds while it runs."""

    kind: CallKind
    usd: float = 0
    claims: frozenset[CallKind] = frozenset()
    """The kinds of call that will follow, and whose cost this work is the first to show."""


class Budget:
    """Decides whether the next paid step may start.

    Each kind of call runs alone until one has finished. After that, a call starts only if the
    dearest of its kind so far would still fit, together with the judging that must follow it.
    """

    def __init__(self, limit: float | None, usual_usd: Mapping[CallKind, float | None]) -> None:
        self._limit, self._usual = limit, usual_usd
        self._dearest: dict[CallKind, float | None] = {}
        self._probing: set[CallKind] = set()
        self._claimed: set[CallKind] = set()
        self._spent = self._reserved = 0.0

    def reserve(self, calls: Sequence[CallKind], estimate: float | None) -> Reservation | None:
        """Hold room for a call and those that must follow it, or return None if there is none."""
        kind, *then = calls
        if self._limit is None or estimate == 0:
            return Reservation(kind)
        if kind in self._probing or self._claimed.intersection(then):
            return None
        if any(self._dearest.get(each, 0) is None for each in calls):
            return None
        usd = fsum(self._expected(each, estimate) for each in calls)
        room = self._limit - self._spent - self._reserved
        if usd > room + 1e-12 or room <= 0:
            return None
        if kind not in self._dearest:
            self._probing.add(kind)
        claims = frozenset(then) - self._dearest.keys()
        self._claimed |= claims
        self._reserved += usd
        return Reservation(kind, usd, claims)

    def settle(self, reservation: Reservation, cost: float | None, finished: bool) -> None:
        """Free a reservation, and learn from what its call really cost. None is unknown."""
        kind = reservation.kind
        self._probing.discard(kind)
        self._claimed -= {kind} if finished else {kind, *reservation.claims}
        self._reserved -= reservation.usd
        self._spent += cost or 0
        dearest = self._dearest.get(kind, 0)
        if cost or finished:
            self._dearest[kind] = None if cost is None or dearest is None else max(dearest, cost)

    def refusal(self) -> str:
        """Say why the steps that are left cannot start."""
        for kind, dearest in self._dearest.items():
            if dearest is None:
                return f"{kind.model} reported no usage, so --max-cost cannot count it"
        return "over --max-cost"

    def _expected(self, kind: CallKind, estimate: float | None) -> float:
        if (known := self._dearest.get(kind, self._usual.get(kind))) is not None:
            return known
        # An estimate from list prices is too rough to refuse work by itself.
        seen = max(filter(None, self._dearest.values()), default=0)
        return seen if estimate is None else min(seen, estimate)
