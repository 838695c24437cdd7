"""The senses that a benchmark run's criteria have had."""

from collections.abc import Callable
from functools import cache

from openeval.core.calibration.senses import Senses
from openeval.store.ledger.reader import Reader


def senses_at(reader: Reader, run: str) -> Callable[[int | None], Senses]:
    """Return what gives the senses at a position. It dates a score that names no sense itself."""
    known: dict[str | None, Senses] = {}

    @cache
    def at(position: int | None) -> Senses:
        address = state.definition if (state := reader.run(run, position)) else None
        if address not in known:
            known[address] = Senses(reader.definition(run, position), reader.blob)
        return known[address]

    return at
