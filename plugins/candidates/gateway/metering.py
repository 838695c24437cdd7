"""Forwards an agent's requests to its model: adds the key, and sends each through the meter."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from functools import cache
from ssl import SSLContext
from typing import NamedTuple

import httpx2

from openeval import CandidateTask, ContextOverflow, Json, ModelError, Reply, Usage
from openeval.plugins._shared.blank_replies import is_lost, lost_answer
from openeval.plugins._shared.model_servers import out_of_credit, refused_key, untrusted_server
from openeval.plugins.candidates.gateway import wire
from openeval.plugins.candidates.gateway.http import Exchange, Refusal, head, response
from openeval.plugins.candidates.gateway.messages import is_blank_opening
from openeval.plugins.candidates.gateway.routes import Route
from openeval.unstable import (
    Blocked,
    Outage,
    finish_gaps,
    is_passing,
    mask_keys,
    prompt_fault,
    reply_state,
    require_whole_prompt,
)

_PASSED_ON = ("accept", "user-agent", "anthropic-version", "anthropic-beta", "openai-beta")
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)
# With these, the agent has asked the provider to shorten a long prompt.
_SHORTENING = ("truncation", "context_management", "transforms")
_SILENCE_S = 600


class _PassedOn(ModelError):
    """The request failed, and the agent has been told, so the next step is its own."""


class _Trip(NamedTuple):
    """One request of the agent's, as it asked and as it is sent on."""

    client: httpx2.AsyncClient
    outgoing: httpx2.Request
    api: str
    request: Json
    route: Route
    writer: asyncio.StreamWriter


class Metering:
    def __init__(
        self,
        task: CandidateTask,
        route: Callable[[str, str], Route],
        observe: Callable[[str, Json, list[Json]], object] | None,
    ) -> None:
        self._task, self._route, self._observe = task, route, observe
        self._activity = task.recorder.activity
        self.outage: ModelError | None = None
        """Set while the provider's last word is a failure that is not the agent's doing."""
        self.setback: ModelError | None = None
        """The last failure that was passed on to the agent, even if a success followed."""

    async def forward(self, api: str, asked: Exchange, writer: asyncio.StreamWriter) -> None:
        """Send a request on, and relay its answer.

        Raises `OpenEvalError` when the whole run must end.
        """
        # The host's key is for inference, and not for the account's files or settings.
        if asked.method != "POST" or api not in (*wire.METERED, *wire.FREE):
            raise Refusal(404, f"The meter serves only POST to {', '.join(wire.METERED)}.")
        try:
            request = json.loads(asked.body)
            name = str(request["model"])
        except (ValueError, LookupError, TypeError, RecursionError):
            raise Refusal(400, "Send a JSON object that names a model.") from None
        self._task.check_cost()
        route = self._route(name, api)
        sent = request | {"model": route.model.name, **route.fields}
        if request.get("stream") and api.endswith("completions") and route.takes_stream_options:
            sent["stream_options"] = _stream_options(request) | {"include_usage": True}
        headers = {name: asked.headers[name] for name in _PASSED_ON if name in asked.headers}
        headers |= {"content-type": "application/json", **route.credentials(api)}
        headers |= route.headers
        async with httpx2.AsyncClient(verify=_certificates(), timeout=_SILENCE_S) as client:
            outgoing = client.build_request(
                "POST", route.url(api), content=json.dumps(sent), headers=headers
            )
            trip = _Trip(client, outgoing, api, request, route, writer)
            with suppress(_PassedOn):
                await (self._count_tokens(trip) if api in wire.FREE else self._meter(trip))

    async def _count_tokens(self, trip: _Trip) -> None:
        try:
            fault = (await self._attempt(trip)).fault
        except Outage as outage:
            fault = outage
        if fault:
            raise Refusal(503, str(fault))

    async def _meter(self, trip: _Trip) -> None:
        task, api, request, model = self._task, trip.api, trip.request, trip.route.model
        size = len(trip.outgoing.content)
        reply = await task.meter(model).send(lambda: self._attempt(trip), size)
        if api in wire.CONVERSING and request.keys().isdisjoint(_SHORTENING):
            require_whole_prompt(model.ref, wire.prompt_texts(request), reply.usage)

    async def _attempt(self, trip: _Trip) -> Reply:
        """Send a request once, and pass on any answer but an outage."""
        route = trip.route
        try:
            answer = await trip.client.send(trip.outgoing, stream=True)
            if not (answer.is_success and _is_stream(answer)):
                await answer.aread()
        except _NEVER_SENT as error:
            outage = Outage(self._masked(repr(error), route), is_unreachable=True)
            raise untrusted_server(route.model, error) or outage from None
        except httpx2.HTTPError as error:
            return Reply(fault=Outage(self._masked(repr(error), route)))
        if not answer.is_success:
            self._check_refusal(answer, route)
        documents = await self._relay(answer, trip.request, route, trip.writer)
        if not answer.is_success:
            raise _PassedOn
        return self._read(trip, documents) if trip.api in wire.METERED else Reply()

    def _check_refusal(self, answer: httpx2.Response, route: Route) -> None:
        """Raise for an error status, unless the agent should see it."""
        ref, status = route.model.ref, answer.status_code
        said = self._masked(answer.text, route)[:1000]
        if status == 401:
            raise refused_key(route.model, said)
        if status == 402 or "insufficient_quota" in said:
            raise out_of_credit(ref, said)
        fault = prompt_fault(ref, status, said)
        if not fault and status >= 400 and is_passing(status):
            asked_s = 0.0
            with suppress(ValueError):
                asked_s = float(answer.headers.get("retry-after", 0))
            raise Outage(f"HTTP {status}: {said}", asked_s, status=status)
        self._reject(fault or ModelError(f"{ref} rejected the request: {said}"), status)

    def _reject(self, error: ModelError, status: int) -> None:
        """Note a provider's refusal.

        After a success, an overflow is the agent's own, and a 400 may be one that it expects.
        """
        has_begun = self._activity.requests["succeeded"]
        if has_begun and isinstance(error, ContextOverflow):
            self.outage = None
            return
        is_minor = has_begun and status in (400, 422) and not isinstance(error, Blocked)
        self.outage, self.setback = None if is_minor else error, error

    async def _relay(
        self, answer: httpx2.Response, request: Json, route: Route, writer: asyncio.StreamWriter
    ) -> list[Json]:
        """Pass the answer on, and return its documents: none if it broke off."""
        if not (answer.is_success and _is_stream(answer)):
            text = self._masked(answer.text, route)
            writer.write(response(answer.status_code, text.encode()))
            return _parsed(text)
        writer.write(head("HTTP/1.1 200 ", {"content-type": "text/event-stream"}))
        wants_usage = _stream_options(request).get("include_usage")
        documents: list[Json] = []
        is_done = False
        try:
            # To the end, even if the agent has hung up: the provider bills for all of it.
            async for line in _lines(answer):
                text = self._masked(line.decode("utf-8", "replace"), route)
                data = text.removeprefix("data:")
                documents += (found := _parsed(data))
                is_done |= data.strip() == "[DONE]"
                is_ours = found and found[0].get("choices") == [] and not wants_usage
                if not is_ours and not writer.is_closing():
                    writer.write(f"{text}\n".encode())
        except httpx2.HTTPError:
            return []
        # A proxy may end the connection cleanly in the middle of a reply.
        return documents if is_done or wire.has_ending(documents) else []

    def _read(self, trip: _Trip, documents: list[Json]) -> Reply:
        """Record a reply that the agent has been given, and return it for the meter."""
        task, api, usage = self._task, trip.api, Usage()
        with suppress(AttributeError, TypeError):
            usage = wire.usage_of(api, documents)
        fault = _fault_in(trip, documents, usage)
        self.outage, self.setback = fault, fault or self.setback
        task.served_by.update(wire.model_names(documents))
        if api in wire.CONVERSING:
            finish = wire.finish_of(documents)
            task.is_cut = reply_state(finish) == "truncated"
            for gap in finish_gaps(finish):
                task.recorder.gap(gap)
        if documents and self._observe:
            self._observe(api, trip.request, documents)
        if isinstance(fault, Blocked) and usage == Usage():
            raise _PassedOn  # A filter that answers before the model does bills nothing.
        text = "".join(wire.written(documents)) if usage.output is None else ""
        return Reply(text, usage=usage, fault=fault and _PassedOn())

    def _masked(self, text: str, route: Route) -> str:
        """A provider may echo the key, which the agent must not learn. A short one is a dummy."""
        return mask_keys(text, [route.key] if route.key and len(route.key) >= 8 else [])


