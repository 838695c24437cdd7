"""The calls about a batch that Pydantic AI lacks, through OpenAI's and Anthropic's own SDKs.

The library lists no batches, holds all results in memory, and cuts a result at U+2028.
"""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

from pydantic_ai.models import batch as library

from openeval import Json
from openeval.unstable import BatchGone, BatchResult, ListedBatch

Line = library.BatchResult | BatchResult
"""A result for the library to decode, or one that only says why there is none."""

_EXPIRED, _CANCELLED = "its batch expired", "its batch was cancelled"
_UNRUN = {
    "expired": _EXPIRED,
    "batch_expired": _EXPIRED,
    "canceled": _CANCELLED,
    "cancelled": _CANCELLED,
    "batch_cancelled": _CANCELLED,
}


class OpenAIBatches:
    """OpenAI's batches, whose requests and results are files."""

    def __init__(self, sdk: Any) -> None:
        self.batches, self._files = sdk.batches, sdk.files

    def listed(self, batch: Any) -> ListedBatch:
        """Read an entry of the list of batches."""
        count = batch.request_counts and batch.request_counts.total
        return ListedBatch(batch.id, count or None, batch.created_at)

    async def has_ended(self, handle: str) -> bool:
        """Tell whether a batch is in a final state."""
        status = (await self.batches.retrieve(handle)).status
        return status in ("completed", "failed", "expired", "cancelled")

    async def any_request(self, handle: str) -> str | None:
        """Return a request's id from the input file, or from the results if that is gone."""
        batch = await self.batches.retrieve(handle)
        for file in filter(None, [batch.input_file_id, batch.output_file_id, batch.error_file_id]):
            with suppress(BatchGone):
                async with aclosing(self._records(file)) as records:
                    if first := await anext(records, None):
                        return str(first["custom_id"])
        if await self.has_ended(handle):
            raise BatchGone("Its files are gone.")
        return None

    async def lines(self, handle: str) -> AsyncGenerator[Line, None]:
        """Yield the results in both of a batch's files, and why any others are missing."""
        batch = await self.batches.retrieve(handle)
        if batch.status == "failed":
            errors = (batch.errors and batch.errors.data) or ()
            said = next((each.message or each.code for each in errors), "it gave no reason")
            yield BatchResult("", reason=f"the provider rejected its whole batch: {said}")
        elif batch.status in _UNRUN:
            yield BatchResult("", reason=_UNRUN[batch.status])
        gone = None
        for file in filter(None, [batch.output_file_id, batch.error_file_id]):
            try:
                async with aclosing(self._records(file)) as records:
                    async for record in records:
                        yield _openai_line(record)
            except BatchGone as error:
                gone = error
        if gone:
            raise gone

    async def tidy(self, handle: str) -> None:
        """Delete a batch's input file, which OpenAI would keep for 30 days."""
        await self._files.delete((await self.batches.retrieve(handle)).input_file_id)

    def _records(self, file: str) -> AsyncGenerator[Json, None]:
        return _records(self._files.with_streaming_response.content(file))


class AnthropicBatches:
    """Anthropic's Message Batches, which show their requests' ids only when they end."""

    def __init__(self, sdk: Any) -> None:
        self.batches = sdk.beta.messages.batches

    def listed(self, batch: Any) -> ListedBatch:
        """Read an entry of the list of batches."""
        count = sum(batch.request_counts.model_dump().values())
        return ListedBatch(batch.id, count or None, batch.created_at.timestamp())

    async def has_ended(self, handle: str) -> bool:
        """Tell whether a batch is in its final state."""
        return bool((await self.batches.retrieve(handle)).processing_status == "ended")

    async def any_request(self, handle: str) -> str | None:
        """Return a request's id from the results, if there are any yet."""
        if not await self.has_ended(handle):
            return None
        async with aclosing(self._records(handle)) as records:
            if first := await anext(records, None):
                return str(first["custom_id"])
        raise BatchGone("Its results are empty.")

    async def lines(self, handle: str) -> AsyncGenerator[Line, None]:
        """Yield a batch's results."""
        async with aclosing(self._records(handle)) as records:
            async for record in records:
                name, result = record["custom_id"], record.get("result") or {}
                if (kind := result.get("type")) in ("succeeded", "errored"):
                    yield library.BatchResult(custom_id=name, status=kind, body=json.dumps(result))
                elif kind in _UNRUN:
                    yield BatchResult(name, reason=_UNRUN[kind])

    async def tidy(self, handle: str) -> None:
        """Leave the batch, since its requests cannot be deleted without its results."""

    async def _records(self, handle: str) -> AsyncGenerator[Json, None]:
        if not (await self.batches.retrieve(handle)).results_url:
            raise BatchGone("Its results are archived.")
        async with aclosing(
            _records(self.batches.with_streaming_response.results(handle))
        ) as found:
            async for record in found:
                yield record


async def _records(download: Any) -> AsyncGenerator[Json, None]:
    """Yield the lines of a download that name a request. One damaged line spoils no other."""
    rest = b""
    try:
        async with download as response:
            async for chunk in response.iter_bytes():
                *lines, rest = (rest + chunk).split(b"\n")
                for record in filter(None, map(_record, lines)):
                    yield record
    except Exception as error:
        if getattr(error, "status_code", None) in (404, 410):
            raise BatchGone("The file is gone.") from None
        raise
    if last := _record(rest):
        yield last


def _record(line: bytes) -> Json:
    with suppress(ValueError):
        if isinstance(record := json.loads(line), dict) and record.get("custom_id"):
            return record
    return None


def _openai_line(record: Json) -> Line:
    name, response, error = record["custom_id"], record.get("response"), record.get("error") or {}
    if not response:
        said = _UNRUN.get(error.get("code", "")) or error.get("message") or "it failed"
        return BatchResult(name, reason=said)
    if response.get("status_code") in range(200, 300):
        body = json.dumps(response.get("body"))
        return library.BatchResult(custom_id=name, status="succeeded", body=body)
    return library.BatchResult(custom_id=name, status="errored", body=json.dumps(response))
