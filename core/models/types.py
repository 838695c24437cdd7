"""What we ask of a language model, whoever provides it."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Protocol

from openeval.core.codec import Json
from openeval.core.errors import InputError, ModelError, PluginError, suggestion
from openeval.core.extensions.options import Configurable
from openeval.core.recording.metrics import Usage

DEFAULT_RETRIES = 9
"""With waits that double, these outlast an outage of over two minutes."""
SEARCHES = "web_searches"
"""The key of `Usage.units` that counts a provider's own searches."""
Api = Literal["chat", "responses", "anthropic"]
"""OpenAI's Chat Completions or Responses, or Anthropic's Messages."""

_REFERENCE = re.compile(r"([\w.-]+)/([^\s/#]+(?:/[^\s/#]+)*)(?:#([\w.-]+))?", re.ASCII)
_EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")
_BUILT_IN_VARIANTS: dict[str, Json] = {"none": {"thinking": False}} | {
    effort: {"thinking": effort} for effort in _EFFORTS
}
_ADDRESS_VARIABLES = {"AZURE": "AZURE_OPENAI_ENDPOINT", "GOOGLE": "GOOGLE_GEMINI_BASE_URL"}
"""Where providers' clients look for an address, if not in `<PROVIDER>_BASE_URL`."""


class ModelRef(NamedTuple):
    """The parts of `provider/name#variant`."""

    provider: str
    name: str
    variant: str | None

    @classmethod
    def parse(cls, text: str) -> "ModelRef":
        """Split a reference, or raise `InputError`."""
        parts = _REFERENCE.fullmatch(text)
        if parts is None or not text.isprintable():
            raise InputError(f"{text!r} is not a model. Write provider/model, or add #variant.")
        return cls(*parts.groups())


@dataclass(frozen=True)
class ModelConfig:
    """A model, with all that `[providers]` says about it.

    `ref` is the whole `provider/name#variant`. `settings` merges the provider's, the model's and
    the variant's, and the later wins. `api_key_env` names a key's variable: no key is held here.
    `tool_calls` says whether the model can call tools, and `retries` how often to resend.
    """

    ref: str
    provider: str
    name: str
    settings: dict[str, Json] = field(default_factory=dict)
    base_url: str | None = None
    api_key_env: str | None = None
    price: dict[str, float] | None = None
    """USD for a million `input`, `output`, `cache_read` and `cache_write` tokens, and for one
    `web_search`."""
    tool_calls: bool = True
    retries: int = DEFAULT_RETRIES
    fault: str | None = None
    """Why it cannot be called as it is named. Its earlier results still count."""
    options: dict[str, Json] = field(default_factory=dict)
    """`[providers.NAME.options]`, which the provider's `configure` has been given."""

    revision: str | None = None
    """Names the model in fingerprints, in place of its server's address."""
    api: Api | None = None
    """The API to ask it in, if not its provider's own."""
    is_verbatim: bool = False
    """Whether special tokens, such as `[INST]`, are sent as written, as they are to a candidate.

    For a judge they are broken up, so that a recording cannot end its turn and speak as the user.
    """

    @classmethod
    def resolve(cls, ref: str, providers: Mapping[str, Json]) -> "ModelConfig":
        """Look `ref` up in `[providers]`. Raises `InputError` if it is malformed."""
        provider, name, variant = ModelRef.parse(ref)
        shared = providers.get(provider, {})
        own = shared.get("models", {}).get(name, {})
        variants = _BUILT_IN_VARIANTS | shared.get("variants", {}) | own.get("variants", {})
        fault = None
        if variant and variant not in variants:
            fault = (
                f"The model '{ref}' has no variant '{variant}'. {suggestion(variant, variants)} "
                f"Or define [providers.{provider}.variants.{variant}]."
            )
        return cls(
            ref,
            provider,
            name,
            shared.get("settings", {}) | own.get("settings", {}) | variants.get(variant or "", {}),
            shared.get("base_url"),
            shared.get("api_key_env"),
            own.get("price", shared.get("price")),
            own.get("tool_calls", shared.get("tool_calls", True)),
            shared.get("retries", DEFAULT_RETRIES),
            fault,
            shared.get("options", {}),
            revision=own.get("revision", shared.get("revision")),
            api=own.get("api", shared.get("api")),
        )

    @property
    def server(self) -> str:
        """What tells it from another model of its name: its revision, or else its address."""
        if self.revision:
            return f"revision {self.revision}"
        maker = self.provider.partition("-")[0].upper()
        variable = _ADDRESS_VARIABLES.get(maker, f"{maker}_BASE_URL")
        # A key in an address may be changed, and must not be stored.
        address = re.sub(r"(?<=//)[^/]*@|\?.*", "", self.base_url or os.environ.get(variable, ""))
        return address.rstrip("/").replace("://localhost", "://127.0.0.1")

    @property
    def is_remote(self) -> bool:
        """Whether requests leave this machine."""
        local = r"https?://(localhost|127\.[\d.]+|\[::1\])(:\d+)?(/|$)"
        return not re.match(local, self.base_url or "")


@dataclass(frozen=True)
class Call:
    """A model's request to run a tool."""

    id: str
    name: str
    arguments: str
    """As the model wrote them: JSON, if all went well."""


