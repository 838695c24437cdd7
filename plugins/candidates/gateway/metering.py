"""Forwards an agent's requests to its model: adds the key, backs off, and counts the cost."""

import asyncio
import json
import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from ssl import SSLContext
from time import perf_counter

import httpx2

from openeval import CandidateTask, ContextOverflow, Json, ModelError, StopRun, Usage
from openeval.plugins.candidates.gateway import wire
from openeval.plugins.candidates.gateway.http import Exchange, Refusal, head, response
from openeval.plugins.candidates.gateway.routes import Route
from openeval.unstable import (
    Blocked,
    finish_gaps,
    mask_keys,
    prompt_fault,
    reply_state,
    require_whole_prompt,
)

_PASSED_ON = ("accept", "user-agent", "anthropic-version", "anthropic-beta", "openai-beta")
_PASSING = (408, 409, 425, 429)
# With these, the agent has asked the provider to shorten a long prompt.
_SHORTENING = ("truncation", "context_management", "transforms")
_FIRST_WAIT_S, _LONGEST_WAIT_S, _SILENCE_S = 0.5, 120, 600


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
        """Raises `OpenEvalError` when the whole run must end."""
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
        if request.get("stream") and api.endswith("completions"):
            sent["stream_options"] = {"include_usage": True}
        headers = {name: asked.headers[name] for name in _PASSED_ON if name in asked.headers}
        headers |= {"content-type": "application/json", **route.credentials(api)}
        headers |= route.headers
        async with httpx2.AsyncClient(verify=_certificates(), timeout=_SILENCE_S) as client:
            outgoing = client.build_request(
                "POST", route.url(api), content=json.dumps(sent), headers=headers
            )
            start, counts = 1000 * perf_counter(), self._activity.requests
            counts["started"] += api in wire.METERED
            try:
                answer = await self._send(client, outgoing, route)
                documents = await self._relay(answer, request, route, writer)
            except (ModelError, StopRun):
                counts["failed"] += api in wire.METERED
                raise
        if api in wire.METERED:
            usage = self._count(api, route, documents, answer.is_success, start)
            if documents and self._observe and answer.is_success:
                self._observe(api, request, documents)
            if api in wire.CONVERSING and request.keys().isdisjoint(_SHORTENING):
                require_whole_prompt(route.model.ref, wire.prompt_texts(request), usage)

    async def _send(
        self, client: httpx2.AsyncClient, request: httpx2.Request, route: Route
    ) -> httpx2.Response:
        """Try until the provider gives an answer that the agent should see."""
        ref, retries = route.model.ref, 0
        while True:
            asked_s = 0.0
            try:
                answer = await client.send(request, stream=True)
                if not (answer.is_success and _is_stream(answer)):
                    await answer.aread()
                if answer.is_success:
                    return answer
                status, said = answer.status_code, self._masked(answer.text, route)[:1000]
                if status in (401, 402) or "insufficient_quota" in said:
                    raise StopRun(f"{ref} refused the key, or is out of credit. It said: {said}")
                fault = prompt_fault(ref, status, said)
                if fault or (status < 500 and status not in _PASSING):
                    self._reject(fault or ModelError(f"{ref} rejected the request: {said}"), status)
                    return answer
                with suppress(ValueError):
                    asked_s = float(answer.headers.get("retry-after", 0))
            except httpx2.HTTPError as error:
                said = self._masked(repr(error), route)
            self.outage = ModelError(f"{ref} failed {retries + 1} times. The last time: {said}")
            if retries >= route.model.retries:
                raise self.outage
            wait_s = max(_FIRST_WAIT_S * 2**retries * random.uniform(0.5, 1), asked_s)
            await asyncio.sleep(min(wait_s, _LONGEST_WAIT_S))
            retries += 1
            self._activity.requests["retries"] += 1

    def _reject(self, error: ModelError, status: int) -> None:
        """After a success, an overflow is the agent's own, and a 400 may be one that it expects."""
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
        options = request.get("stream_options")
        wants_usage = isinstance(options, dict) and options.get("include_usage")
        documents: list[Json] = []
        rest = b""
        try:
            # To the end, even if the agent has hung up: the provider bills for all of it.
            async for data in answer.aiter_bytes():
                *lines, rest = (rest + data).split(b"\n")
                for line in lines:
                    text = self._masked(line.decode("utf-8", "replace"), route)
                    found = _parsed(text.removeprefix("data:"))
                    documents += found
                    is_ours = found and found[0].get("choices") == [] and not wants_usage
                    if not is_ours and not writer.is_closing():
                        writer.write(f"{text}\n".encode())
        except httpx2.HTTPError:
            return []
        return documents

    def _count(
        self, api: str, route: Route, documents: list[Json], accepted: bool, start: float
    ) -> Usage:
        activity, usage = self._activity, Usage()
        fault = _fault_in(route.model.ref, documents)
        activity.requests["succeeded" if accepted and not fault else "failed"] += 1
        if not accepted:
            return usage
        self.outage, self.setback = fault, fault or self.setback
        with suppress(AttributeError, TypeError):
            usage = wire.usage_of(api, documents)
        if not fault or usage != Usage():
            activity.usage.append(replace(usage, cost_usd=self._task.host.cost(route.model, usage)))
        activity.model_active.append((round(start, 1), round(1000 * perf_counter(), 1)))
        self._task.served_by.update(wire.model_names(documents))
        if api in wire.CONVERSING:
            finish = wire.finish_of(documents)
            self._task.is_cut = reply_state(finish) == "truncated"
            for gap in finish_gaps(finish):
                self._task.recorder.gap(gap)
        return usage

    def _masked(self, text: str, route: Route) -> str:
        """A provider may echo the key, which the agent must not learn. A short one is a dummy."""
        return mask_keys(text, [route.key] if route.key and len(route.key) >= 8 else [])


def _fault_in(ref: str, documents: list[Json]) -> ModelError | None:
    """Return what is wrong with a reply whose status was 200."""
    errors, finish = list(filter(wire.is_error, documents)), wire.finish_of(documents)
    said = f"{str(errors)[1:-1]:.1000}"
    if isinstance(fault := prompt_fault(ref, 400, said), Blocked):
        return fault
    # Anthropic's `refusal` is the model's own if it comes with words.
    if reply_state(finish) == "blocked" and not (finish == "refusal" and wire.has_text(documents)):
        return Blocked(f"The content filter of the provider of {ref} blocked the request.")
    if errors or not documents or reply_state(finish) == "failed":
        return ModelError(f"The reply of {ref} broke off. {said}")
    return None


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
