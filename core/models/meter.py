"""Every model request passes a meter, which admits it, retries it, prices it and charges it."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import fsum
from time import perf_counter
from typing import TYPE_CHECKING

from openeval.core.codec import Json, compact
from openeval.core.errors import Blocked, BudgetSpent, ModelError, OpenEvalError, Outage, StopRun
from openeval.core.models.cost import likely_tokens, likely_usage
from openeval.core.models.faults import failure_charge
from openeval.core.models.replay import Suspended, current_replay
from openeval.core.models.retries import Health, Retries
from openeval.core.models.types import Model, ModelConfig, Reply, ToolSpec, Turn
from openeval.core.models.wallet import Account, Charge, Quote
from openeval.core.models.web_search import LIKELY_FEE_USD, unpriced_searches
from openeval.core.recording.metrics import Activity, Usage

if TYPE_CHECKING:
    from asyncio import Event


class Meter:
    """One job's use of one model. It is a `Model`, and `send` takes requests made another way."""

    def __init__(
        self,
        config: ModelConfig,
        connect: Callable[[ModelConfig], Model],
        price: Callable[[ModelConfig, Usage], float | None],
        account: Account,
        health: Health,
        activity: Activity,
    ) -> None:
        self._config, self._connect, self._price = config, connect, price
        self._account, self._health = account, health
        self.activity, self._replay = activity, current_replay.get()
        self.transcript: list[Json] = []
        self.obstacle: OpenEvalError | None = None
        """The ceiling or stop that it met, or the outage of its last request."""
        self.waited_s = 0.0
        """The time lost to outages."""
        self._in_flight: list[Event] = []
        """For each attempt that is under way, what is set when it ends."""

    @property
    def cost_usd(self) -> float | None:
        """The cost of the requests so far, or None if one has no price."""
        costs = [each.cost_usd for each in self.activity.usage]
        return None if None in costs else fsum(filter(None, costs))

    async def request(
        self,
        turns: Sequence[Turn],
        tools: Sequence[ToolSpec] = (),
        must_call: bool = False,
        defaults: Mapping[str, Json] | None = None,
    ) -> Reply:
        """Make a request through the model's connection, and keep its transcript.

        `defaults` are settings for this request, where the model has none of its own.
        """
        config = self._config
        if defaults:
            config = replace(config, settings={**defaults, **config.settings})
        if self._replay:
            asking = self._replayed(self._replay.answer(config, turns, tools, must_call))
        else:
            model = self._connect(config)
            asking = self.send(
                lambda: _unless_blocked(model.request(turns, tools, must_call)),
                sum(len(turn.text) for turn in turns),
            )
        self._note(turns)
        try:
            reply = await asking
        except ModelError as error:
            self.transcript.append({"role": "error", "text": str(error)})
            raise
        said: Json = {"text": reply.text, "reasoning": reply.reasoning, "finish": reply.finish}
        said = {key: value for key, value in (said | {"model": reply.model}).items() if value}
        calls = {"calls": [compact(call) for call in reply.calls]} if reply.calls else {}
        self.transcript.append({"role": "assistant", **said, **calls})
        return reply

    async def send(self, attempt: Callable[[], Awaitable[Reply]], characters: int) -> Reply:
        """Make `attempt` until it meets no outage, and return its reply, priced.

        `characters` is the request's length. Raises `BudgetSpent` at the ceiling, and otherwise
        what the last attempt raised or gave as its reply's `fault`.
        """
        likely = likely_usage(likely_tokens(characters))
        quote = Quote(self._config.ref, self._price(self._config, likely))
        requests, retries = self.activity.requests, Retries(self._config, self._health)
        try:
            await self._admit(quote)
            requests["started"] += 1
            while True:
                start = perf_counter()
                with self._flight():
                    reply = await self._charged(attempt, quote, likely)
                if not isinstance(reply.fault, Outage):
                    break
                await self._back_off(reply.fault, retries, reply.usage != Usage(), start)
                await self._admit(quote)
                requests["retries"] += 1
            if isinstance(self.obstacle, Outage):  # A refusal stands, whatever was in flight.
                self.obstacle = None
            self._health.note_answer()
            if reply.fault:
                raise reply.fault
        except (ModelError, StopRun, BudgetSpent) as error:
            requests["failed"] += not isinstance(error, BudgetSpent)
            if isinstance(error, Outage | StopRun | BudgetSpent):
                self._meet(error)
            raise
        requests.update(succeeded=1, retries=reply.retries)
        self.activity.model_active.append((round(1000 * start, 1), round(1000 * perf_counter(), 1)))
        return replace(reply, retries=reply.retries + retries.count)

    async def _admit(self, quote: Quote) -> None:
        """Wait for room, which replies in flight may leave, or raise `BudgetSpent`.

        A refusal ends the job. So it comes only once those replies are counted, and is final.
        """
        while not isinstance(self.obstacle, BudgetSpent):
            try:
                return await self._account.admit(quote)
            except BudgetSpent:
                if not self._in_flight:
                    raise
            await self._in_flight[0].wait()
        raise BudgetSpent(str(self.obstacle))

    @contextmanager
    def _flight(self) -> Iterator[None]:
        import asyncio

        self._in_flight.append(ended := asyncio.Event())
        try:
            yield
        finally:
            self._in_flight.remove(ended)
            ended.set()

    async def _replayed(self, answer: Awaitable[Reply]) -> Reply:
        """Take a batch's reply, which is paid for already and says nothing of the model's speed."""
        try:
            reply = await _unless_blocked(answer)
        except Suspended as suspended:
            # Its traceback leads back to the meter, and that cycle would keep the whole job.
            self._meet(Suspended(*suspended.args))
            raise
        self.activity.is_timed = False
        self.activity.requests.update(["started", "failed" if reply.fault else "succeeded"])
        if not (reply.fault and reply.usage == Usage()):
            self.activity.usage.append(reply.usage)
        if isinstance(reply.fault, Outage):
            self._meet(reply.fault)
        if reply.fault:
            raise reply.fault
        return reply

    async def _charged(
        self, attempt: Callable[[], Awaitable[Reply]], quote: Quote, likely: Usage
    ) -> Reply:
        """Make one attempt, and charge it.

        Any reply may have been billed. For an attempt that raises, `failure_charge` decides.
        """
        start = perf_counter()
        try:
            reply = await attempt()
        except (ModelError, StopRun) as error:
            await self._account.charge(quote, failure_charge(error, perf_counter() - start))
            if isinstance(error, StopRun):
                raise
            return Reply(fault=error)
        usage = replace(reply.usage, cost_usd=self._price(self._config, reply.usage))
        if reply.fault and reply.usage == Usage():
            # A filter that answers before the model does reports no usage, and bills none.
            usd = 0 if isinstance(reply.fault, Blocked) else None
            await self._account.charge(quote, Charge(usd))
            return reply
        self.activity.usage.append(usage)
        guess = None
        if usage.cost_usd is None and usage.output is None:
            said = [reply.text, reply.reasoning, *(call.arguments for call in reply.calls)]
            shown = replace(likely, output=likely_tokens(sum(map(len, said))))
            guess = self._price(self._config, shown)
        unpriced = unpriced_searches(reply.usage, lambda each: self._price(self._config, each))
        await self._account.charge(quote, Charge(usage.cost_usd, guess, unpriced * LIKELY_FEE_USD))
        return replace(reply, usage=usage)

    async def _back_off(self, outage: Outage, retries: Retries, billed: bool, start: float) -> None:
        import asyncio

        self._meet(Outage(f"{self._config.ref} failed: {outage}"))
        try:
            seconds = retries.wait_s(outage, billed)
            if notice := retries.notice(outage):
                await self._account.warn(notice)
            await asyncio.sleep(seconds)
        finally:
            self.waited_s += perf_counter() - start

    def _meet(self, obstacle: OpenEvalError) -> None:
        if self.obstacle is None or isinstance(self.obstacle, Outage):
            self.obstacle = obstacle

    def outage_behind(self, timeout_s: float) -> Outage | None:
        """Return the error for a job that ran out of time, if an outage may be why."""
        if isinstance(self.obstacle, Outage):
            return Outage(f"Time ran out while the provider was failing: {self.obstacle}")
        if self.waited_s > timeout_s / 10:
            return Outage(
                f"Time ran out, after {self._config.ref} failed for {self.waited_s:.0f} s."
            )
        return None

    def _note(self, turns: Sequence[Turn]) -> None:
        """Keep the turns since the model last spoke. The earlier ones are already kept."""
        spoken = [index for index, turn in enumerate(turns) if turn.role == "assistant"]
        start = spoken[-1] + 1 if spoken and self.transcript else 0
        for turn in turns[start:]:
            self.transcript.append({"role": turn.role, "text": turn.summary or turn.text})


async def _unless_blocked(request: Awaitable[Reply]) -> Reply:
    reply = await request
    if reply.finish == "content_filter" and not (reply.text or reply.calls):
        return replace(reply, fault=Blocked("The provider's content filter blocked the request."))
    return reply
