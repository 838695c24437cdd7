"""A point is a log position, a time or a snapshot's name."""

from bisect import bisect_right
from datetime import datetime
from typing import TypeAlias

from openeval.core.codec import loads
from openeval.core.errors import InputError, suggestion
from openeval.core.events.ids import clean_id
from openeval.store.ledger.reader import Reader

Point: TypeAlias = int | str | datetime


def position_of(reader: Reader, run: str, point: Point | None) -> int:
    """Resolve a point. None is now, a time with no zone is local, and a date is its start."""
    last = reader.head().position
    if point is None or point == "now":
        return last
    if isinstance(point, int) or (isinstance(point, str) and point.isascii() and point.isdigit()):
        if not 0 <= int(point) <= last:
            raise InputError(f"There is no position {point}. The log ends at {last}.")
        return int(point)
    if isinstance(point, str):
        point = clean_id(point)
        snapshots = dict(reader.timeline(run, "snapshot").items())
        if point in snapshots:
            return int(loads(snapshots[point]))
        for other in reader.runs():
            if reader.timeline(other.id, "snapshot").get([point]):
                raise InputError(f"The snapshot '{point}' is of another run. Add --run {other.id}.")
        try:
            point = datetime.fromisoformat(point)
        except ValueError:
            hint = f" {suggestion(str(point), snapshots)}" if snapshots else ""
            raise InputError(
                f"'{point}' is not a position, a time like 2027-01-31T14:00, or a snapshot.{hint}"
            ) from None
    try:
        time = round(point.timestamp() * 1e6)
    except (ValueError, OverflowError, OSError):
        raise InputError(f"The time {point.isoformat()} is out of range.") from None
    return bisect_right(range(1, last + 1), time, key=lambda position: reader.head(position).time)
