"""Refuses two names for one request, which would be scored as two models."""

from collections.abc import Iterable, Mapping

from openeval.core.codec import Json
from openeval.core.errors import InputError
from openeval.core.extensions.members import member
from openeval.core.models.types import ModelConfig, ModelRef, Provider
from openeval.core.running.host import Host


def check_variants(
    config: ModelConfig, listed: Iterable[str], providers: Mapping[str, Json], host: Host
) -> None:
    """Raise `InputError` if another of the `listed` models would be sent the same as `config`."""
    sample = member(host.provider(config), Provider, "sample_request")
    for ref in listed:
        if ref == config.ref or ModelRef.parse(ref)[:2] != (config.provider, config.name):
            continue
        other = ModelConfig.resolve(ref, providers)
        if not other.fault and (request := sample(config)) and request == sample(other):
            raise InputError(
                f"'{config.ref}' and '{ref}' would send the same request, so they are one model. "
                "List only one of them, or give them settings that the provider tells apart."
            )
