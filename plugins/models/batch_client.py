"""Sends requests in batches through Pydantic AI, and reads their results as live replies."""

import json
from collections.abc import AsyncGenerator, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import replace
from hashlib import sha256
from typing import Any

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model
from pydantic_ai.models import batch as library

from openeval import (
    ModelConfig,
    ModelError,
    Reply,
    StopRun,
    ToolSpec,
    Turn,
    Usage,
)
from openeval.plugins.models.batch_servers import AnthropicBatches, Line, OpenAIBatches
from openeval.plugins.models.client import Client, require_whole
from openeval.plugins.models.failures import explain, is_unreachable
from openeval.plugins.models.messages import as_messages, as_reply
from openeval.plugins.models.settings import sdk_of
from openeval.plugins.models.usage import usage_behind
from openeval.unstable import (
    BatchApi,
    BatchGone,
    BatchRequest,
    BatchResult,
    ListedBatch,
    Outage,
    causes,
)

_ENVELOPE_BYTES = 200
"""What a provider's format adds to each request's body, at most."""
_MAY_HAVE_WORKED = (408, 409)


class BatchClient(Client, BatchApi):
    """The batches of one model of OpenAI's Responses API or Anthropic's Messages API."""

    def __init__(self, model: Model, config: ModelConfig, key_variable: str | None) -> None:
        super().__init__(model, config, key_variable)
        sdk: Any = getattr(model, "client")  # noqa: B009
        # A batch has one set of headers and one time limit, so these move to the SDK.
        sdk._custom_headers = {**sdk._custom_headers, **self._settings.pop("extra_headers", {})}
        sdk.timeout = self._settings.pop("timeout")
        if model.batch_max_requests is None or model.batch_max_bytes is None:
            raise StopRun(f"{config.ref} has no batch API. Run it without --batch.")
        self.max_requests = model.batch_max_requests
        self.max_bytes = model.batch_max_bytes - _ENVELOPE_BYTES * self.max_requests
        self.account = sha256(f"{sdk.base_url} {sdk.api_key}".encode()).hexdigest()[:4]
        self._server = AnthropicBatches(sdk) if sdk_of(model) == "anthropic" else OpenAIBatches(sdk)

    async def encode(
        self, turns: Sequence[Turn], tools: Sequence[ToolSpec], must_call: bool
    ) -> BatchRequest:
        asking = self._forcing.asking(turns, must_call)
        settings = self._settings | self._caching.settings(turns, tools, must_call)
        request = library.BatchRequest(
            custom_id="request",
            messages=as_messages(asking.turns(turns, tools), asking.has_tools),
            model_settings=settings | asking.settings,
            model_request_parameters=asking.parameters(tools, self._model),
        )
        try:
            encoded = await self._model.batch_encode(request)
        except UserError as error:
            raise ModelError(
                f"The request to {self._config.ref} cannot be batched: {error}"
            ) from None
        body = json.loads(encoded.body)
        limit = body.get("max_tokens") or body.get("max_output_tokens")
        return BatchRequest(encoded.body, encoded.group, limit)

    async def submit(self, requests: Mapping[str, BatchRequest]) -> str:
        encoded = [
            library.EncodedBatchRequest(custom_id=name, group=each.group, body=each.body)
            for name, each in requests.items()
        ]
        try:
            return (await self._model.batch_create(encoded)).id
        except Exception as error:
            failure, status = explain(error, self._config, self._variable), _status(error)
            if status in (404, 405):
                raise StopRun(
                    f"The server of {self._config.ref} has no batch API, or no such model (HTTP "
                    f"{status}). Check its name and base_url, or run it without --batch."
                ) from None
            if status in _MAY_HAVE_WORKED or status >= 500:
                raise Outage(str(failure)) from None
            if isinstance(failure, Outage) and (status or is_unreachable(error)):
                raise ModelError(f"{self._config.ref} did not take the batch: {failure}") from None
            raise failure from None

    async def has_ended(self, handle: str) -> bool:
        with self._explained():
            return await self._server.has_ended(handle)

    async def results(self, handle: str) -> AsyncGenerator[BatchResult, None]:
        with self._explained():
            async with aclosing(self._server.lines(handle)) as lines:
                async for line in lines:
                    yield self._result(line)

    async def cancel(self, handle: str) -> None:
        with self._explained():
            if not await self._server.has_ended(handle):
                await self._server.batches.cancel(handle)

    async def listing(self) -> AsyncGenerator[ListedBatch, None]:
        with self._explained():
            async for each in self._server.batches.list(limit=100):
                yield self._server.listed(each)

    async def any_request(self, handle: str) -> str | None:
        with self._explained():
            return await self._server.any_request(handle)

    async def tidy(self, handle: str) -> None:
        with self._explained():
            await self._server.tidy(handle)

    def read(
        self, reply: Reply, turns: Sequence[Turn], tools: Sequence[ToolSpec], must_call: bool
    ) -> Reply:
        asking = self._forcing.asking(turns, must_call)
        return self._checked(reply, turns, tools, must_call, asking, asking)

    def _result(self, line: Line) -> BatchResult:
        if isinstance(line, BatchResult):
            return line
        asked = library.BatchRequest(custom_id="", messages=[], model_settings=self._settings)
        try:
            response = self._model.batch_decode(line, asked)
            reply = as_reply(response)
        except Exception as error:
            failure = explain(error, self._config, self._variable)
            if line.status != "succeeded" and isinstance(failure, Outage | StopRun):
                return BatchResult(line.custom_id, reason=str(failure))
            fault = failure if isinstance(failure, ModelError) else ModelError(str(failure))
            return BatchResult(line.custom_id, Reply(usage=_live(usage_behind(error)), fault=fault))
        try:
            require_whole(response)
        except Outage as outage:
            reply = replace(reply, fault=outage)
        return BatchResult(line.custom_id, replace(reply, usage=_live(reply.usage)))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ModelError:
            raise
        except Exception as error:
            if _status(error) in (404, 410):
                raise BatchGone(f"The server of {self._config.ref} answered 404.") from None
            raise explain(error, self._config, self._variable) from None


def _status(error: Exception) -> int:
    return next((code for each in causes(error) if (code := getattr(each, "status_code", 0))), 0)


def _live(usage: Usage) -> Usage:
    """The live price is halved, so a tier that says `batch` must not halve it first."""
    context = {name: value for name, value in usage.price_context.items() if name != "service_tier"}
    return replace(usage, price_context=context)
