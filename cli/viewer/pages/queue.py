"""The work in progress."""

from starlette.responses import Response

from openeval.cli.viewer.visit import Visit
from openeval.store.live.eval_search import search_evals
from openeval.store.live.progress import queue


def live_queue(visit: Visit) -> Response:
    found = queue(visit.session.ledger, visit.reader, visit.operations, visit.run.id, visit.at)
    waiting = search_evals(visit.scores.evals, visit.scores.names, "", "unresolved", "")
    return visit.render("queue.html", queue=found, waiting=waiting)
