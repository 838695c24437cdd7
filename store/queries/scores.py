"""The scorecard, now or at any point. It reads tallies, and no recording."""

from collections.abc import Sequence

from openeval.core.benchmark.criteria import category_key
from openeval.core.benchmark.definition import Definition
from openeval.core.errors import InputError, suggestion
from openeval.core.scoring.aggregate import EvalScores, EvalTallies, in_categories, scorer_of
from openeval.core.scoring.scorecard import Scorecard, breakdown, categories_of, caveats, ranked
from openeval.store.ledger.reader import Head, Reader
from openeval.store.queries._points import Point, position_of
from openeval.store.session import Session, as_list


def scores(
    session: Session,
    *,
    by: str | None = None,
    category: str | Sequence[str] = (),
    as_of: Point | None = None,
) -> Scorecard:
    """Each model's score. `by` adds rows: `group`, `eval`, `criterion` or `category`."""
    with session.ledger.read() as reader:
        if (run := session.find_run(reader)) is None and not session.ledger.exists():
            session.notify(f"There is no store at {session.ledger.backend.name}.")
        at = None if as_of is None else position_of(reader, run.id if run else "", as_of)
        return scorecard(reader, run.id if run else None, at, by, as_list(category))


def scorecard(
    reader: Reader,
    run: str | None,
    at: int | None = None,
    by: str | None = None,
    categories: Sequence[str] = (),
) -> Scorecard:
    definition = reader.definition(run or "", at)
    evals = narrowed(eval_scores(reader, run or "", definition, at), categories)
    return scorecard_of(run, reader.head(at), definition, evals, by, categories)


def scorecard_of(
    run: str | None,
    head: Head,
    definition: Definition,
    evals: list[EvalScores],
    by: str | None = None,
    categories: Sequence[str] = (),
) -> Scorecard:
    """`evals` are already narrowed. `by` may also be `auto`: rows by group, if there are groups."""
    models = ranked(evals)
    if by == "auto":
        by = "group" if len({each.group for each in evals}) > 1 else None
    return Scorecard(
        run=run,
        position=head.position,
        head=head.hash,
        name=definition.name,
        suite=definition.suite,
        categories=list(categories),
        models=models,
        by=by,
        rows=breakdown(evals, by, [each.model for each in models]) if by else [],
        notes=caveats(evals, models),
    )


def eval_scores(
    reader: Reader,
    run: str,
    definition: Definition,
    at: int | None = None,
    eval_id: str | None = None,
) -> list[EvalScores]:
    return scorer_of(definition)(tallies_of(reader, run, at, eval_id))


def tallies_of(reader: Reader, run: str, at: int | None, eval_id: str | None = None) -> EvalTallies:
    current, by_model = "", dict[str, bytes]()
    for key, tally in reader.timeline(run, "cell").items(at, f"{eval_id}\t" if eval_id else ""):
        name, _, model = key.partition("\t")
        if name != current:
            yield current, by_model
            current, by_model = name, {}
        by_model[model] = tally
    yield current, by_model


def narrowed(evals: list[EvalScores], categories: Sequence[str]) -> list[EvalScores]:
    known = {each.key for each in categories_of(evals)} if categories else set()
    for name in categories:
        if category_key(name) not in known:
            raise InputError(f"No criterion is in the category '{name}'. {suggestion(name, known)}")
    return in_categories(evals, categories)
