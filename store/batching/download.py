"""Fetches an ended batch's results into a temporary file, so that their size does not matter."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from math import fsum
from typing import IO

from openeval.core.codec import dumps
from openeval.core.errors import Outage
from openeval.core.events.secrets import mask_keys
from openeval.core.models.batch_api import BatchApi, BatchGone, BatchResult
from openeval.core.recording.metrics import Usage
from openeval.store.batching.doubt import request_name
from openeval.store.batching.index import written_reply

_NO_RESULT = "the provider gave no result for it"


class Download:
    """The results of one batch's `requests`, priced, and with `keys` masked."""

    def __init__(
        self,
        batch: str,
        requests: Sequence[str],
        spool: IO[bytes],
        price: Callable[[Usage], float | None],
        keys: Sequence[str],
    ) -> None:
        self._names = {request_name(batch, each): each for each in requests}
        self._spool, self._price, self._keys = spool, price, keys
        self._spans: dict[str, tuple[int, int]] = {}
        self._reasons: dict[str, str] = {}
        self._costs: list[float | None] = []
        self._is_gone = False

    async def fetch(self, api: BatchApi, handle: str) -> None:
        """Take in all that the provider still has."""
        try:
            async with aclosing(api.results(handle)) as results:
                async for result in results:
                    self._add(result)
        except BatchGone:
            self._is_gone = True

    @property
    def known_usd(self) -> float:
        """The cost of the replies that have one."""
        return fsum(filter(None, self._costs))

    @property
    def is_whole(self) -> bool:
        """Whether each request has a reply, or a reason for having none."""
        return ("" in self._reasons and not self._is_gone) or all(
            each in self._spans or each in self._reasons for each in self._names.values()
        )

    @property
    def is_sure(self) -> bool:
        """Whether nothing more can have been billed."""
        return self.is_whole and None not in self._costs

    def replies(self) -> Iterator[tuple[str, bytes]]:
        """Yield each reply, encoded, in the order of the requests, in which jobs will ask."""
        for request in filter(self._spans.__contains__, self._names.values()):
            start, size = self._spans[request]
            self._spool.seek(start)
            yield request, self._spool.read(size)

    def unanswered(self) -> dict[str, str]:
        """Give the reason for each request that has no reply."""
        usual = self._reasons.get("", _NO_RESULT)
        usual = "the provider no longer has its result" if self._is_gone else usual
        requests = (each for each in self._names.values() if each not in self._spans)
        return {each: self._reasons.get(each, usual) for each in requests}

    def summary(self) -> str | None:
        """Say how many requests have no reply, and the commonest reason."""
        if not (reasons := Counter(self.unanswered().values())):
            return None
        ((reason, _),) = reasons.most_common(1)
        others = ", and for other reasons" * (len(reasons) > 1)
        return f"{reasons.total():,} of {len(self._names):,} have no reply: {reason}{others}"

    def _add(self, result: BatchResult) -> None:
        request = self._names.get(result.id) if result.id else ""
        if request is None or request in self._spans:
            return
        if (reply := result.reply) is None:
            self._reasons[request] = mask_keys(result.reason, self._keys) or _NO_RESULT
            return
        # A rejection is free. An answer that broke off was billed, whether or not it says how much.
        if reply.usage != Usage() or isinstance(reply.fault, Outage | None):
            reply = replace(reply, usage=replace(reply.usage, cost_usd=self._price(reply.usage)))
            self._costs.append(reply.usage.cost_usd)
        encoded = mask_keys(dumps(written_reply(reply)), self._keys)
        self._spans[request] = self._spool.tell(), self._spool.write(encoded)
