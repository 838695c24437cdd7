"""Finds out whether a provider has created a batch whose handle never reached the ledger."""

import asyncio
from collections.abc import Collection
from contextlib import aclosing
from time import time
from typing import Literal

from openeval.core.errors import ModelError
from openeval.core.models.batch_api import BatchApi, BatchGone, ListedBatch
from openeval.store.projections.provider_batches import Batch

_PAUSES_S = (1, 2, 4)
"""Between looks at the list, since a provider may still be at work on what a dead process sent."""
_CLOCK_SLACK_S, _ALWAYS_READ = 3600, 100


async def locate(
    api: BatchApi, batch: Batch, known: Collection[str | None]
) -> ListedBatch | Literal["absent", "hidden"]:
    """Look for a batch among the provider's, less the `known` handles, by its requests' ids.

    `hidden` says that it may be one whose ids cannot be seen before it ends.
    """
    found = await _search(api, batch, known)
    is_recent = time() - batch.sent_at / 1e6 < _CLOCK_SLACK_S
    for seconds in _PAUSES_S if is_recent else ():
        if found == "absent":
            await asyncio.sleep(seconds)
            found = await _search(api, batch, known)
    return found


def request_name(batch: str, request: str) -> str:
    """Return a request's id at the provider, which no other submission shares."""
    return f"{batch}-{request}"


async def _search(
    api: BatchApi, batch: Batch, known: Collection[str | None]
) -> ListedBatch | Literal["absent", "hidden"]:
    earliest, read = batch.sent_at / 1e6 - _CLOCK_SLACK_S, 0
    is_hidden, unreadable = False, None
    async with aclosing(api.listing()) as listing:
        async for listed in listing:
            is_older, read = listed.created_at < earliest, read + 1
            if is_older and read > _ALWAYS_READ:
                break
            if listed.handle in known or listed.requests not in (None, batch.requests):
                continue
            try:
                name = await api.any_request(listed.handle)
            except BatchGone:
                unreadable = unreadable if is_older else listed.handle
                continue
            if name and name.startswith(request_name(batch.id, "")):
                return listed
            is_hidden |= name is None
    if unreadable and not is_hidden:
        raise ModelError(f"It may be the provider's {unreadable}, whose requests cannot be read.")
    return "hidden" if is_hidden else "absent"
