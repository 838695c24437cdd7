"""Whether one model is really better than another."""

from collections.abc import Sequence
from dataclasses import dataclass

from openeval.core.benchmark.model_names import shown_names
from openeval.core.scoring.statistics.paired import Comparison, compare_models
from openeval.store.queries._lookup import Point, results_position
from openeval.store.queries.scores import eval_scores, narrowed
from openeval.store.session import Session, as_list


@dataclass(frozen=True, kw_only=True)
class ComparisonReport(Comparison):
    """A comparison, with the run and position that it was made at."""

    run: str
    position: int
    head: str
    names: dict[str, str]
    """The display name of each of the two that has one."""


def compare(
    session: Session,
    first: str,
    second: str,
    *,
    category: str | Sequence[str] = (),
    as_of: Point | None = None,
) -> ComparisonReport:
    """Compare two models on the evals that both have."""
    with session.ledger.read() as reader:
        run = session.require_run(reader)
        head = reader.head(results_position(reader, run.id, as_of))
        definition = reader.definition(run.id, head.position)
        evals = narrowed(eval_scores(reader, run.id, definition, head.position), as_list(category))
    names = shown_names(definition, (first, second))
    found = compare_models(evals, first, second, names)
    return ComparisonReport(
        **vars(found), run=run.id, position=head.position, head=head.hash, names=names
    )