def _fault_in(trip: _Trip, documents: list[Json], usage: Usage) -> ModelError | None:
    """Return what is wrong with a reply whose status was 200."""
    ref, api = trip.route.model.ref, trip.api
    errors, finish = list(filter(wire.is_error, documents)), wire.finish_of(documents)
    said = f"{str(errors)[1:-1]:.1000}"
    if isinstance(fault := prompt_fault(ref, 400, said), Blocked):
        return fault
    # Anthropic's `refusal` is the model's own if it comes with words.
    if reply_state(finish) == "blocked" and not (finish == "refusal" and wire.has_text(documents)):
        return Blocked(f"The content filter of the provider of {ref} blocked the request.")
    if errors or not documents or reply_state(finish) == "failed":
        return ModelError(f"The reply of {ref} broke off. {said}")
    if api.endswith("completions") and not any(each.get("choices") for each in documents):
        return ModelError(f"The server of {ref} sent a reply with no answer in it.")
    if is_lost(finish, usage) and is_blank_opening(api, trip.request, documents):
        return lost_answer(ref)
    return None


def _stream_options(request: Json) -> dict[str, Json]:
    return options if isinstance(options := request.get("stream_options"), dict) else {}


async def _lines(answer: httpx2.Response) -> AsyncIterator[bytes]:
    """Yield a stream's lines. The client's own reader would also cut one at U+2028."""
    rest = b""
    async for data in answer.aiter_bytes():
        *lines, rest = (rest + data).split(b"\n")
        for line in lines:
            yield line
    if rest:
        yield rest


def _is_stream(answer: httpx2.Response) -> bool:
    return "event-stream" in answer.headers.get("content-type", "")


def _parsed(text: str) -> list[Json]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError):
        return []
    return [document] if isinstance(document, dict) else []


@cache
def _certificates() -> SSLContext:
    return httpx2.create_ssl_context()
