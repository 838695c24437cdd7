"""Says what an error of Pydantic AI means: whether it passes, and what the user can do."""

from typing import Any

from pydantic_ai import exceptions

from openeval import ModelConfig, ModelError, StopRun, Usage
from openeval.plugins._shared.model_servers import (
    api_of,
    out_of_credit,
    refused_key,
    untrusted_server,
)
from openeval.plugins.models.usage import usage_behind
from openeval.unstable import (
    Blocked,
    Outage,
    causes,
    is_passing,
    mask_keys,
    prompt_fault,
    provider_keys,
    too_long,
)

_NEVER_SENT = ("ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError")


def explain(error: Exception, config: ModelConfig, variable: str | None) -> ModelError | StopRun:
    """Return our error for the library's. `variable` names the key."""
    # Providers echo keys in their errors.
    keys = provider_keys([variable] if variable else [])
    ref, said = config.ref, mask_keys(_described(error), keys)[:1000]
    status = getattr(error, "status_code", None)
    if untrusted := untrusted_server(config, error):
        return untrusted
    if isinstance(error, exceptions.ContentFilterError):
        return Blocked(f"{ref} blocked the request: {said}")
    fault = prompt_fault(ref, status, said)
    if isinstance(fault, Blocked):
        return fault
    if isinstance(error, exceptions.ModelAuthenticationError) or status == 401:
        return refused_key(config, said)
    if isinstance(error, exceptions.ModelQuotaExceededError) or status == 402:
        return out_of_credit(ref, said)
    if isinstance(error, exceptions.ModelNotFoundError) or status == 404:
        is_own = config.base_url and api_of(config) != "chat"
        fix = ' For a server that has only Chat Completions, set api = "chat".' if is_own else ""
        return StopRun(f"{ref} was not found. Check its name and base_url.{fix} It said: {said}")
    if fault or isinstance(error, exceptions.ModelContextWindowExceededError):
        return too_long(ref, said)
    if isinstance(error, exceptions.UserError) or (status and not is_passing(status)):
        fix = f' Set api = "responses" under [providers.{config.provider}].'
        return ModelError(f"{ref} rejected the request: {said}{fix * ('/v1/responses' in said)}")
    return Outage(said, getattr(error, "retry_after", None) or 0, is_unreachable(error), status)


def may_be_billed(error: Exception, failure: ModelError) -> bool:
    """Tell whether a request that failed may have been worked on."""
    is_refused = (getattr(error, "status_code", None) or 0) >= 400 or is_unreachable(error)
    return usage_behind(error) != Usage() or (isinstance(failure, Outage) and not is_refused)


def is_unreachable(error: Exception) -> bool:
    """Tell whether a request failed before any server had it."""
    return any(type(each).__name__ in _NEVER_SENT for each in causes(error))


def _described(error: Exception) -> str:
    if not isinstance(error, exceptions.ModelHTTPError):
        # An SDK says only "Connection error.", whatever the reason.
        reasons = [each for each in causes(error) if isinstance(each, OSError) and str(each)]
        return " ".join(map(str, dict.fromkeys([error, *reasons[-1:]]))) or type(error).__name__
    said: Any = error.body
    code = None
    for wrapper in ("error", "message"):
        # OpenRouter's message is generic, and the cause is in its metadata.
        if isinstance(said, dict) and not said.get("metadata"):
            said, code = said.get(wrapper) or said, said.get("code")
    named = f" ({code})" if code and isinstance(code, str) else ""
    return f"HTTP {error.status_code}{f': {said}' if said else ''}{named}"
