"""Answers requests in turn, each with a transaction and the viewer's cache."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Lock

from starlette.datastructures import QueryParams
from starlette.responses import RedirectResponse, Response

from openeval.cli.viewer.cache import Cache
from openeval.cli.viewer.pages.results import results
from openeval.cli.viewer.templating import compile_templates
from openeval.cli.viewer.url import Url
from openeval.cli.viewer.visit import Later, Visit
from openeval.core.errors import InputError, OpenEvalError
from openeval.store.live.history import sampled
from openeval.store.queries._lookup import NotFound
from openeval.store.session import Session

Handler = Callable[[Visit], Response | Later]

_PAUSE_S = 0.01


class RequestHandler:
    def __init__(self, session: Session) -> None:
        """Reads the log and scores the present, so that the first page is ready."""
        self.session, self._cache, self._turn = session, Cache(), Lock()
        with self._visit(Url("/", QueryParams())) as visit:
            _narrow_to_each_category(visit)
            results(visit)
            self._charted = [step.position for step in sampled(visit.steps)]

    def answer(self, page: Handler, url: Url, seen: str | None = None) -> Response:
        """Answer a request for a page.

        `seen` is the stamp of the page that the browser already shows.
        """
        try:
            with self._visit(url) as visit:
                # The address bar is part of a shared screen. A file has none.
                if visit.where != url.all("where") and "." not in url.path:
                    return RedirectResponse(visit.url.changed(), 303)
                answer = Response(status_code=204) if seen == visit.stamp else page(visit)
        except InputError as error:
            return self._explain(url, error)
        return answer if isinstance(answer, Response) else answer()

    def prepare(self, stopped: Event) -> None:
        """Compiles the other pages and scores the history chart's points, between requests."""
        compile_templates()
        for position in reversed(self._charted):
            if stopped.wait(_PAUSE_S):  # The pause lets a waiting request take its turn.
                return
            url = Url("/", QueryParams(as_of=str(position)))
            # A page that needs the point will meet the same error, and show it.
            with suppress(OpenEvalError), self._visit(url) as visit:
                _narrow_to_each_category(visit)
                visit.card("category")

    def _explain(self, url: Url, error: InputError) -> Response:
        """Say what is wrong with an address, on a page that keeps as much of it as is right."""
        message, elsewhere = str(error), None
        if isinstance(error, NotFound):
            message, elsewhere = error.problem, error.run and url.changed(run=error.run)
        for wrong in ((), ("as_of",), ("as_of", "run")):
            with suppress(InputError), self._visit(url.having(**dict.fromkeys(wrong))) as visit:
                point = url.get("as_of") if wrong == ("as_of",) else None
                message = visit.filter.explained(message)
                return visit.render(
                    "missing.html", 400, message=message, elsewhere=elsewhere, point=point
                )
        raise error

    @contextmanager
    def _visit(self, url: Url) -> Iterator[Visit]:
        # Requests take turns, so the cache is never ahead of a request's transaction.
        with self._turn, self.session.ledger.read() as reader:
            yield Visit(self.session, self._cache, reader, url)


def _narrow_to_each_category(visit: Visit) -> None:
    """Fill the cache with each category's scores.

    The history chart needs them all at once when a category is chosen.
    """
    for category in visit.whole.categories:
        visit.whole.narrowed([category.key], ())
