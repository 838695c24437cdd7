"""Lets a job take its replies from batches, so that its logic is the same as in a live run."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Protocol

from openeval.core.errors import BudgetSpent
from openeval.core.models.types import ModelConfig, Reply, ToolSpec, Turn


class Suspended(BudgetSpent):
    """A job lacks a reply. It is run again from its start once a batch has brought that."""


class Replay(Protocol):
    """The replies that batches have brought for one job."""

    async def answer(
        self, config: ModelConfig, turns: Sequence[Turn], tools: Sequence[ToolSpec], must_call: bool
    ) -> Reply:
        """Return a request's reply, priced and paid for, or note the request and suspend."""


current_replay: ContextVar[Replay | None] = ContextVar("replay", default=None)
"""That of the job which the calling task runs. With one, the job sends no request."""
