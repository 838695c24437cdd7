"""Reads what a reply used, and so what it costs."""

from dataclasses import replace
from typing import Any

from pydantic_ai.messages import ModelResponse

from openeval import Json, Usage
from openeval.plugins._shared.reply_usage import read_usage
from openeval.plugins.models.settings import sdk_of
from openeval.unstable import causes

_RAW = "openeval_raw"
_PRICED = {"model", "usage", "service_tier", "output", "tool_usage", "message"}
_UNITS = (
    "cache_audio_read_tokens",
    "cache_write_1h_tokens",
    "input_audio_tokens",
    "output_audio_tokens",
    "output_image_tokens",
    "web_searches",
)


def read_raw_replies(model: Any) -> None:
    """Have a model of OpenAI's or Anthropic's SDK keep what `read_usage` reads of each reply.

    The library's own counts lack some of what is billed, and are lost with a reply that it refuses.
    """
    if sdk_of(model) not in ("openai", "anthropic"):
        return
    is_anthropic = sdk_of(model) == "anthropic"
    process, process_stream = model._process_response, model._process_streamed_response

    def reading(response: Any, *arguments: Any, **named: Any) -> ModelResponse:
        raw = _priced_parts(response), is_anthropic
        try:
            read: ModelResponse = process(response, *arguments, **named)
        except Exception as error:
            setattr(error, _RAW, raw)
            raise
        read.provider_details = {**(read.provider_details or {}), _RAW: raw}
        return read

    async def reading_stream(*arguments: Any, **named: Any) -> Any:
        stream, documents = await process_stream(*arguments, **named), list[Json]()
        stream.provider_details = {**(stream.provider_details or {}), _RAW: (documents, True)}
        map_event = stream._map_event

        def reading_event(event: Any) -> Any:
            if event.type.startswith("message_"):
                documents.extend(_priced_parts(event))
            return map_event(event)

        stream._map_event = reading_event
        return stream

    model._process_response = reading
    if is_anthropic:  # It streams a long answer unasked.
        model._process_streamed_response = reading_stream


def usage_of(response: ModelResponse) -> Usage:
    """Return a reply's tokens, each counted once, and all else that sets its price."""
    raw = (response.provider_details or {}).get(_RAW)
    usage, cost = read_usage(*raw) if raw else _library_usage(response), response.usage.cost
    return replace(usage, cost_usd=float(cost)) if cost and usage.cost_usd is None else usage


def usage_behind(error: Exception) -> Usage:
    """Return what was used by a reply that the library refused with this error."""
    raw = next((vars(each)[_RAW] for each in causes(error) if _RAW in vars(each)), None)
    return read_usage(*raw) if raw else Usage()


def _priced_parts(reply: Any) -> list[Json]:
    """A server that sends no JSON object leaves the SDK with plain text."""
    is_object = hasattr(reply, "model_dump")
    return [reply.model_dump(include=_PRICED, warnings=False)] if is_object else []


def _library_usage(response: ModelResponse) -> Usage:
    used, details = response.usage, response.provider_details or {}
    if used.unmeasured_requests or not (used.input_tokens or used.output_tokens):
        return Usage()
    reasoning = min(
        used.output_reasoning_tokens or used.details.get("reasoning_tokens", 0), used.output_tokens
    )
    cached = used.cache_read_tokens + used.cache_write_tokens
    return Usage(
        # Input includes cache tokens, except at a proxy that passes Anthropic's count through.
        used.input_tokens - cached if cached <= used.input_tokens else used.input_tokens,
        used.output_tokens - reasoning,
        reasoning,
        used.cache_read_tokens,
        used.cache_write_tokens,
        units={name: count for name in _UNITS if (count := getattr(used, name, 0))},
        price_context={key: details[key] for key in ("service_tier", "speed") if key in details},
        model=response.model_name,
    )
