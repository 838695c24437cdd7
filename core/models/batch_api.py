"""What we ask of a provider's batch API, which answers within a day at half the price."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import NamedTuple, Protocol

from openeval.core.errors import ModelError, PluginError
from openeval.core.extensions.members import member
from openeval.core.models.types import ModelConfig, Provider, Reply, ToolSpec, Turn, cost_of
from openeval.core.recording.metrics import Usage

BATCH_SHARE = 0.5
"""What a batched request costs, as a share of a live one."""


class BatchGone(ModelError):
    """The provider does not have a batch, or no longer has its results."""


class BatchRequest(NamedTuple):
    """One request as its provider takes it. Only those of one `group` share a batch.

    `body` is stored, with known secrets masked. `group` is not.
    """

    body: str
    group: str = ""
    max_tokens: int | None = None
    """The limit of its reply, with any reasoning. It bounds what the request may cost."""


class BatchResult(NamedTuple):
    """What became of the request `id`: its `reply`, or else the `reason` that it has none.

    A request without a reply cost nothing, and may be sent again. A rejection that would only be
    repeated, as of a prompt that is too long, is a reply with a `fault`.
    """

    id: str
    reply: Reply | None = None
    reason: str = ""


class ListedBatch(NamedTuple):
    """A batch in a provider's list. `requests` is None until the provider has counted them."""

    handle: str
    requests: int | None
    created_at: float
    """In seconds since 1970."""


class BatchApi(Protocol):
    """One model's way to its provider's batches. `read` and `tidy` are optional.

    A batch's *handle* is the provider's id for it, which another process may bring. A call raises
    `Outage` if it may succeed later, `BatchGone` for what the provider does not have, and otherwise
    `ModelError` or `StopRun`.
    """

    account: str
    """A short tag that differs between servers and keys, and reveals neither. It is stored."""
    max_requests: int
    max_bytes: int
    """The most that one batch may hold. The bytes are those of the requests' bodies."""

    async def encode(
        self, turns: Sequence[Turn], tools: Sequence[ToolSpec], must_call: bool
    ) -> BatchRequest:
        """Write what `Model.request` would send. This sends nothing."""

    async def submit(self, requests: Mapping[str, BatchRequest]) -> str:
        """Create one batch of requests by their ids, and return its handle. Never try twice.

        Raise `Outage` if the batch may have been created all the same, and any other error only
        if it was not. After `ContextOverflow`, smaller batches are tried.
        """

    async def has_ended(self, handle: str) -> bool:
        """Tell whether a batch will answer no more requests, for whatever reason."""

    def results(self, handle: str) -> AsyncGenerator[BatchResult, None]:
        """Yield an ended batch's results, in any order. A reply's `native` must be JSON.

        A result whose id is "" gives the reason for all the requests that have none of their own.
        """

    async def cancel(self, handle: str) -> None:
        """Ask the provider to end a batch early. One that has ended is left as it is."""

    def listing(self) -> AsyncGenerator[ListedBatch, None]:
        """Yield the account's batches, newest first."""

    async def any_request(self, handle: str) -> str | None:
        """Return the id of any request in a batch, or None if that cannot be seen yet."""

    def read(
        self, reply: Reply, turns: Sequence[Turn], tools: Sequence[ToolSpec], must_call: bool
    ) -> Reply:
        """Finish a reply from `results`, now that the request which it answers is at hand."""
        return reply

    async def tidy(self, handle: str) -> None:
        """Delete what was uploaded for a batch whose results are safely stored."""
        return

    async def close(self) -> None:
        """Release what it holds. Its batches go on."""


class BatchProvider(Provider, Protocol):
    """A `Provider` with a batch API. `cost` still gives the live price, which is then halved."""

    def batch_obstacle(self, config: ModelConfig) -> str | None:
        """Say why a model cannot be batched, or return None. This is quick, and needs no key."""
        return "its provider has no batch API"

    def open_batches(self, config: ModelConfig) -> BatchApi:
        """Return a model's batch API, which the caller closes. This sends nothing.

        Raises `InputError`, naming the variable, if the key is missing.
        """
        raise PluginError(f"The provider of {config.ref} has no batch API.")


def batch_obstacle(config: ModelConfig, provider: Provider) -> str | None:
    """Say why any provider's model cannot be batched, or return None."""
    obstacle: str | None = member(provider, BatchProvider, "batch_obstacle")(config)
    return obstacle


def batch_cost(config: ModelConfig, provider: Provider, usage: Usage) -> float | None:
    """Price a batched request: at half of a live one, unless the provider says what it billed."""
    live = cost_of(config, provider, usage)
    is_reported = usage.cost_usd is not None and (config.price is None or usage.output is None)
    return live if live is None or is_reported else live * BATCH_SHARE
