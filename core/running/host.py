"""What a worker is handed: blobs, plugins and metered models. It never appends."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from functools import cache
from typing import Any

from openeval.core.codec import Address, ReadBlob, dumps
from openeval.core.events.secrets import provider_keys
from openeval.core.extensions.registry import Registry
from openeval.core.models.meter import Meter
from openeval.core.models.retries import Health
from openeval.core.models.types import Connection, ModelConfig, Provider, cost_of
from openeval.core.models.wallet import Account, own_account
from openeval.core.recording.metrics import Activity, Usage
from openeval.core.recording.unmasking import SECRET_PROBE, known_secret


class Host:
    """The blobs, plugins and metered models of one operation."""

    def __init__(
        self,
        registry: Registry,
        read_blob: ReadBlob,
        read_blobs: Callable[[set[Address]], Mapping[Address, bytes]] | None = None,
        secrets: Iterable[str] = (),
    ) -> None:
        self.registry, self._secrets = registry, tuple(secrets)
        self.read_shared = read_blob
        """Reads what may go to another machine: unlike `read_blob`, none of this one's keys."""
        self.key_variables: list[str] = []
        """The variables that hold keys, whatever they are called."""
        self.read_blobs = read_blobs or (lambda wanted: {at: read_blob(at) for at in wanted})
        self._in_environment = cache(provider_keys)
        self._health = defaultdict[str, Health](Health)
        self._connections: dict[tuple[str, bytes, bool], Connection] = {}
        self.shared: dict[Hashable, Any] = {}
        """What plugins work out once for all the jobs of an operation."""
        self.cleanups: list[Callable[[], Awaitable[None]]] = []
        """What plugins want called when the operation ends."""

    def read_blob(self, wanted: Address) -> bytes:
        """Return a blob, or the answer to a probe."""
        is_secret = wanted.startswith(SECRET_PROBE)
        own = known_secret(wanted, self.keys(self.key_variables)) if is_secret else b""
        return own or self.read_shared(wanted)

    def keys(self, variables: Iterable[str]) -> tuple[str, ...]:
        """Return the secrets to mask in all that a job stores."""
        return (*self._in_environment(tuple(variables)), *self._secrets)

    def provider(self, config: ModelConfig) -> Provider:
        """Return the plugin that serves a model."""
        tables = {config.provider: config.options} if config.options else {}
        registry = self.registry.with_options("models", tables)
        found: Provider = registry.find("models", config.provider) or registry.get("models", "*")
        return found

    def cost(self, config: ModelConfig, usage: Usage) -> float | None:
        """Return what some usage costs in USD, or None if the price is unknown."""
        return cost_of(config, self.provider(config), usage)

    def has_price(self, config: ModelConfig) -> bool:
        """Tell whether the cost of a model's tokens is known."""
        return self.cost(config, Usage(1, 1)) is not None

    def connect(self, config: ModelConfig) -> Connection:
        """Return a model's connection, which all jobs share."""
        key = (config.ref, dumps(config.settings), config.is_verbatim)
        if key not in self._connections:
            self._connections[key] = self.provider(config).connect(config)
        return self._connections[key]

    def meter(
        self, config: ModelConfig, activity: Activity | None = None, account: Account | None = None
    ) -> Meter:
        """Return a metered model for one job: by default, the job that the calling task runs."""
        account, health = account or own_account(), self._health[config.ref]
        return Meter(config, self.connect, self.cost, account, health, activity or Activity())

    async def close(self) -> None:
        """Close every connection, and what plugins have left open."""
        while self.cleanups:
            await self.cleanups.pop()()
        while self._connections:
            await self._connections.popitem()[1].close()
