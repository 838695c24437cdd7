"""The source's scores beside those that the ledger gives for the same selection."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from openeval.core.importing.migration import same_score
from openeval.core.scoring.aggregate import EvalScores, ModelScore, scorer_of, total
from openeval.core.scoring.tally import Tally
from openeval.store.ledger.reader import Reader
from openeval.store.migrating.receipt import ScoreCheck
from openeval.store.queries.scores import eval_scores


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
    """A score that a person has corrected here is no fault of the migration's."""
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
