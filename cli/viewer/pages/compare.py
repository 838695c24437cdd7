"""Whether the difference between two models is real, and which evals make it."""

from starlette.responses import Response

from openeval.cli.viewer.paging import Page
from openeval.cli.viewer.visit import Visit
from openeval.core.scoring.statistics.paired import compare_models


def compare(visit: Visit) -> Response:
    """The models asked for, where the filters leave them, and otherwise the best."""
    asked = [name for name in (visit.url.get("a"), visit.url.get("b")) if name in visit.models]
    pair = list(dict.fromkeys(asked + visit.models))[:2]
    if len(pair) < 2:
        return visit.render("compare.html", comparison=None)
    comparison = compare_models(visit.scores.evals, pair[0], pair[1], visit.display_names)
    return visit.render(
        "compare.html",
        comparison=comparison,
        page=Page.of(comparison.differences, visit.url.number("page")),
    )
