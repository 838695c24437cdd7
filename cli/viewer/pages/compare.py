"""Whether the difference between two models is real, and which evals make it."""

from starlette.responses import Response

from openeval.cli.viewer.paging import Page
from openeval.cli.viewer.visit import Visit
from openeval.core.errors import suggestion
from openeval.core.scoring.statistics.paired import compare_models


def compare(visit: Visit) -> Response:
    """Compare the models that the address names. The best stand in for any that it leaves out."""
    asked = visit.url.get("a"), visit.url.get("b")
    best = (model for model in visit.models if model not in asked)
    a, b = (model or next(best, "") for model in asked)
    if not (a and b):
        return visit.render("compare.html", pair=None)
    # The pair then outlasts a filter or a new score that changes who is best.
    visit.url = visit.url.having(a=a, b=b)
    if obstacle := _obstacle(visit, a, b):
        return visit.render("compare.html", pair=(a, b), obstacle=obstacle)
    comparison = compare_models(visit.scores.evals, a, b, visit.display_names)
    page = Page.of(comparison.differences, visit.url.number("page"))
    return visit.render(
        "compare.html", pair=(a, b), obstacle=None, comparison=comparison, page=page
    )


def _obstacle(visit: Visit, a: str, b: str) -> str | None:
    """Say why two models cannot be compared, if they cannot."""
    for model in (a, b):
        if model not in visit.whole.names:
            when = f" at position {visit.at}" if visit.past else ""
            hint = suggestion(model, visit.whole.names)
            return f"The model '{model}' has no results{when}. {hint}"
        if not visit.shows(model):
            return f"The model filter hides {visit.name(model)}."
        if model not in visit.models:
            return f"{visit.name(model)} has no results under these filters."
    return f"Both models are {visit.name(a)}." if a == b else None
