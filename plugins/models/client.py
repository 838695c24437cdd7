"""Requests through Pydantic AI: backing off, and telling passing errors from lasting ones."""

import asyncio
import random
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from pydantic_ai import exceptions
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model

from openeval import (
    Connection,
    ContextOverflow,
    ModelConfig,
    ModelError,
    Reply,
    StopRun,
    ToolSpec,
    Turn,
)
from openeval.plugins.models.messages import as_messages, as_parameters, as_reply
from openeval.plugins.models.settings import library_settings, sdk_of
from openeval.unstable import (
    Blocked,
    mask_keys,
    prompt_fault,
    provider_keys,
    reply_state,
    require_whole_prompt,
)

_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.5, 120
_REQUEST_TIMEOUT_S = 600
_END_MARK_TOKENS = 3
# The library cuts think tags out of the middle of an answer, so it is given some that never occur.
_UNUSED_TAGS = ("<think  >", "</think  >")
# With these, the user has asked the provider to shorten a long prompt.
_SHORTENING = ("_truncation", "_context_management")

_failing: ContextVar[str | None] = ContextVar("failing", default=None)


class Client(Connection):
    def __init__(self, model: Model, config: ModelConfig, key_variable: str | None) -> None:
        self._model, self._config, self._variable = model, config, key_variable
        settings = library_settings(model, config.settings)
        self._settings: Any = {"timeout": _REQUEST_TIMEOUT_S, **settings, "max_retries": 0}
        if config.base_url:
            # Its SDK never retries as it is. This setting would copy the SDK for each request.
            del self._settings["max_retries"]
        if sdk_of(model) == "openai":
            self._settings["openai_include_unmapped_response_data"] = True
        model.profile["thinking_tags"] = _UNUSED_TAGS
        self._stopped: StopRun | None = None

    @property
    def failing(self) -> str | None:
        """The last error of this task's request, if it has no reply yet: a sign of an outage."""
        return _failing.get()

    @property
    def endpoint(self) -> tuple[str | None, str | None]:
        """The API's address and key, to which the host forwards an agent's own requests."""
        client = getattr(self._model, "client", None)
        return self._model.base_url, getattr(client, "api_key", None)

    async def request(
        self, turns: Sequence[Turn], tools: Sequence[ToolSpec] = (), must_call: bool = False
    ) -> Reply:
        as_json = tools[0] if must_call and not self._config.tool_calls else None
        messages = as_messages(turns, self._config.tool_calls)
        parameters = as_parameters(tools, must_call, as_json)
        retries = 0
        _failing.set(None)
        while self._stopped is None:
            try:
                response = await model_request(
                    self._model,
                    messages,
                    model_settings=self._settings,
                    model_request_parameters=parameters,
                )
                _require_whole(response)
                reply = as_reply(response, retries, as_json)
            except exceptions.ContentFilterError as error:
                said = self._masked(error)
                raise Blocked(f"{self._config.ref} blocked the request: {said}") from None
            except Exception as error:
                self._raise_if_lasting(error, retries)
                _failing.set(self._masked(error))
                asked = getattr(error, "retry_after", None) or 0
            else:
                _failing.set(None)
                if not any(key.endswith(_SHORTENING) for key in self._settings):
                    require_whole_prompt(self._config.ref, (t.text for t in turns), reply.usage)
                # After a tool's result a model may have nothing to add, and a judge is reminded.
                if len(messages) == 1 and not must_call and _is_lost(reply):
                    raise ModelError(f"The server of {self._config.ref} sent an empty answer.")
                return replace(reply, max_tokens=self._settings.get("max_tokens"))
            backoff = min(_FIRST_WAIT_S * 2**retries, _LONGEST_WAIT_S) * random.uniform(0.5, 1)
            await asyncio.sleep(max(asked, backoff))
            retries += 1
        raise StopRun(str(self._stopped))

    def _raise_if_lasting(self, error: Exception, retries: int) -> None:
        ref, said = self._config.ref, self._masked(error)
        status = getattr(error, "status_code", None)
        fault = prompt_fault(ref, status, said)
        if isinstance(fault, Blocked):
            raise fault
        if isinstance(error, exceptions.ModelAuthenticationError) or status == 401:
            table = f"[providers.{self._config.provider}]"
            fix = (
                f"Check the key in {self._variable}"
                if self._variable
                else f"Set api_key_env under {table}"
            )
            self._stopped = StopRun(f"{ref} refused the key. {fix}. It said: {said}")
        elif isinstance(error, exceptions.ModelQuotaExceededError) or status == 402:
            self._stopped = StopRun(f"The account for {ref} is out of credit. It said: {said}")
        elif isinstance(error, exceptions.ModelNotFoundError) or status == 404:
            self._stopped = StopRun(
                f"{ref} was not found. Check its name and base_url. It said: {said}"
            )
        elif fault or isinstance(error, exceptions.ModelContextWindowExceededError):
            raise ContextOverflow(f"The request is too long for {ref}: {said}")
        elif isinstance(error, exceptions.UserError) or (
            status and 400 <= status < 500 and status not in (408, 409, 425, 429)
        ):
            raise ModelError(f"{ref} rejected the request: {said}")
        elif (asked := getattr(error, "retry_after", None) or 0) > _LONGEST_WAIT_S:
            raise ModelError(f"{ref} asks to wait {asked:.0f} s. Run again then. It said: {said}")
        elif retries >= self._config.retries:
            where = f" at {self._config.base_url}" if self._config.base_url else ""
            times = f" {retries + 1} times. The last time" if retries else ""
            raise ModelError(f"{ref}{where} failed{times}: {said}")
        if self._stopped:
            raise self._stopped

    def _masked(self, error: Exception) -> str:
        """Providers echo keys in their errors."""
        keys = provider_keys([self._variable] if self._variable else [])
        return mask_keys(_described(error), keys)[:1000]

    async def close(self) -> None:
        async with self._model:
            pass  # Leaving the block closes the provider's HTTP client.


def _require_whole(response: ModelResponse) -> None:
    """Half an answer can come with status 200, and must not be judged as the model's."""
    finish = (response.provider_details or {}).get("finish_reason")
    # These two APIs always say why an answer ended, unless its stream was cut.
    is_cut = response.provider_name in ("anthropic", "openai") and not (
        finish or response.finish_reason
    )
    if is_cut or response.finish_reason == "error" or reply_state(finish) == "failed":
        raise ConnectionError(f"The answer broke off (finish reason: {finish or 'none'}).")


def _is_lost(reply: Reply) -> bool:
    """Whether a reply is empty for no reason. A silent model still writes its end mark."""
    return not (
        reply.text
        or reply.calls
        or reply.reasoning
        or reply.usage.reasoning
        or reply.finish in ("length", "content_filter")
        or 0 < (reply.usage.output or 0) <= _END_MARK_TOKENS
    )


def _described(error: Exception) -> str:
    if not isinstance(error, exceptions.ModelHTTPError):
        return str(error) or type(error).__name__
    said: Any = error.body
    code = None
    for wrapper in ("error", "message"):
        # OpenRouter's message is generic, and the cause is in its metadata.
        if isinstance(said, dict) and not said.get("metadata"):
            said, code = said.get(wrapper) or said, said.get("code")
    named = f" ({code})" if code and isinstance(code, str) else ""
    return f"HTTP {error.status_code}{f': {said}' if said else ''}{named}"
