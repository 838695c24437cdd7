"""What an import did."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from openeval.core.importing.totals import TotalComparison


@dataclass(frozen=True)
class SourceReport:
    """What one source held, and what of it was new."""

    path: str
    format: str
    already_imported: bool = False
    recordings: int = 0
    added: int = 0
    errors: int = 0
    """Samples that ended in an error at the source."""
    unfinished: int = 0
    overrides: int = 0
    grown: int = 0
    """Sessions that replaced an earlier recording of themselves."""
    rescored: int = 0
    """Recordings that came before with other scores, which these replace."""
    criteria: dict[str, str] = field(default_factory=dict)
    """The source's name → our id."""
    metrics: list[str] = field(default_factory=list)
    totals: "list[TotalComparison]" = field(default_factory=list)
    clashes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class ImportReport:
    """What an import added, and what it left out."""

    run: str | None = None
    added: int = 0
    sources: list[SourceReport] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Records and files that were left out, each with its place and cause."""
    skipped: list[str] = field(default_factory=list)
    """Files that hold no recording, which is no fault."""
    lost: list[str] = field(default_factory=list)
    """For each listed log that has lost slots, a message that says how to keep or drop them."""
