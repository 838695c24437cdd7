"""Prices a request from genai-prices' lists."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from openeval import ModelConfig, Usage

_MAKERS = re.compile(
    "anthropic|azure(-responses)?|bedrock|cerebras|cohere|deepseek|fireworks|google|groq|meta"
    "|mistral|moonshotai|openai(-chat|-responses)?|openrouter|ovhcloud|together|xai|zai"
)
"""The providers that keep their list prices behind a `base_url`."""
_DEARER = ("priority", "fast", "ultrafast")
_US_SURCHARGE = Decimal("0.1")
"""Anthropic's, on the tokens of inference that is kept in the US."""


def list_price(config: ModelConfig, usage: Usage) -> float | None:
    """Return what a request costs in USD at list prices, or None if they do not say."""
    model = _listed_model(config, usage)
    if model is None:
        return None
    # Without a reply this is an estimate, for the tier that will be asked for.
    context = dict(usage.price_context or ({} if usage.model else _asked_context(config)))
    now = datetime.now(UTC)
    prices = model.get_prices(now, context)
    is_dearer = any(tier in _DEARER for tier in usage.price_context.values())
    if is_dearer and prices == model.get_prices(now):
        return None  # The list does not say by how much.
    try:
        return float(_total(prices, usage, context.get("inference_geo") == "us"))
    except ValueError:
        return None  # Its counts contradict each other.


def _listed_model(config: ModelConfig, usage: Usage) -> Any:
    """Find a model on the price lists.

    Another server's model need not cost what its namesake does, so only a maker's is listed.
    """
    places: list[tuple[str | None, str | None]] = []
    if config.base_url and config.is_remote:
        places.append((None, config.base_url))
    if not config.base_url or _MAKERS.fullmatch(config.provider):
        places.append((config.provider, None))
    for provider, address in places:
        from genai_prices.data_snapshot import get_snapshot

        # The reply knows better, as when the name asked for is an alias or a deployment's.
        for name in filter(None, (usage.model, config.name)):
            with suppress(LookupError):
                return get_snapshot().find_provider_model(name, None, provider, address)[1]
    return None


def _asked_context(config: ModelConfig) -> dict[str, str]:
    settings = config.settings.items()
    keys = ("service_tier", "speed", "inference_geo")
    return {key: value for name, value in settings for key in keys if name.endswith(key)}


def _total(prices: Any, usage: Usage, is_us_only: bool) -> Decimal:
    from genai_prices import types

    units = {"cache_audio_read_tokens": 0, **usage.units}
    kept_longer = units.pop("cache_write_12h_tokens", 0)
    read, written = usage.cache_read or 0, usage.cache_write or 0
    sent = (usage.input or 0) + read + written
    counts = types.Usage(
        input_tokens=sent,
        output_tokens=(usage.output or 0) + (usage.reasoning or 0),
        output_reasoning_tokens=usage.reasoning or None,
        cache_read_tokens=read,
        cache_write_tokens=written,
        **units,
    )
    price = prices.calc_price(counts)
    total: Decimal = price["total_price"]
    # The lists lack these two. OpenAI's 12-hour write costs twice its usual one.
    total += types.calc_unit_price(prices.cache_write_mtok, kept_longer, sent, 10**6)
    if is_us_only:
        total += _US_SURCHARGE * (price["input_price"] + price["output_price"])
    return total
