"""Gathers requests into batches that fit their provider's limits, and sends each as it fills."""

from dataclasses import dataclass, field
from itertools import islice
from math import fsum

from openeval.core.codec import compact, dumps, encode_text
from openeval.core.errors import ContextOverflow
from openeval.core.models.batch_api import BatchRequest
from openeval.core.models.types import ModelConfig
from openeval.core.planning.steps import CallKind
from openeval.store.batching.index import Entry
from openeval.store.batching.manager import BatchManager

_MOST_REQUESTS, _MOST_BYTES = 2000, 24 << 20
"""Of one batch, which is held in memory. Sending takes several copies of it."""


@dataclass(frozen=True)
class Outgoing:
    """A request that the budget has admitted."""

    entry: Entry
    request: BatchRequest
    forecast_usd: float | None
    held_usd: float


@dataclass
class _Draft:
    kind: CallKind
    config: ModelConfig
    requests: list[Outgoing] = field(default_factory=list)
    size: int = 0


class Outbox:
    """The requests that have not been sent yet, and the batches that have."""

    def __init__(self, manager: BatchManager) -> None:
        self._manager = manager
        self._drafts: dict[tuple[CallKind, bytes, str], _Draft] = {}
        self.sent: dict[str, float] = {}
        """What each batch holds of the budget, until its owner takes it out."""

    async def add(self, kind: CallKind, config: ModelConfig, outgoing: Outgoing) -> None:
        """Add a request, after sending the batch that has no room for it."""
        api, key = self._manager.access.api(config), dumps(compact(config))
        group, size = (kind, key, outgoing.request.group), len(encode_text(outgoing.request.body))
        if (draft := self._drafts.get(group)) and (
            len(draft.requests) >= min(api.max_requests, _MOST_REQUESTS)
            or draft.size + size > min(api.max_bytes, _MOST_BYTES)
        ):
            await self._send(self._drafts.pop(group))
        draft = self._drafts.setdefault(group, _Draft(kind, config))
        draft.requests.append(outgoing)
        draft.size += size

    async def flush(self) -> None:
        """Send every batch, however small."""
        while self._drafts:
            await self._send(self._drafts.pop(next(iter(self._drafts))))

    async def _send(self, draft: _Draft) -> None:
        manager, some = self._manager, draft.requests
        forecasts = [each.forecast_usd for each in some]
        estimate = None if None in forecasts else fsum(filter(None, forecasts))
        requests = {each.entry: each.request for each in some}
        held, payer = fsum(each.held_usd for each in some), draft.kind.payer
        batch, refusal = await manager.send(draft.config, payer, requests, estimate, held)
        if isinstance(refusal, ContextOverflow) and some[1:]:
            halves = iter(some)
            for half in (list(islice(halves, len(some) // 2)), list(halves)):
                await self._send(_Draft(draft.kind, draft.config, half))
        else:
            self.sent[batch] = held
