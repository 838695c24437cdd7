"""What a command that makes one append gives back."""

from dataclasses import dataclass

from openeval.core.scoring.diff import Diff
from openeval.store.ledger.writer import Writer
from openeval.store.queries.diff import diff_between


@dataclass(frozen=True)
class Change:
    """Where an append left the log, and what it moved."""

    run: str
    position: int
    head: str
    events: int
    """0 if there was nothing to do."""
    diff: Diff

    @classmethod
    def made(cls, writer: Writer, run: str, max_reasons: int | None = None) -> "Change":
        """Describe all that `writer` has appended."""
        position, head, _ = writer.head()
        moved = diff_between(writer, run, writer.start, position, max_reasons=max_reasons)
        return cls(run, position, head, position - writer.start, moved)
