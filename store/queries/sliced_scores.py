"""The `scores` query: the scorecard of all the slots or of those that a filter keeps."""

from collections.abc import Sequence

from openeval.core.errors import InputError
from openeval.core.scoring.scorecard import Scorecard
from openeval.core.slicing.filters import Key, Where, parse_breakdown, parse_filter
from openeval.store.queries._lookup import Point, results_position
from openeval.store.queries.scores import scorecard
from openeval.store.session import Session, as_list


def scores(
    session: Session,
    *,
    by: str | None = None,
    where: Where = (),
    category: str | Sequence[str] = (),
    as_of: Point | None = None,
    corrected: bool = False,
) -> Scorecard:
    """Return each model's score, over the runs that meet `where`, such as `data.topic=law`.

    `by` adds rows: `group`, `eval`, `criterion`, `category`, or one for each value of a key such as
    `data.topic`, `tag.failure` or `day`. `corrected` adds what people would give, from the samples
    that they have labelled.
    """
    conditions, rows, categories = parse_filter(where), parse_breakdown(by), as_list(category)
    if corrected and (conditions or isinstance(rows, Key)):
        raise InputError(
            "A corrected score rests on a sample of all the evals, so no slice has one. "
            "Leave out --corrected."
        )
    with session.ledger.read() as reader:
        run = session.run_to_read(reader)
        at = None if as_of is None else results_position(reader, run.id if run else "", as_of)
        if run and (conditions or isinstance(rows, Key)):
            from openeval.store.queries.facts import RunFacts
            from openeval.store.queries.slices import Slice

            facts = RunFacts(reader, run, reader.head(at).position)
            return Slice(facts, conditions, categories).scorecard(rows)
        plain = rows if isinstance(rows, str) else None
        return scorecard(reader, run.id if run else None, at, plain, categories, corrected)
