"""Sends fewer judgments at once to a server on this machine that cannot keep up with them."""

from collections import Counter
from collections.abc import Hashable
from time import monotonic

from openeval.core.judging.run import JudgeJob, JudgeOutcome
from openeval.core.planning.steps import CallKind

_SAFE_SHARE = 0.5
"""Of its time limit, how much a judgment may spend behind the others."""
_SLOW_SHARE = 0.05


class Pacing:
    """Says how many calls of a kind may run. A server's queue counts against their time limits."""

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._running = Counter[CallKind]()
        self._most: dict[CallKind, int] = {}
        self._answered_slowly_at: dict[CallKind, float] = {}
        self._sent_again: set[Hashable] = set()

    def has_room(self, kind: CallKind) -> bool:
        """Tell whether another call of a kind may start."""
        return self._running[kind] < self._most.get(kind, self._concurrency)

    def start(self, kind: CallKind) -> None:
        """Count a judgment that starts."""
        self._running[kind] += 1

    def finish(self, kind: CallKind, job: JudgeJob, outcome: JudgeOutcome) -> None:
        """Learn from a judgment. A slow one leaves room for as many as could wait their turn."""
        self._running[kind] -= 1
        share = outcome.elapsed_ms / 1000 / job.timeout_s
        # A provider serves requests side by side, however slow each is.
        if job.model and not job.model.is_remote and share > _SLOW_SHARE:
            self._most[kind] = min(max(1, int(_SAFE_SHARE / share)), self._concurrency)
            if outcome.state != "timed_out":
                self._answered_slowly_at[kind] = monotonic()
        else:
            self._most.pop(kind, None)

    def sends_again(self, kind: CallKind, task: Hashable, outcome: JudgeOutcome) -> bool:
        """Tell whether a judgment ran out of time behind others, and so gets one more turn.

        The first ones are sent before anything is known of the server's pace.
        """
        started_at = monotonic() - outcome.elapsed_ms / 1000
        has_waited = self._answered_slowly_at.get(kind, started_at) > started_at
        if outcome.state != "timed_out" or not has_waited or task in self._sent_again:
            return False
        self._sent_again.add(task)
        return True