@dataclass(frozen=True)
class Turn:
    """One message of the conversation that a model is sent.

    An `assistant` turn may make `calls`. A `tool` turn's `text` is the result of the call that it
    `answers`.
    """

    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: tuple[Call, ...] = ()
    answers: Call | None = None
    native: Json = None
    """What the provider needs to replay an assistant turn, such as signed reasoning."""
    summary: str | None = None
    """Stands for `text` in a transcript, where the text is already in the store."""
    asks_verdict: bool = False
    """Whether it asks a judge for a verdict in words, which is best not left to sampling."""


@dataclass(frozen=True)
class Search:
    """One use of a provider's web search, with the pages that it returned."""

    query: str
    urls: list[str]


@dataclass(frozen=True)
class Reply:
    """A model's answer to one request.

    `text` is what it said, `calls` the tools it asks for, and `reasoning` what it thought first.
    `finish` is the provider's reason for stopping, and `retries` counts the failed attempts before
    it. `native` comes back to the provider in `Turn.native`.

    Two finishes are acted on: `length` is an answer cut at its token limit, and `content_filter`
    with no text or call is a provider's filter.
    """

    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: str = ""
    usage: Usage = field(default_factory=Usage)
    finish: str | None = None
    retries: int = 0
    native: Json = None
    model: str | None = None
    """The model's name, as the reply itself reported it."""
    gaps: tuple[str, ...] = ()
    """A sentence for each kind of content that the reply had, and these fields lack."""
    max_tokens: int | None = None
    """The limit that the model's settings put on it, if any."""
    fault: ModelError | None = None
    """Why it is no answer, as when it broke off. It is charged, and then this is raised."""
    searches: tuple[Search, ...] = ()
    """What the provider looked up for it, if it was allowed to."""

    @property
    def turn(self) -> Turn:
        """This reply as a turn of the next request."""
        return Turn("assistant", self.text, self.calls, native=self.native)


@dataclass(frozen=True)
class ToolSpec:
    """A tool as the model is told of it. `parameters` is the JSON Schema of its arguments."""

    name: str
    description: str
    parameters: Json


class Model(Protocol):
    """A language model that answers requests."""

    async def request(
        self, turns: Sequence[Turn], tools: Sequence[ToolSpec] = (), must_call: bool = False
    ) -> Reply:
        """Send the conversation `turns`, and return the model's reply.

        The model may call `tools`, and with `must_call` it has to. Requests may overlap.
        Raises `ModelError` if this one fails, `ContextOverflow` if it is too long, and `StopRun`
        if every request would fail.
        """


class Connection(Model, Protocol):
    """An open `Model`, which jobs share. `endpoint` is optional.

    It raises only for a request that cost nothing, and otherwise returns a `Reply` with a `fault`.
    After an `Outage`, given either way, the request is sent again.
    """

    @property
    def endpoint(self) -> tuple[str | None, str | None]:
        """The API's address and key, to which an agent's own requests are forwarded."""
        return None, None

    async def close(self) -> None:
        """Release what the connection holds. No request follows."""


class Provider(Configurable, Protocol):
    """A source of the models `<name>/…`. The one named `*` serves those that no other does."""

    name: str

    def check(self, config: ModelConfig) -> None:
        """Raise `InputError` if there is no such model. This needs no key."""

    def sample_request(self, config: ModelConfig) -> Json:
        """Return what the model would be sent for some fixed prompt, or None if that is unknown.

        Two variants with equal samples are refused. This needs no key, and sends nothing.
        """
        return None

    def can_search(self, config: ModelConfig) -> bool:
        """Tell whether the model searches the web when its tools include `unstable.WEB_SEARCH`.

        Its replies must then list their `searches`. This needs no key, and sends nothing.
        """
        return False

    def connect(self, config: ModelConfig) -> Connection:
        """Return a connection to the model, which the caller closes. This sends nothing.

        Raises `InputError`, naming the variable, if the key is missing.
        """

    def cost(self, config: ModelConfig, usage: Usage) -> float | None:
        """Return the list price in USD of one request that used `usage`, or None if unknown."""


def cost_of(config: ModelConfig, provider: Provider, usage: Usage) -> float | None:
    """Price a request: by the user's price, else the reported cost, else the list price."""
    cost = _own_cost(config, provider, usage)
    if cost is None or not usage.consulted or (config.price is None and usage.cost_usd is not None):
        return cost
    for each in usage.consulted:
        listed = provider.cost(replace(config, name=each.model or config.name), each)
        if listed is None:
            return None
        cost += listed
    return cost


def _own_cost(config: ModelConfig, provider: Provider, usage: Usage) -> float | None:
    price = config.price
    if price is not None and not any(price.values()):
        return 0
    if usage.input is None or usage.output is None:
        return usage.cost_usd
    if price is None:
        cost = provider.cost(config, usage) if usage.cost_usd is None else usage.cost_usd
        if cost is not None and not (isinstance(cost, int | float) and cost >= 0):
            raise PluginError(f"The provider of {config.ref} priced a request at {cost!r}.")
        return cost
    return (
        _search_fees(config, provider, usage)
        + (
            usage.input * price["input"]
            + (usage.output + (usage.reasoning or 0)) * price["output"]
            + (usage.cache_read or 0) * price.get("cache_read", price["input"])
            + (usage.cache_write or 0) * price.get("cache_write", price["input"])
        )
        / 1e6
    )


def _search_fees(config: ModelConfig, provider: Provider, usage: Usage) -> float:
    """Price a request's searches: by the user's fee, or else by the list price."""
    if not (searches := usage.units.get(SEARCHES)):
        return 0
    if fee := (config.price or {}).get("web_search"):
        return searches * fee
    return provider.cost(config, Usage(0, 0, units={SEARCHES: searches}, model=usage.model)) or 0
