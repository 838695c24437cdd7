"""Every provider that Pydantic AI has, and any server that speaks OpenAI's or Anthropic's API."""

import os
import re
from typing import TYPE_CHECKING

from openeval import Connection, InputError, Json, ModelConfig, Usage
from openeval.unstable import BatchApi, BatchProvider

if TYPE_CHECKING:
    from pydantic_ai.models import Model

    from openeval.plugins.models.rehearsal import Rehearsal


_BATCHING = ("anthropic", "openai", "openai-responses")
_USUAL_TIERS = ("auto", "default", "standard", "standard_only")


class AnyProvider(BatchProvider):
    name = "*"

    def check(self, config: ModelConfig) -> None:
        if config.fault:
            raise InputError(config.fault)
        if config.base_url is None:
            from openeval.plugins.models.building import provider_class

            provider_class(config)
        if config.settings or (config.api and not config.base_url):
            _rehearsal(config).check()

    def sample_request(self, config: ModelConfig) -> Json:
        return _rehearsal(config).request(config.settings) or [config.settings]

    def can_search(self, config: ModelConfig) -> bool:
        return config.tool_calls and _rehearsal(config).can_search()

    def connect(self, config: ModelConfig) -> Connection:
        from openeval.plugins._shared.model_servers import key_variable
        from openeval.plugins.models.client import Client

        return Client(self._model(config), config, key_variable(config))

    def batch_obstacle(self, config: ModelConfig) -> str | None:
        if config.provider not in _BATCHING and not (config.base_url and config.api):
            return "only OpenAI's Responses API and Anthropic's Messages API have batches here"
        if config.api == "chat":
            return 'api = "chat" has no batches here'
        for name, value in config.settings.items():
            if name.endswith(("service_tier", "speed")) and value not in _USUAL_TIERS:
                return f"a batch cannot have its setting '{name}'"
        return None

    def open_batches(self, config: ModelConfig) -> BatchApi:
        from openeval.plugins._shared.model_servers import key_variable
        from openeval.plugins.models.batch_client import BatchClient

        return BatchClient(self._model(config), config, key_variable(config))

    def _model(self, config: ModelConfig) -> "Model":
        from openeval.plugins._shared.model_servers import check_certificate_file, read_key
        from openeval.plugins.models.building import model_at
        from openeval.plugins.models.usage import read_raw_replies

        self.check(config)
        check_certificate_file()
        key = read_key(config)
        model = model_at(config, config.base_url, key) if config.base_url else _known(config, key)
        read_raw_replies(model)
        return model

    def cost(self, config: ModelConfig, usage: Usage) -> float | None:
        from openeval.plugins.models.prices import list_price

        return list_price(config, usage)


def _known(config: ModelConfig, key: str | None) -> "Model":
    """Build the model of a provider that the library knows, or say what it lacks."""
    from pydantic_ai.exceptions import UserError

    from openeval.plugins._shared.model_servers import key_variable, missing_key
    from openeval.plugins.models.building import model_of, provider_class
    from openeval.plugins.models.settings import check_settings

    kind, variable = provider_class(config), key_variable(config) or ""
    if not key and variable in os.environ and variable in kind.credential_env_vars:
        raise missing_key(config, variable)
    given = key and (config.api_key_env or kind.credential_env_vars)
    try:
        model = model_of(config, kind(**{"api_key": key} if given else {}))
    except (UserError, ImportError) as error:
        named = re.search(r"`([A-Z][A-Z0-9_]+)`", str(error))
        problem = f"needs the variable {named[1]}. Set it." if named else f"cannot start: {error}"
        raise InputError(f"'{config.ref}' {problem}") from None
    check_settings(model, config)
    return model


def _rehearsal(config: ModelConfig) -> "Rehearsal":
    from openeval.plugins.models.rehearsal import Rehearsal

    return Rehearsal(config)
