"""Where a request from a box goes, and with which key."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from urllib.parse import quote

from openeval import (
    CandidateJob,
    CandidateTask,
    Connection,
    InputError,
    Json,
    ModelConfig,
    StopRun,
)
from openeval.plugins._shared.model_servers import check_certificate_file, read_key
from openeval.plugins.candidates.gateway.wire import MESSAGES, RESPONSES
from openeval.unstable import Host, ModelRef, check_price, member

_AGENTS = ("command", "function")


@dataclass(frozen=True)
class Route:
    model: ModelConfig
    base_url: str
    key: str | None = field(repr=False)
    fields: Mapping[str, Json] = field(default_factory=dict)
    """Set in every request, whatever the agent sent."""
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)

    def url(self, api: str) -> str:
        """Return where a request in an API goes, as the provider's own SDK would send it."""
        address, _, query = self.base_url.partition("?")
        base = address.rstrip("/")
        if _is_anthropic(api):
            # By Anthropic's convention an address lacks the version, and by OpenAI's it has it.
            return f"{base.removesuffix('/v1')}/v1/{api}"
        if self._is_dated_azure and api != RESPONSES and "/deployments/" not in base:
            base += f"/deployments/{quote(self.model.name, safe='')}"
        return f"{base}/{api}?{query}" if query else f"{base}/{api}"

    def credentials(self, api: str) -> dict[str, str]:
        if not self.key:
            return {}
        if _is_anthropic(api):
            return {"x-api-key": self.key}
        if self._is_dated_azure:
            return {"api-key": self.key}
        return {"authorization": f"Bearer {self.key}"}

    @property
    def takes_stream_options(self) -> bool:
        """Whether a stream can be asked for its usage. Mistral refuses, and sends it unasked."""
        return self.model.provider != "mistral" and "//api.mistral.ai/" not in self.base_url

    @property
    def _is_dated_azure(self) -> bool:
        return "?api-version=" in self.base_url


def route_to(model: ModelConfig, host: Host) -> Route:
    """Return a model's address and key.

    Raises `InputError`, naming the variable, if the key is missing.
    """
    if model.base_url:
        check_certificate_file()
        return Route(model, model.base_url, read_key(model))
    base_url, key = member(host.connect(model), Connection, "endpoint")
    if not base_url or not key:
        raise InputError(
            f"An agent cannot reach '{model.ref}' through the meter. Give its provider an "
            f"OpenAI-compatible base_url under [providers.{model.provider}]."
        )
    return Route(model, base_url, key)


def router(task: CandidateTask) -> Callable[[str, str], Route]:
    """Return what routes the requests of an agent that names its own models."""

    @cache
    def route(name: str, api: str) -> Route:
        try:
            model = model_named(name, api, task.job, task.host)
            check_price(task.job, model, task.host)
            return route_to(model, task.host)
        except InputError as error:
            raise StopRun(str(error)) from None

    return route


def held_keys(job: CandidateJob) -> list[str]:
    """List the variables of providers' keys, which the host adds to an agent's requests."""
    keys = (each.get("api_key_env") for each in job.settings["providers"].values())
    return ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", *filter(None, keys)]


def model_named(name: str, api: str, job: CandidateJob, host: Host) -> ModelConfig:
    """The model that a command means by a name. Its own request says how to sample it."""
    providers, provider = job.settings["providers"], job.setup.options.get("provider")
    prefix, _, rest = name.partition("/")
    if provider is None and rest and prefix in providers:
        provider, name = prefix, rest
    provider = provider or _provider_of(name, api, job, host)
    return _config(provider, name, providers)


def server_behind(provider: str | None, providers: Mapping[str, Json]) -> str | None:
    """Return what identifies the models of a command's provider, or None if that is unknown.

    Without a `provider`, it is the benchmark's only server, where unlisted names go.
    """
    servers = [each for each, table in providers.items() if "base_url" in table]
    if provider is None and len(servers) != 1:
        return None
    provider = provider or servers[0]
    models = sorted(providers.get(provider, {}).get("models", {}).items())
    revisions = [
        f"revision {own['revision']} of {name}" for name, own in models if "revision" in own
    ]
    return ", ".join([*revisions, _config(provider, "", providers).server])


def _config(provider: str, name: str, providers: Mapping[str, Json]) -> ModelConfig:
    # Servers name models more freely than a reference may, as with a path.
    table = providers.get(provider, {})
    own = table | {"models": {"it": table.get("models", {}).get(name, {})}}
    config = ModelConfig.resolve(f"{provider}/it", {provider: own})
    return replace(config, ref=f"{provider}/{name}", name=name, settings={})


def _provider_of(name: str, api: str, job: CandidateJob, host: Host) -> str:
    providers: dict[str, Json] = job.settings["providers"]
    listed = [*job.settings["models"], job.settings["judge"].get("model")]
    known = [ModelRef.parse(ref) for ref in filter(None, listed)]
    owners = [each for each, table in providers.items() if name in table.get("models", ())]
    owners += [ref.provider for ref in known if ref.name == name and ref.provider not in _AGENTS]
    if owners:
        return owners[0]
    maker = "anthropic" if _is_anthropic(api) else "openai"
    servers = [each for each, table in providers.items() if "base_url" in table]
    if not servers or maker in providers or f"{maker.upper()}_BASE_URL" in os.environ:
        return maker
    has_key = f"{maker.upper()}_API_KEY" in os.environ
    if has_key and host.has_price(ModelConfig(f"{maker}/{name}", maker, name)):
        return maker
    if len(servers) > 1:
        raise InputError(
            f"{job.setup.model} asked for the model '{name}', which could be on "
            f"{' or '.join(servers)}. Set `provider` in its table."
        )
    return servers[0]


def _is_anthropic(api: str) -> bool:
    return api.startswith(MESSAGES)
