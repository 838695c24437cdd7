"""Whether one model is really better than another."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from openeval.core.benchmark.model_names import shown_names
from openeval.core.errors import InputError
from openeval.core.scoring.aggregate import EvalScores
from openeval.core.scoring.statistics.paired import Comparison, check_models, compare_models
from openeval.core.slicing.filters import Condition, Where, parse_filter
from openeval.store.queries._lookup import Point, results_position
from openeval.store.queries.facts import RunFacts
from openeval.store.queries.matching import match
from openeval.store.queries.scores import eval_scores, narrowed
from openeval.store.queries.slices import Slice
from openeval.store.session import Session, as_list

_BY_OUTCOME = (
    "An eval is kept if any run of the two matches, and both are scored on all their runs of it. "
    "Evals chosen by how they went show where the models differ, and not which is better overall."
)


@dataclass(frozen=True, kw_only=True)
class ComparisonReport(Comparison):
    """A comparison, with the run and position that it was made at."""

    run: str
    position: int
    head: str
    names: dict[str, str]
    """The display name of each of the two that has one."""
    where: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """The filter, if there is one, and what it has left out."""


def compare(
    session: Session,
    first: str,
    second: str,
    *,
    where: Where = (),
    category: str | Sequence[str] = (),
    as_of: Point | None = None,
) -> ComparisonReport:
    """Compare two models on the evals that both have.

    A condition of `where` on an outcome keeps each eval in which a run of either model meets it.
    """
    conditions, categories, notes = parse_filter(where), as_list(category), list[str]()
    with session.ledger.read() as reader:
        run = session.require_run(reader)
        head = reader.head(results_position(reader, run.id, as_of))
        definition = reader.definition(run.id, head.position)
        evals = narrowed(eval_scores(reader, run.id, definition, head.position), categories)
        if conditions:
            check_models(evals, first, second)
            facts = RunFacts(reader, run, head.position)
            evals, notes = paired_slice(facts, conditions, categories, (first, second))
    names = shown_names(definition, (first, second))
    found = compare_models(evals, first, second, names)
    return ComparisonReport(
        **vars(found),
        run=run.id,
        position=head.position,
        head=head.hash,
        names=names,
        where=list(map(str, conditions)),
        notes=notes,
    )


def paired_slice(
    facts: RunFacts,
    conditions: Sequence[Condition],
    categories: Sequence[str],
    models: Sequence[str],
) -> tuple[list[EvalScores], list[str]]:
    """Return the evals on which a filter compares two models, and what to say of the filter.

    Were each model cut down to its own matching runs, the two would face different tests.
    """
    keys = facts.keys
    choosing = [each for each in conditions if each.key.is_outcome or each.key.family == "model"]
    base = Slice(facts, [each for each in conditions if each not in choosing], categories)
    ours = [place for place in base.places if keys[place].model in models]
    found = match(facts, conditions, ours)
    chosen = {keys[place].eval for place in found.places}
    kept = match(facts, base.match.conditions, ours).places
    evals = base.scores_of([place for place in kept if keys[place].eval in chosen])
    for model in models:
        if not any(model in each.cells for each in evals):
            raise InputError(" ".join([f"{model} has no results here.", *found.remarks]))
    return evals, found.remarks + [_BY_OUTCOME] * any(each.key.is_outcome for each in conditions)
