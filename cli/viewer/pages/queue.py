"""The work in progress."""

from starlette.responses import Response

from openeval.cli.viewer.paging import Page
from openeval.cli.viewer.visit import Visit
from openeval.core.models.wallet import JUDGES
from openeval.store.live.efforts import Effort
from openeval.store.live.eval_search import search_evals
from openeval.store.live.progress import failure, queue


def live_queue(visit: Visit) -> Response:
    """Show the newest operation's work.

    Filters narrow the lists. The counts and costs are the whole operation's.
    """
    found = queue(visit.session.ledger, visit.reader, visit.operations, visit.run.id, visit.at)
    if found is None:
        return visit.render("queue.html", queue=None)
    models = {*visit.whole.names, *found.efforts} - {JUDGES}
    hidden = {model for model in models if not visit.shows(model)}
    scores = {each.model: each for each in visit.scores.totals}
    page = Page.of(found.unusual_without(hidden), visit.url.number("page"))
    return visit.render(
        "queue.html",
        queue=found,
        models={model: scores.get(model) for model in [*scores, *sorted(models - hidden)]},
        hidden=hidden,
        hidden_effort=Effort.total(found.efforts[model] for model in hidden),
        judges_effort=found.efforts[JUDGES],
        in_progress=[each for each in found.in_progress if each[0].model not in hidden],
        page=page,
        failures=[failure(visit.reader, each) for each in page.items],
        waiting=search_evals(visit.scores.evals, visit.scores.names, "", "unresolved", ""),
    )
