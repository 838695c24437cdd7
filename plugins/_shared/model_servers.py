"""How a model's server is addressed, for the built-in client and the agents' gateway alike."""

import os
import ssl
from functools import cache

from openeval import InputError, ModelConfig, StopRun
from openeval.unstable import Api, causes

_OWN_APIS: dict[str, Api] = {
    "anthropic": "anthropic",
    "azure-responses": "responses",
    "meta": "responses",
    "openai": "responses",
    "openai-responses": "responses",
}
_KEY_VARIABLES = {
    "azure": "AZURE_OPENAI_API_KEY",
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK",
    "cloudflare": "CLOUDFLARE_API_TOKEN",
    "snowflake": "SNOWFLAKE_TOKEN",
}
"""Those that the library does not declare, and that are not `<PROVIDER>_API_KEY`."""


def api_of(config: ModelConfig) -> Api | None:
    """Return the API to ask a model in, or None to leave that to its provider's own client."""
    if api := config.api or _OWN_APIS.get(config.provider):
        return api
    if config.provider == "azure":
        from pydantic_ai.providers.openai import OpenAIProvider

        profile = OpenAIProvider.model_profile(config.name.lower()) or {}
        if profile.get("openai_chat_function_tools_require_reasoning_off"):
            return "responses"
    return "chat" if config.base_url else None


def key_variable(config: ModelConfig) -> str | None:
    """Name the variable of a model's key. A `base_url` gets only the one that its table names."""
    if config.api_key_env or config.base_url:
        return config.api_key_env
    from pydantic_ai.providers import infer_provider_class

    try:
        declared = infer_provider_class(config.provider).credential_env_vars
    except ValueError:
        return None  # A plugin's provider.
    maker = config.provider.partition("-")[0]
    names = declared or (_KEY_VARIABLES.get(maker, f"{maker.upper()}_API_KEY"),)
    return next((name for name in names if os.environ.get(name)), names[0])


def read_key(config: ModelConfig) -> str | None:
    """Return a model's key, if it has one. Raises `InputError` if it is needed or unusable."""
    variable = key_variable(config)
    key = os.environ.get(variable, "").strip() if variable else ""
    if not key and config.api_key_env:
        raise missing_key(config, config.api_key_env)
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"The key in {variable} has a character that no key has. Set it again.")
    return key or None


def missing_key(config: ModelConfig, variable: str) -> InputError:
    """Return the error for a key that is not set."""
    state = ", which is empty" if variable in os.environ else ""
    return InputError(f"'{config.ref}' needs its key in the variable {variable}{state}. Set it.")


def refused_key(config: ModelConfig, said: str) -> StopRun:
    """Return the error for a key that the server does not accept."""
    variable, table = key_variable(config), f"[providers.{config.provider}]"
    fix = f"Check the key in {variable}" if variable else f"Set api_key_env under {table}"
    return StopRun(f"{config.ref} refused the key. {fix}. It said: {said}")


def out_of_credit(ref: str, said: str) -> StopRun:
    """Return the error for an account that cannot pay."""
    return StopRun(f"The account for {ref} is out of credit. It said: {said}")


def check_certificate_file() -> None:
    """Raise `InputError` if SSL_CERT_FILE is unusable. The clients' own error would not name it."""
    if path := os.environ.get("SSL_CERT_FILE"):
        _load_certificates(path)


@cache
def _load_certificates(path: str) -> None:
    try:
        ssl.create_default_context(cafile=path)
    except OSError as error:
        raise InputError(f"SSL_CERT_FILE names {path}, which cannot be read: {error}") from None


def untrusted_server(config: ModelConfig, error: BaseException) -> StopRun | None:
    """Return the error for a connection that failed on its certificate, which no retry mends."""
    for cause in causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return StopRun(
                f"The certificate of the server of {config.ref} is not trusted: "
                f"{cause.verify_message}. If your network has its own certificate authority, set "
                "SSL_CERT_FILE to a file that includes it."
            )
    return None
