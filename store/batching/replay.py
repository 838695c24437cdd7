"""Answers one job's requests from collected replies, and notes those that have none yet."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from openeval.core.codec import Json, address_of, compact, dumps
from openeval.core.extensions.members import member
from openeval.core.models.batch_api import BatchApi
from openeval.core.models.delivery import shaping_settings
from openeval.core.models.replay import Replay, Suspended
from openeval.core.models.types import ModelConfig, Reply, ToolSpec, Turn
from openeval.store.batching.index import RequestIndex


class Noted(NamedTuple):
    """A request that a job has made, and that has no reply yet."""

    id: str
    config: ModelConfig
    turns: Sequence[Turn]
    tools: Sequence[ToolSpec]
    must_call: bool


class JobReplay(Replay):
    """One pass of a job. `place` tells its requests from equal ones of other slots and judges."""

    def __init__(self, index: RequestIndex, api: BatchApi, place: str) -> None:
        self._index, self._api, self._place = index, api, place
        self._asked = Counter[str]()
        self.used: dict[str, float] = {}
        """What each reply that it has used cost, by request."""
        self.missing: list[Noted] = []

    async def answer(
        self, config: ModelConfig, turns: Sequence[Turn], tools: Sequence[ToolSpec], must_call: bool
    ) -> Reply:
        """Return a request's reply from the index, or note the request and suspend the job."""
        model = [config.ref, config.server, shaping_settings(config.settings), config.options]
        said = [_essence(turn) for turn in turns]
        asked = digest([self._place, model, said, list(map(compact, tools)), must_call])
        self._asked[asked] += 1
        request = digest([asked, self._asked[asked]])
        if reply := self._index.reply(request):
            self.used[request] = reply.usage.cost_usd or 0
            read = member(self._api, BatchApi, "read")
            return reply if reply.fault else read(reply, turns, tools, must_call)
        self.missing.append(Noted(request, config, list(turns), list(tools), must_call))
        # Requests that the job makes side by side are all noted before the first ends it.
        await asyncio.sleep(0)
        raise Suspended("Its reply is to come in a batch.")


def digest(value: Json) -> str:
    """Hash a value to 32 characters."""
    return address_of(dumps(value))[:32]


def _essence(turn: Turn) -> Json:
    return [turn.role, turn.text, list(map(compact, turn.calls)), turn.answers and turn.answers.id]
