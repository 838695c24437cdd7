"""The log as it is stored, checked link by link."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from openeval.core.events.payloads import GENESIS, chain_hash
from openeval.store.db.schema import events
from openeval.store.ledger.losses import BrokenChain, require_no_loss
from openeval.store.ledger.reader import Reader


def require_sound_log(reader: Reader) -> None:
    """Raise `BrokenChain` if any event was changed or lost."""
    deque(checked_rows(reader), maxlen=0)
    require_no_loss(reader.db)


def checked_rows(reader: Reader, last: int | None = None) -> Iterator[Sequence[Any]]:
    """Yield the log's raw rows in batches, up to a bad one, which raises `BrokenChain`."""
    link, expected, time = GENESIS, 1, 0
    for rows in reader.pages(*() if last is None else [events.c.position <= last]):
        for index, row in enumerate(rows):
            header, payload, stored = row[:8], row[8], row[9]
            if header[0] != expected:
                problem = "This event is missing."
            elif (
                type(payload) is not bytes or (link := chain_hash(link, header, payload)) != stored
            ):
                problem = "This event was changed, or does not follow the one before it."
            elif header[6] < time:
                problem = "This event is older than the one before it."
            else:
                expected, time = expected + 1, header[6]
                continue
            if index:
                yield rows[:index]
            raise BrokenChain(expected, problem)
        yield rows
