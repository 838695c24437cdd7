"""Groups quick jobs, because a trip to another machine costs more than many judgments."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from statistics import fmean

from openeval.core.api import JudgeJob, JudgeOutcome

LARGEST_CHUNK = 256
_CHUNK_BYTES = 4 << 20
_CHUNK_S = 0.5

_Waiting = tuple[JudgeJob, "asyncio.Future[JudgeOutcome]"]


class Chunks:
    """A chunk is about half a second of work. Until a pace is known, it is one job."""

    def __init__(self, send: Callable[[list[JudgeJob]], Awaitable[list[JudgeOutcome]]]) -> None:
        self._send = send
        self.lanes = 1
        """How many chunks may be under way."""
        self._waiting: deque[_Waiting] = deque()
        self._trips: set[asyncio.Task[None]] = set()
        self._recent_s: deque[float] = deque(maxlen=LARGEST_CHUNK)
        self._feeding = False

    async def judge(self, job: JudgeJob) -> JudgeOutcome:
        outcome: asyncio.Future[JudgeOutcome] = asyncio.get_running_loop().create_future()
        self._waiting.append((job, outcome))
        self._feed_soon()
        return await outcome

    async def close(self) -> None:
        self._waiting.clear()
        for trip in self._trips:
            trip.cancel()
        await asyncio.gather(*self._trips, return_exceptions=True)

    def _feed_soon(self) -> None:
        if not self._feeding:
            self._feeding = True
            asyncio.get_running_loop().call_soon(self._feed)

    def _feed(self) -> None:
        self._feeding = False
        while self._waiting and len(self._trips) < self.lanes:
            trip = asyncio.create_task(self._travel(self._take()))
            trip.add_done_callback(self._returned)
            self._trips.add(trip)

    def _take(self) -> list[_Waiting]:
        # A few quick judgments say little about the next ones, so the size at most doubles.
        size = min(len(self._recent_s), _CHUNK_S / fmean(self._recent_s)) if self._recent_s else 1
        chunk = [self._waiting.popleft()]
        room = _CHUNK_BYTES - len(chunk[0][0].recording)
        while self._waiting and len(chunk) + 1 <= size:
            if (room := room - len(self._waiting[0][0].recording)) < 0:
                break
            chunk.append(self._waiting.popleft())
        return chunk

    async def _travel(self, chunk: list[_Waiting]) -> None:
        try:
            outcomes = await self._send([job for job, _ in chunk])
        except Exception as error:
            for _, future in chunk:
                if not future.done():
                    future.set_exception(error)
            return
        for (_, future), outcome in zip(chunk, outcomes, strict=True):
            self._recent_s.append(max(outcome.elapsed_ms / 1000, 1e-4))
            if not future.done():
                future.set_result(outcome)

    def _returned(self, trip: "asyncio.Task[None]") -> None:
        self._trips.discard(trip)
        self._feed_soon()
