"""The state of a benchmark run, as its events leave it."""

from dataclasses import dataclass, field

from openeval.core.codec import Address


@dataclass(frozen=True)
class BenchmarkRun:
    """One retained comparison, with its inputs and selected results."""

    id: str
    position: int = 0
    """Of the event that created it. 0 until that is appended."""
    created_at: int = 0
    alias: str | None = None
    definition: Address | None = None
    over: Address | None = None
    """The definition on disk that a revert set aside."""
    added_models: list[str] = field(default_factory=list)
    removed_models: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    """Every run whose history it has taken over, directly or not."""
    merged_into: str | None = None
    faults: Address | None = None
    """A list of messages about input that could not be read."""
    home: list[str] = field(default_factory=list)
    """Digests that tell its folder from others."""

    @property
    def family(self) -> list[str]:
        """The ids of this run and of those merged into it."""
        return [self.id, *self.sources]
