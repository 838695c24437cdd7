"""Every provider that Pydantic AI has, and any OpenAI-compatible server."""

import os
import re
from typing import TYPE_CHECKING, Any

from openeval import Connection, InputError, Json, ModelConfig, Provider, Usage

if TYPE_CHECKING:
    from openeval.plugins.models.rehearsal import Rehearsal


class AnyProvider(Provider):
    name = "*"

    def check(self, config: ModelConfig) -> None:
        if config.fault:
            raise InputError(config.fault)
        if config.base_url is None:
            _provider_class(config)
        if config.settings:
            _rehearsal(config).check()

    def sample_request(self, config: ModelConfig) -> Json:
        return _rehearsal(config).request(config.settings) or [config.settings]

    def connect(self, config: ModelConfig) -> Connection:
        from pydantic_ai.exceptions import UserError
        from pydantic_ai.models import infer_model

        from openeval.plugins.models.client import Client
        from openeval.plugins.models.settings import check_settings

        self.check(config)
        variable = config.api_key_env
        key = os.environ.get(variable, "").strip() if variable else None
        if key == "":
            raise InputError(f"'{config.ref}' needs its key in the variable {variable}. Set it.")
        if config.base_url:
            from openeval.plugins.models.compatible import CompatibleModel

            return Client(CompatibleModel(config.name, config.base_url, key), config, variable)
        try:
            provider = _provider_class(config)(**{"api_key": key} if key else {})
            model = infer_model(f"{config.provider}:{config.name}", lambda _: provider)
        except (UserError, ImportError) as error:
            named = re.search(r"`([A-Z][A-Z0-9_]+)`", str(error))
            problem = (
                f"needs the variable {named[1]}. Set it." if named else f"cannot start: {error}"
            )
            raise InputError(f"'{config.ref}' {problem}") from None
        check_settings(model, config)
        model = _noting_gaps(model, provider)
        return Client(model, config, variable or f"{config.provider.upper()}_API_KEY")

    def cost(self, config: ModelConfig, usage: Usage) -> float | None:
        if config.base_url:
            return None  # Another server's model need not cost what its namesake does.
        import genai_prices

        cached = {
            "cache_read_tokens": usage.cache_read or 0,
            "cache_write_tokens": usage.cache_write or 0,
        }
        tokens = genai_prices.Usage(
            input_tokens=(usage.input or 0) + sum(cached.values()),
            output_tokens=(usage.output or 0) + (usage.reasoning or 0),
            **cached,
        )
        try:
            price = genai_prices.calc_price(tokens, config.name, provider_id=config.provider)
        except (LookupError, ValueError):
            return None
        return float(price.total_price)


def _noting_gaps(model: Any, provider: Any) -> Any:
    """Swap a model that skips unknown parts of a reply for one that notes them."""
    if type(model).__name__ == "OpenAIResponsesModel":
        from openeval.plugins.models.openai_responses import ResponsesModel

        return ResponsesModel(model.model_name, provider=provider)
    if type(model).__name__ == "AnthropicModel":
        from openeval.plugins.models.anthropic_messages import MessagesModel

        return MessagesModel(model.model_name, provider=provider)
    return model


def _rehearsal(config: ModelConfig) -> "Rehearsal":
    from openeval.plugins.models.rehearsal import Rehearsal

    return Rehearsal(config, None if config.base_url else _provider_class(config))


def _provider_class(config: ModelConfig) -> Any:
    from pydantic_ai.providers import infer_provider_class

    try:
        return infer_provider_class(config.provider)
    except ImportError as error:
        raise InputError(f"'{config.ref}' needs another package. {error}") from None
    except ValueError:
        raise InputError(
            f"The provider of '{config.ref}' is unknown. For an OpenAI-compatible server, add "
            f'[providers.{config.provider}] with base_url = "…".'
        ) from None
