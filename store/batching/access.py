"""Reaches a batch's provider, also when the files no longer name its model."""

from collections.abc import Mapping
from dataclasses import replace

from openeval.core.codec import Json, compact, dumps
from openeval.core.errors import InputError
from openeval.core.events.secrets import mask_keys
from openeval.core.extensions.members import member
from openeval.core.models.batch_api import BatchApi, BatchProvider, batch_cost
from openeval.core.models.types import ModelConfig
from openeval.core.recording.metrics import Usage
from openeval.core.running.host import Host
from openeval.store.batching.index import planned_event
from openeval.store.ledger.reader import Reader
from openeval.store.projections.provider_batches import Batch


class Access:
    """The open batch APIs of one operation. `providers` is the files' table of that name."""

    def __init__(self, host: Host, providers: Mapping[str, Json], actor: str) -> None:
        self._host, self._providers, self._actor = host, providers, actor
        self._apis: dict[bytes, BatchApi] = {}

    def api(self, config: ModelConfig) -> BatchApi:
        """Return a model's batch API."""
        if (key := dumps(compact(config))) not in self._apis:
            provider = self._host.provider(config)
            self._apis[key] = member(provider, BatchProvider, "open_batches")(config)
        return self._apis[key]

    def cost(self, config: ModelConfig, usage: Usage) -> float | None:
        """Return what some usage costs in a batch, or None if the price is unknown."""
        return batch_cost(config, self._host.provider(config), usage)

    def config_of(self, reader: Reader, batch: Batch) -> ModelConfig:
        """Return a batch's model: by the files while they name its address, else as it was sent."""
        then = ModelConfig(**reader.json(planned_event(reader, batch).access))
        now = ModelConfig.resolve(batch.model, self._providers)
        address, keys = _address(now), self._host.keys(self._host.key_variables)
        if then.base_url == (address and mask_keys(address, keys)):
            return replace(
                now, settings={}, fault=None, api=then.api, price=now.price or then.price
            )
        # Somebody else's event must not choose where this user's key is sent.
        is_own = reader.event(batch.position).actor == self._actor
        if not is_own or batch.position <= reader.copied_until():
            raise InputError(
                f"It went to {then.base_url or then.provider}, which [providers.{then.provider}] "
                "does not name."
            )
        return then

    async def close(self) -> None:
        """Close the APIs. They open again when they are asked for."""
        while self._apis:
            await self._apis.popitem()[1].close()


def stored_config(config: ModelConfig) -> Json:
    """Write what it takes to reach and to price a model. Its key is only named."""
    return compact(replace(config, settings={}, base_url=_address(config)))


def _address(config: ModelConfig) -> str | None:
    return config.base_url and replace(config, revision=None).server
