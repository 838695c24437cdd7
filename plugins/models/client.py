"""Sends one request through Pydantic AI, and checks that its reply is whole."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model

from openeval import (
    Connection,
    ModelConfig,
    ModelError,
    Reply,
    StopRun,
    ToolSpec,
    Turn,
)
from openeval.plugins._shared.blank_replies import is_lost, lost_answer
from openeval.plugins.models.endpoints import endpoint_of
from openeval.plugins.models.failures import explain, may_be_billed
from openeval.plugins.models.forcing import Asking, Forcing
from openeval.plugins.models.messages import as_messages, as_reply
from openeval.plugins.models.searching import search_settings, searched_reply
from openeval.plugins.models.settings import Caching, library_settings, sdk_of
from openeval.plugins.models.usage import usage_behind
from openeval.unstable import (
    WEB_SEARCH,
    Outage,
    reply_state,
    require_whole_prompt,
)

_REQUEST_TIMEOUT_S = 600
# The library cuts think tags out of the middle of an answer, so it is given some that never occur.
_UNUSED_TAGS = ("<think  >", "</think  >")
# With these, the user has asked the provider to shorten a long prompt.
_SHORTENING = ("_truncation", "_context_management")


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
        if config.is_verbatim:
            model.profile["may_tokenize_special_tokens_in_content"] = False
        self._caching = Caching(model, config.settings)
        self._stopped: StopRun | None = None
        self._forcing = Forcing(model, config)

    @property
    def endpoint(self) -> tuple[str | None, str | None]:
        """The API's address and key, to which the host forwards an agent's own requests."""
        return endpoint_of(self._model, self._config)

    async def request(
        self, turns: Sequence[Turn], tools: Sequence[ToolSpec] = (), must_call: bool = False
    ) -> Reply:
        may_search, tools = WEB_SEARCH in tools, [tool for tool in tools if tool != WEB_SEARCH]
        # A model that is forced to call one of our tools cannot search first.
        searching = Asking("unforced", may_search=True)
        first = searching if may_search else self._forcing.asking(turns, must_call)
        if self._stopped:
            raise StopRun(str(self._stopped))
        try:
            response, last = await self._send(turns, tools, must_call, first)
            reply = searched_reply(response, turns) if may_search else as_reply(response)
        except Exception as error:
            failure = explain(error, self._config, self._variable)
            if isinstance(failure, ModelError) and may_be_billed(error, failure):
                return Reply(usage=usage_behind(error), fault=failure)
            if isinstance(failure, StopRun):
                self._stopped = failure
            raise failure from None
        try:
            require_whole(response)
        except Outage as fault:
            return replace(reply, fault=fault)
        return self._checked(reply, turns, tools, must_call, first, last)

    def _checked(
        self,
        reply: Reply,
        turns: Sequence[Turn],
        tools: Sequence[ToolSpec],
        must_call: bool,
        first: Asking,
        last: Asking,
    ) -> Reply:
        """Hold a reply against its request, and read the calls that it has only written."""
        try:
            if not any(key.endswith(_SHORTENING) for key in self._settings):
                require_whole_prompt(self._config.ref, (t.text for t in turns), reply.usage)
            # After a tool's result a model may have nothing to add, and a judge is reminded.
            is_first = all(turn.role != "assistant" for turn in turns)
            is_blank = not (reply.text or reply.calls or reply.searches or reply.reasoning)
            if is_first and is_blank and not must_call and is_lost(reply.finish, reply.usage):
                raise lost_answer(self._config.ref)
        except ModelError as fault:
            return replace(reply, fault=fault)
        if must_call or first.is_greedy:
            self._forcing.note_sampling(reply, last)
        if must_call:
            reply = self._forcing.read(reply, tools, first, last)
        return replace(reply, max_tokens=self._settings.get("max_tokens"))

    async def _send(
        self, turns: Sequence[Turn], tools: Sequence[ToolSpec], must_call: bool, asking: Asking
    ) -> tuple[ModelResponse, Asking]:
        """Ask in one way after another, until the server accepts one. A refusal costs nothing."""
        settings = self._settings | self._caching.settings(turns, tools, must_call)
        if asking.may_search:
            settings = search_settings(self._model, settings)
        while True:
            try:
                response = await model_request(
                    self._model,
                    as_messages(asking.turns(turns, tools), asking.has_tools),
                    model_settings=settings | asking.settings,
                    model_request_parameters=asking.parameters(tools, self._model),
                )
            except Exception as error:
                if not (following := asking.after(error, must_call)):
                    raise
                asking = following
            else:
                return response, asking

    async def close(self) -> None:
        async with self._model:
            pass  # Leaving the block closes the provider's HTTP client.


def require_whole(response: ModelResponse) -> None:
    """Raise `Outage` if a reply broke off.

    Half an answer can come with status 200, and must not be judged as the model's.
    """
    finish = (response.provider_details or {}).get("finish_reason")
    # These two APIs always say why an answer ended, unless its stream was cut.
    is_cut = response.provider_name in ("anthropic", "openai") and not (
        finish or response.finish_reason
    )
    if is_cut or response.finish_reason == "error" or reply_state(finish) == "failed":
        raise Outage(f"The answer broke off (finish reason: {finish or 'none'}).")
