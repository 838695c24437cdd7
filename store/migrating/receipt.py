"""What a migration found and did. It is stored with the `source_migrated` event."""

from dataclasses import dataclass, field

from openeval.core.models.cost import Cost
from openeval.core.scoring.aggregate import ModelScore


@dataclass(frozen=True)
class ScoreCheck:
    """One model's score at the source and here."""

    model: str
    before: ModelScore
    """By the rules of the source's own schema."""
    after: ModelScore
    equal: bool


@dataclass(frozen=True, kw_only=True)
class MigrationReceipt:
    """What the migration of one run folder found, checked and added."""

    folder: str
    run: str
    schema: int
    steps: list[str]
    merged_into: str | None
    merged_from: list[str]
    """The folders that were merged into it."""
    already_migrated: bool
    counts: dict[str, int]
    """What the source holds."""
    added: dict[str, int]
    """The eval runs and judge runs that the store did not have."""
    hashes_checked: int
    quotes_checked: int
    gaps: list[str]
    scores: list[ScoreCheck]
    cost: Cost

    @property
    def ok(self) -> bool:
        """Whether nothing was missing or damaged, and every score is the same."""
        return not self.gaps and all(each.equal for each in self.scores)


@dataclass
class MigrationReport:
    """The receipts of one `migrate`."""

    store: str
    dry_run: bool
    receipts: list[MigrationReceipt] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """The run folders that were left out, each with its cause."""

    @property
    def ok(self) -> bool:
        """Whether every folder came in whole."""
        return not self.problems and all(each.ok for each in self.receipts)
