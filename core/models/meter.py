"""Every model request passes a meter, which prices it and keeps its transcript."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import fsum
from time import perf_counter

from openeval.core.codec import Json, compact
from openeval.core.errors import Blocked, BudgetSpent, ModelError
from openeval.core.models.types import Model, Reply, ToolSpec, Turn
from openeval.core.recording.metrics import Activity, Usage


@dataclass
class Wallet:
    """What all the meters of an operation have seen so far, and its `max_cost`."""

    limit: float | None = None
    spent: float = 0


class Meter:
    """A `Model` that prices and transcribes one job's requests."""

    def __init__(
        self,
        model: Model,
        price: Callable[[Usage], float | None],
        wallet: Wallet | None = None,
        activity: Activity | None = None,
    ) -> None:
        self._model, self._price, self._wallet = model, price, wallet or Wallet()
        self.activity = activity or Activity()
        self.transcript: list[Json] = []

    @property
    def cost_usd(self) -> float | None:
        """The cost of the requests so far, or None if one has no price."""
        costs = [each.cost_usd for each in self.activity.usage]
        return None if None in costs else fsum(filter(None, costs))

    async def request(
        self, turns: Sequence[Turn], tools: Sequence[ToolSpec] = (), must_call: bool = False
    ) -> Reply:
        """Make a request and price it.

        Raises `BudgetSpent` if the wallet allows no more, and `Blocked` for a filtered answer.
        """
        wallet, requests = self._wallet, self.activity.requests
        # The budget admitted a job's first request. The later ones must ask again.
        if requests["started"] and wallet.limit is not None and wallet.spent >= wallet.limit > 0:
            raise BudgetSpent("--max-cost was reached before this could finish.")
        self._note(turns)
        requests["started"] += 1
        start = 1000 * perf_counter()
        try:
            reply = await self._model.request(turns, tools, must_call)
            usage = replace(reply.usage, cost_usd=self._price(reply.usage))
            is_blocked = reply.finish == "content_filter" and not (reply.text or reply.calls)
            # A filter that answers before the model does reports no usage, and bills none.
            if not is_blocked or reply.usage != Usage():
                wallet.spent += usage.cost_usd or 0
                self.activity.usage.append(usage)
            if is_blocked:
                raise Blocked("The provider's content filter blocked the request.")
        except ModelError as error:
            requests["failed"] += 1
            self.transcript.append({"role": "error", "text": str(error)})
            raise
        requests.update(succeeded=1, retries=reply.retries)
        self.activity.model_active.append((round(start, 1), round(1000 * perf_counter(), 1)))
        said: Json = {"text": reply.text, "reasoning": reply.reasoning, "finish": reply.finish}
        said = {key: value for key, value in (said | {"model": reply.model}).items() if value}
        calls = {"calls": [compact(call) for call in reply.calls]} if reply.calls else {}
        self.transcript.append({"role": "assistant", **said, **calls})
        return replace(reply, usage=usage)

    def _note(self, turns: Sequence[Turn]) -> None:
        """Keep the turns since the model last spoke. The earlier ones are already kept."""
        spoken = [index for index, turn in enumerate(turns) if turn.role == "assistant"]
        start = spoken[-1] + 1 if spoken and self.transcript else 0
        for turn in turns[start:]:
            self.transcript.append({"role": turn.role, "text": turn.summary or turn.text})
