"""What a migration found and did. It is stored with the `source_migrated` event."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from openeval.core.importing.migration import same_score
from openeval.core.models.cost import Cost
from openeval.core.scoring.aggregate import EvalScores, ModelScore, scorer_of, total
from openeval.core.scoring.tally import Tally
from openeval.store.ledger.reader import Reader
from openeval.store.queries.scores import eval_scores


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


def compare(
    reader: Reader, run: str, theirs: Sequence[ModelScore], at: int | None
) -> Iterator[ScoreCheck]:
    """Yield each of the source's scores beside ours at a position."""
    if reader.overrides(run, at=at):
        evals = _without_overrides(reader, run, at)
    else:
        evals = eval_scores(reader, run, reader.definition(run, at), at)
    for before in theirs:
        after = total(before.model, evals)
        yield ScoreCheck(before.model, before, after, same_score(before, after))


def _without_overrides(reader: Reader, run: str, at: int | None) -> list[EvalScores]:
    """Score the evals as judged, since a person's correction is no fault of the migration's."""
    slots = reader.slots(run, at=at)
    selected = reader.judge_runs(
        each for slot in slots.values() for each in slot.judgments.values()
    )
    values = {name: each.scores for name, each in selected.items()}
    tallies: defaultdict[str, defaultdict[str, Tally]] = defaultdict(lambda: defaultdict(Tally))
    for key, slot in slots.items():
        tallies[key.eval][key.model].add(slot, values, {}, 1)
    encoded = (
        (name, {model: tally.encode() for model, tally in by_model.items()})
        for name, by_model in tallies.items()
    )
    return scorer_of(reader.definition(run, at))(encoded)
