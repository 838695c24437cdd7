"""The viewer's writes: a person's score or label, by the commands that the CLI calls."""

from collections.abc import Callable
from copy import copy

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response

from openeval.cli.viewer.pages.labelling import give_label
from openeval.cli.viewer.templating import render
from openeval.core.errors import InputError, OpenEvalError
from openeval.store.commands.override import override
from openeval.store.queries._lookup import NotFound, is_selected, own_record
from openeval.store.session import Session

_LARGEST_FORM = 1 << 20


async def submit(request: Request) -> Response:
    """Set or lift an override."""
    return await _write(request, _override, "overridden")


async def submit_label(request: Request) -> Response:
    """Record a label."""
    return await _write(request, give_label, "labelled")


async def _write(
    request: Request, apply: Callable[[Session, QueryParams], None], event: str
) -> Response:
    """A refusal goes back into the form, so that what was typed is kept."""
    try:
        session, form = copy(request.app.state.session), await _form(request)
        session.run_name = form.get("run") or session.run_name
        await run_in_threadpool(apply, session, form)
    except OpenEvalError as error:
        message = error.problem if isinstance(error, NotFound) else str(error)
        return render("refusal.html", 422, message=message)
    return Response(status_code=204, headers={"HX-Trigger": event})


async def _form(request: Request) -> QueryParams:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_FORM:
            raise InputError("The reason is too long.")
    return QueryParams(bytes(body))


def _override(session: Session, form: QueryParams) -> None:
    target = (form.get("eval_run", ""), form.get("criterion", ""))
    reason = form.get("reason", "").strip() or None
    if form.get("lift"):
        override(session, *target, reason=reason, lift=True)
        return
    if not reason:
        raise InputError("An override needs a reason. Say why the score should change.")
    with session.ledger.read() as reader:
        run = session.require_run(reader)
        if not is_selected(reader, run.id, own_record(reader, run, target[0])[0]):
            raise InputError(
                "This attempt is not selected, so an override would move no score. "
                "Open its eval, and override the attempt that counts."
            )
    override(session, *target, form.get("value", ""), reason=reason)
