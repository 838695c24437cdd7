"""All evals, and one eval by criterion."""

from starlette.responses import Response

from openeval.cli.viewer.eval_list import EvalList
from openeval.cli.viewer.paging import Page
from openeval.cli.viewer.visit import Visit
from openeval.core.benchmark.criteria import category_key
from openeval.core.errors import InputError
from openeval.core.scoring.rows import breakdown
from openeval.core.scoring.scorecard import ranked
from openeval.store.live.navigation import attempts, effort_of
from openeval.store.live.score_cache import ScoresAt
from openeval.store.queries._views import ViewBuilder

_LARGEST_RECORDING_FOR_A_PROMPT = 1 << 20


def evals(visit: Visit) -> Response:
    listed = EvalList(visit)
    page = Page.of(listed.evals(), visit.url.number("page"))
    return visit.render("evals.html", listed=listed, page=page)


def one_eval(visit: Visit) -> Response:
    eval_id, listed = _eval_id(visit), EvalList(visit)
    scores = listed.scores.by_id.get(eval_id)
    models = ranked([scores], clip=False) if scores else []
    names = [each.model for each in models]
    # A star is earned against every model, also those that a filter hides.
    everyone = visit.of_all_models.narrowed(map(category_key, listed.within), ())
    rivals = ranked([everyone.by_id[eval_id]], clip=False) if scores else []
    ids = list(filter(visit.matches, attempts(visit.reader, visit.run, visit.at, eval_id, names)))
    page = Page.of(ids, visit.url.number("page"), 100)
    return visit.render(
        "eval.html",
        eval_id=eval_id,
        listed=listed,
        scores=scores,
        models=models,
        rivals=rivals,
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
