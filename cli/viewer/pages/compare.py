"""Whether the difference between two models is real, and which evals make it."""

from starlette.responses import Response

from openeval.cli.viewer.paging import Page
from openeval.cli.viewer.visit import Visit
from openeval.core.errors import InputError, suggestion
from openeval.core.scoring.aggregate import EvalScores
from openeval.core.scoring.statistics.paired import compare_models
from openeval.core.slicing.filters import parse_filter
from openeval.store.queries.compare import paired_slice


def compare(visit: Visit) -> Response:
    """Compare the models that the address names. The best stand in for any that it leaves out."""
    asked = visit.url.get("a"), visit.url.get("b")
    best = (each.model for each in visit.unsliced.card().models if each.model not in asked)
    a, b = (model or next(best, "") for model in asked)
    if not (a and b):
        return visit.render("compare.html", pair=None)
    # The pair then outlasts a filter or a new score that changes who is best.
    visit.url = visit.url.having(a=a, b=b)
    try:
        evals, notes = _paired(visit, a, b)
    except InputError as error:
        return visit.render("compare.html", pair=(a, b), obstacle=str(error))
    comparison = compare_models(evals, a, b, visit.display_names)
    return visit.render(
        "compare.html",
        pair=(a, b),
        obstacle=None,
        comparison=comparison,
        notes=[] if visit.url.private else notes,
        evals={each.eval: each for each in evals},
        page=Page.of(comparison.differences, visit.url.number("page")),
    )


def _paired(visit: Visit, a: str, b: str) -> tuple[list[EvalScores], list[str]]:
    """Return the evals to compare on and the filter's notes, or raise why there are none."""
    for model in (a, b):
        if model not in visit.whole.names:
            when = f" at position {visit.at}" if visit.past else ""
            hint = suggestion(model, visit.whole.names)
            raise InputError(f"The model '{model}' has no results{when}. {hint}")
        if not visit.shows(model):
            raise InputError(f"The model filter hides {visit.name(model)}.")
        if model not in visit.unsliced.names:
            raise InputError(f"{visit.name(model)} has no results in these categories.")
    if a == b:
        raise InputError(f"Both models are {visit.name(a)}.")
    if not visit.where:
        return visit.unsliced.evals, []
    conditions = parse_filter(visit.filter.meant())
    try:
        return paired_slice(visit.facts, conditions, visit.categories, (a, b))
    except InputError:
        if visit.url.private:  # The error may quote a case's values.
            raise InputError("The filter leaves nothing to compare.") from None
        raise
