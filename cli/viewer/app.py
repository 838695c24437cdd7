"""The routes, and the page for an error."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from openeval.cli.viewer.guards import Guards, TokenCheck
from openeval.cli.viewer.pages import (
    compare,
    eval_run,
    evals,
    files,
    history,
    judgments,
    labelling,
    queue,
    receipts,
    results,
    review,
    runs,
    search,
    search_steps,
    slices,
    trace,
)
from openeval.cli.viewer.requests import Handler, RequestHandler
from openeval.cli.viewer.templating import render
from openeval.cli.viewer.url import Url
from openeval.core.errors import InputError, OpenEvalError
from openeval.core.events.secrets import mask_keys

PAGES: dict[str, Handler] = {
    "/": results.results,
    "/categories": results.categories,
    "/image.png": results.image,
    "/scores.json": results.as_json,
    "/slices": slices.slices,
    "/slices/runs": slices.slice_runs,
    "/compare": compare.compare,
    "/evals": evals.evals,
    "/eval": evals.one_eval,
    "/run": trace.trace,
    "/run/text": trace.whole_text,
    "/run/metrics": eval_run.metrics,
    "/run/judgments": eval_run.judgments,
    "/run/files": files.files,
    "/search": search.search,
    "/run/step": search_steps.step,
    "/run/file": files.whole_file,
    "/run/receipts": receipts.of_run,
    "/judgment": judgments.judgment,
    "/judgment/file": receipts.artifact,
    "/judgment/source": judgments.source_file,
    "/history": history.history,
    "/changes": history.changes,
    "/changes/causes": history.causes,
    "/changes/file": history.edited_file,
    "/label": labelling.labelling,
    "/queue": queue.live_queue,
    "/runs": runs.runs,
}


def create_app(handler: RequestHandler, token: str, port: int) -> ASGIApp:
    """Make the viewer, which answers only those who show `token`."""
    keys = handler.session.secrets()

    def route(path: str, page: Handler) -> Route:
        def endpoint(request: Request) -> Response:
            url = Url(path, request.query_params)
            response = handler.answer(page, url, request.headers.get("x-seen"))
            if response.media_type != "image/png":
                # The store may hold a key from before it was known.
                response.body = mask_keys(bytes(response.body), keys)
            return response

        return Route(path, endpoint)

    app = Starlette(
        routes=[
            *(route(path, page) for path, page in PAGES.items()),
            Route("/override", review.submit, methods=["POST"]),
            Route("/label", review.submit_label, methods=["POST"]),
            Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))),
        ],
        exception_handlers={OpenEvalError: _explain, HTTPException: _explain},
    )
    app.state.session = handler.session
    return Guards(TokenCheck(app, token, port))


def _explain(request: Request, error: Exception) -> Response:
    status, message = 400 if isinstance(error, InputError) else 500, str(error)
    if isinstance(error, HTTPException):
        status, message = error.status_code, f"{error.detail}."
    url = Url("/", request.query_params)
    return render("error.html", status, url=url, message=message)
