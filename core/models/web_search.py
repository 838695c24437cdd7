"""The provider's own web search: how it is asked for, and what it is taken to cost."""

from collections.abc import Callable
from dataclasses import replace

from openeval.core.errors import InputError
from openeval.core.extensions.members import member
from openeval.core.models.types import SEARCHES, ModelConfig, Provider, ToolSpec
from openeval.core.recording.metrics import Usage

WEB_SEARCH = ToolSpec("web_search", "The provider's own search, which it runs itself.", None)
"""Among a request's tools, it lets the model search. The reply then has `searches`."""
PAUSED = "paused"
"""The finish of a reply that goes on when it is sent back as the last turn."""
LIKELY_FEE_USD = 0.01
"""What a search of unknown price counts as against a ceiling."""
_LIKELY_SEARCHES, _TOKENS_A_SEARCH = 2, 10_000


def require_search(config: ModelConfig, provider: Provider) -> None:
    """Raise `InputError` unless a model can search the web."""
    if not member(provider, Provider, "can_search")(config):
        raise InputError(
            f"[judge] websearch is on, but the provider '{config.provider}' gives the judge model "
            f"{config.ref} no web search that can be used here. Set websearch = false, or name a "
            "model that is asked through Anthropic's API or OpenAI's Responses API."
        )


def with_likely_searches(usage: Usage) -> Usage:
    """Add a judgment's likely searches to a guess, with the pages that they bring."""
    read = (usage.input or 0) + _LIKELY_SEARCHES * _TOKENS_A_SEARCH
    return replace(usage, input=read, units={SEARCHES: _LIKELY_SEARCHES})


def unpriced_searches(usage: Usage, price: Callable[[Usage], float | None]) -> int:
    """Count the searches whose fee is missing from the price of a request that is not free."""
    if not (searches := usage.units.get(SEARCHES)) or usage.cost_usd is not None:
        return 0
    others = {name: count for name, count in usage.units.items() if name != SEARCHES}
    usd = price(usage)
    return searches if usd and usd == price(replace(usage, units=others)) else 0
