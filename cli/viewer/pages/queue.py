"""The work in progress."""

from starlette.responses import Response

from openeval.cli.viewer.visit import Visit
from openeval.store.live.eval_search import search_evals
from openeval.store.live.progress import queue


def live_queue(visit: Visit) -> Response:
    found = queue(visit.session.ledger, visit.reader, visit.journal, visit.run.id, visit.at)
    waiting = search_evals(visit.standing.evals, visit.standing.names, "", "unresolved", "")
    return visit.render("queue.html", queue=found, waiting=waiting)
