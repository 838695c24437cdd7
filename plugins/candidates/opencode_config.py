"""What OpenCode is told about its one model, which it reaches through the host's meter."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

from openeval import CandidateJob, InputError, Json, ModelConfig
from openeval.plugins._shared.model_servers import api_of
from openeval.plugins.candidates.gateway.routes import Route, route_to
from openeval.plugins.candidates.gateway.server import NO_KEY
from openeval.unstable import Api, Host, ModelRef

_PACKAGES: dict[Api, str] = {
    "chat": "@ai-sdk/openai-compatible",
    "responses": "@ai-sdk/openai",
    "anthropic": "@ai-sdk/anthropic",
}
_NATIVE = (("openai", "responses"), ("anthropic", "anthropic"))
_UNMETERED = ("azure", "cohere", "google")
"""OpenCode's own packages for these use paths or formats that the meter does not serve."""
_TABLES = ("options", "settings")
"""Where 1.x and 2.x keep a provider's address and key."""
_FOR_THE_HOST = ("apiKey", "baseURL", "headers", "api", "env")
_SAMPLING = ("temperature", "top_p", "seed", "max_tokens", "presence_penalty", "frequency_penalty")
_PRICES = ("input", "output", "cache_read", "cache_write")
_EFFORTS: dict[Json, str] = {True: "medium", False: "none"}


def server_of(entry: Json) -> dict[str, Json]:
    """Return one of OpenCode's providers, 1.x or 2.x, in the keys of `[providers]`."""
    try:
        table = entry.get("options", {}) | entry.get("settings", {})
        named = re.fullmatch(r"\{env:(\w+)\}", table.get("apiKey", ""))
        costs = {name: model.get("cost") for name, model in entry.get("models", {}).items()}
        found = {
            "base_url": table.get("baseURL") or entry.get("api"),
            "api_key_env": named[1] if named else next(iter(entry.get("env", ())), None),
            "models": {
                name: {"price": {kind: cost[kind] for kind in _PRICES if kind in cost}}
                for name, cost in costs.items()
                if isinstance(cost, dict)
            },
        }
    except (AttributeError, TypeError):
        return {}  # It may be in another agent's terms.
    return {key: value for key, value in found.items() if value}


def provider_entry(model: str, settings: Mapping[str, Json]) -> dict[str, Json]:
    """`candidate.providers`, for this model only, and with no address or secret."""
    provider, name, _ = ModelRef.parse(model)
    entry = _public(settings["candidate"].get("providers", {}).get(provider, {}))
    if own := entry.pop("models", {}).get(name):
        entry["models"] = {name: _public(own)}
    return entry


def _public(table: Json) -> dict[str, Json]:
    if not isinstance(table, dict):
        raise InputError("candidate.providers must hold OpenCode's tables of providers and models.")
    kept = {
        k: _public(v) if k in _TABLES else v for k, v in table.items() if k not in _FOR_THE_HOST
    }
    return {key: value for key, value in kept.items() if value != {}}


def route_for(job: CandidateJob, host: Host) -> Route:
    """Return the route of the model under test.

    OpenCode can use no other model, whichever it asks for.
    """
    model = job.model
    assert model is not None
    route = replace(route_to(model, host), fields=_fields(model, _api(job)))
    entry = job.settings["candidate"].get("providers", {}).get(model.provider, {})
    route = replace(route, headers=_headers(entry, model.name))
    written = next(filter(None, (entry.get(each, {}).get("apiKey") for each in _TABLES)), None)
    return replace(route, key=written) if written and not route.key else route


def _headers(entry: Json, name: str) -> dict[str, str]:
    """A provider's headers and its model's. The meter adds them, since they may hold keys."""
    owners = (entry, entry.get("models", {}).get(name, {}))
    tables = (table for each in owners for table in (each, *(each.get(t, {}) for t in _TABLES)))
    return {
        header.lower(): re.sub(r"\{env:(\w+)\}", lambda named: os.getenv(named[1], ""), str(value))
        for table in tables
        for header, value in table.get("headers", {}).items()
    }


def _api(job: CandidateJob) -> Api | None:
    """The API that OpenCode is told to speak, or None where its package for the provider serves."""
    model, entry = job.model, job.setup.options.get("provider", {})
    assert model is not None
    api = api_of(model) or ("chat" if model.provider in _UNMETERED else None)
    if model.base_url and (named := entry.get("npm") or entry.get("package")):
        apis = (each for each, package in _PACKAGES.items() if named.endswith(package))
        api = next(apis, "chat")
    return None if (model.provider, api) in _NATIVE else api


def _fields(model: ModelConfig, api: Api | None) -> dict[str, Json]:
    """The model's settings, which the meter writes into each request."""
    settings = dict(model.settings)
    fields = {name: settings.pop(name) for name in _SAMPLING if name in settings}
    if (api or api_of(model)) == "responses" and "max_tokens" in fields:
        fields["max_output_tokens"] = fields.pop("max_tokens")
    fields |= settings.pop("extra_body", {})
    effort = None if api == "anthropic" else settings.pop("thinking", None)
    if effort is not None and api == "chat":
        fields["reasoning_effort"] = _EFFORTS.get(effort, effort)
    elif effort is not None and api == "responses":
        fields["reasoning"] = {"effort": _EFFORTS.get(effort, effort)}
    if name := next(iter(settings), None):
        raise InputError(
            f"OpenCode cannot be given the setting '{name}' of {model.ref}. Write the provider's "
            "own parameter under extra_body."
        )
    return fields


def variant_of(job: CandidateJob) -> str | None:
    """Return the variant to ask OpenCode for, if any.

    OpenCode knows how each of its own providers spells a reasoning effort.
    """
    assert job.model is not None
    variant, effort = ModelRef.parse(job.model.ref).variant, job.model.settings.get("thinking")
    own = job.setup.options.get("provider", {}).get("models", {}).get(job.model.name, {})
    declared = [v["id"] if isinstance(v, dict) else v for v in own.get("variants", ())]
    if variant in declared:
        return variant
    return None if _api(job) or effort is None else _EFFORTS.get(effort, effort)


def config_for(job: CandidateJob, url: str) -> Json:
    model = job.model
    assert model is not None
    entry = {"models": {model.name: {}}, **job.setup.options.get("provider", {})}
    is_native = not entry.keys().isdisjoint(["package", "settings"])
    table, section = ("settings", "providers") if is_native else ("options", "provider")
    entry[table] = entry.get(table, {}) | {"baseURL": f"{url}/v1", "apiKey": NO_KEY}
    if api := _api(job):
        package = _PACKAGES[api]
        entry.setdefault(*("package", f"aisdk:{package}") if is_native else ("npm", package))
    ref = f"{model.provider}/{model.name}"
    return {
        "autoupdate": False,
        "share": "disabled",
        "snapshot": False,
        "enabled_providers": [model.provider],
        "model": ref,
        "small_model": ref,
        section: {model.provider: entry},
    }
