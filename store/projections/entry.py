"""The part of an event that projections read."""

from typing import NamedTuple

from openeval.core.events.payloads import (
    Payload,
)


class ProjectedEvent(NamedTuple):
    position: int
    run: str
    time: int
    payload: Payload
