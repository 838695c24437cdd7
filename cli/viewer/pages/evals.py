"""All evals, and one eval by criterion."""

from starlette.responses import Response

from openeval.cli.viewer.paging import Page
from openeval.cli.viewer.visit import Visit
from openeval.core.errors import InputError
from openeval.core.scoring.scorecard import NO_GROUP, breakdown, ranked
from openeval.store.live.eval_search import search_evals
from openeval.store.live.navigation import attempts, effort_of
from openeval.store.live.score_cache import ScoresAt
from openeval.store.queries._views import ViewBuilder

_LARGEST_RECORDING_FOR_A_PROMPT = 1 << 20


def evals(visit: Visit) -> Response:
    url, found = visit.url, visit.scores.evals
    if group := url.get("group"):
        names = {n for n in visit.scores.groups if group in (n, url.stand_in(n, "group"))}
        found = [each for each in found if (each.group or NO_GROUP) in names]
    found = search_evals(found, visit.models, url.get("q"), url.get("show"), url.get("order"))
    return visit.render("evals.html", page=Page.of(found, url.number("page")))


def one_eval(visit: Visit) -> Response:
    eval_id = _eval_id(visit)
    scores = visit.scores.by_id.get(eval_id)
    models = ranked([scores], clip=False) if scores else []
    names = [each.model for each in models]
    ids = attempts(visit.reader, visit.run, visit.at, eval_id, names)
    page = Page.of(ids, visit.url.number("page"), 100)
    return visit.render(
        "eval.html",
        eval_id=eval_id,
        scores=scores,
        models=models,
        rows=breakdown([scores], "criterion", names) if scores else [],
        resolved=ScoresAt(visit.whole.definition, [scores] if scores else []).resolved,
        effort=effort_of(visit.reader, ids, visit.at),
        page=page,
        runs=ViewBuilder(visit.reader, visit.run, visit.at).summaries(page.items),
        prompt=None if visit.url.private else _prompt(visit, ids[:1]),
    )


def _eval_id(visit: Visit) -> str:
    """An eval is named by its id, or by the stand-in that the privacy switch gives it."""
    name, known = visit.url.get("id"), visit.whole.by_id
    if name in known:
        return name
    for eval_id in known:
        if visit.url.stand_in(eval_id) == name:
            return eval_id
    raise InputError(f"This run has no eval '{name}' at position {visit.at}.")


def _prompt(visit: Visit, ids: list[str]) -> str | None:
    run = next(iter(visit.reader.eval_runs(ids).values()), None)
    if run and run.size < _LARGEST_RECORDING_FOR_A_PROMPT:
        return visit.recording(run.recording).prompt
    return None
