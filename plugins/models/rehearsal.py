"""Finds out what a model would be sent, with no key and no network."""

import asyncio
import inspect
import json
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import httpx2
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models import Model

from openeval import Json, ModelConfig
from openeval.plugins.models.building import model_at, model_of, provider_class
from openeval.plugins.models.searching import can_search
from openeval.plugins.models.settings import (
    SHAPING,
    check_settings,
    library_settings,
    not_sent,
    sdk_of,
)

_NOWHERE = "http://127.0.0.1/v1"
_ADDRESSES = {"ollama": "base_url", "azure": "azure_endpoint", "azure-responses": "azure_endpoint"}
"""The providers that have no address of their own, and the argument that gives them one."""
_OTHER_VALUES: dict[str, list[Json]] = {"max_tokens": [1], "thinking": ["low", "high"]}
_REHEARSED = ("openai", "anthropic")
"""The SDKs that are known to send everything through the HTTP client that they are given."""


class Rehearsal:
    """A model whose requests are kept, and never sent."""

    def __init__(self, config: ModelConfig) -> None:
        self._config, self._sent = config, list[Json]()
        http = httpx2.AsyncClient(transport=httpx2.MockTransport(self._keep))
        self._model = _model_behind(http, config)

    def check(self) -> None:
        """Raise `InputError` for a setting that would not be sent."""
        if self._model is None:
            return
        check_settings(self._model, self._config)
        settings = self._config.settings
        shaping = [key for key in SHAPING if settings.get(key) not in (None, [], {})]
        # A model that can do without thinking may need no word for that.
        if settings.get("thinking") is False and not self._model.profile.get(
            "thinking_always_enabled"
        ):
            shaping.remove("thinking")
        whole = self.request(settings) if shaping else None
        for key in shaping if whole else ():
            without = {name: value for name, value in settings.items() if name != key}
            # A limit or an effort may be the very one that is sent by default.
            others = _OTHER_VALUES.get(key, []) if settings[key] else []
            trials = (without, *(settings | {key: other} for other in others))
            if all(self.request(each) == whole for each in trials):
                raise not_sent(self._config, key)

    def can_search(self) -> bool:
        """Tell whether the model has a web search that a judge can use."""
        return can_search(self._model)

    def request(self, settings: dict[str, Json]) -> Json:
        """Return the request for a fixed prompt under `settings`, or None if it is unknown."""
        model = self._model
        if model is None or sdk_of(model) not in _REHEARSED:
            return None
        spelled: Any = library_settings(model, settings) | {"max_retries": 0}
        spelled.pop("openai_transport", None)  # A WebSocket would bypass the HTTP client.
        prompt = [ModelRequest.user_text_prompt("Hello.", instructions="Be brief.")]
        self._sent.clear()
        # In a thread, since the caller may be inside an event loop. Every request ends in an error.
        with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(1) as thread:
            asking = model_request(model, prompt, model_settings=spelled)
            thread.submit(asyncio.run, asking).exception()
        # A prompt without tools does not show these.
        about_tools = {key: value for key, value in settings.items() if "tool" in key}
        return [self._sent[0], about_tools] if self._sent else None

    def _keep(self, request: httpx2.Request) -> httpx2.Response:
        # The API's version follows from the settings, and so says nothing of whether they are sent.
        headers = {k: v for k, v in request.headers.items() if k != "anthropic-version"}
        self._sent.append([json.loads(request.content), headers])
        return httpx2.Response(400, json={})


def _model_behind(http: httpx2.AsyncClient, config: ModelConfig) -> Model | None:
    """Build a model that sends through `http`.

    None for a provider that needs more than a key, which is checked when it connects.
    """
    if config.base_url:
        return model_at(config, _NOWHERE, None, http)
    provider = provider_class(config)
    given: dict[str, Any] = {"api_key": "none", "http_client": http}
    if address := _ADDRESSES.get(config.provider):
        given[address] = _NOWHERE
    with suppress(UserError, ImportError):
        if given.keys() <= inspect.signature(provider).parameters.keys():
            return model_of(config, provider(**given))
    return None
