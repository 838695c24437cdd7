"""Groups quick jobs, because a trip to another machine costs more than many judgments."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from statistics import fmean

from openeval.unstable import JudgeJob, JudgeOutcome

LARGEST_CHUNK = 256
_CHUNK_BYTES = 4 << 20
_CHUNK_S = 0.5

_Answers = asyncio.Queue[tuple[int, JudgeOutcome] | Exception]
_Waiting = tuple[JudgeJob, int, _Answers]


class Chunks:
    """Cuts chunks to about half a second of work each. Until a pace is known, to one job."""

    def __init__(self, send: Callable[[list[JudgeJob]], Awaitable[list[JudgeOutcome]]]) -> None:
        self._send = send
        self.lanes = 1
        """How many chunks may be under way."""
        self._waiting: deque[_Waiting] = deque()
        self._trips: set[asyncio.Task[None]] = set()
        self._recent_s: deque[float] = deque(maxlen=LARGEST_CHUNK)

    async def judge(
        self, jobs: Sequence[JudgeJob]
    ) -> AsyncGenerator[tuple[int, JudgeOutcome], None]:
        answers = _Answers()
        self._waiting += ((job, index, answers) for index, job in enumerate(jobs))
        self._feed()
        for _ in jobs:
            if isinstance(answer := await answers.get(), Exception):
                raise answer
            yield answer

    async def close(self) -> None:
        self._waiting.clear()
        for trip in self._trips:
            trip.cancel()
        await asyncio.gather(*self._trips, return_exceptions=True)

    def _feed(self) -> None:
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
            outcomes = await self._send([job for job, _, _ in chunk])
        except Exception as error:
            chunk[0][2].put_nowait(error)
            return
        for (_, index, answers), outcome in zip(chunk, outcomes, strict=True):
            self._recent_s.append(max(outcome.elapsed_ms / 1000, 1e-4))
            answers.put_nowait((index, outcome))

    def _returned(self, trip: "asyncio.Task[None]") -> None:
        self._trips.discard(trip)
        self._feed()
