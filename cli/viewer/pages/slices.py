"""The score and the count of runs for each value of a key, and the runs behind each bar."""

from collections.abc import Callable
from dataclasses import replace

from starlette.responses import Response

from openeval.cli.viewer.formats import CHART_WIDTHS
from openeval.cli.viewer.paging import Page
from openeval.cli.viewer.visit import Visit
from openeval.core.errors import InputError
from openeval.core.reporting.charts.slices import slices_chart
from openeval.core.slicing.filters import Condition, parse_filter, parse_key
from openeval.core.text import natural
from openeval.store.queries._views import ViewBuilder
from openeval.store.queries.slices import Slice

_BARS_A_PAGE = 40


def _filtered(page: Callable[[Visit, Slice], Response]) -> Callable[[Visit], Response]:
    """Give a page the slice that its address names. After a slip, the conditions stay editable."""

    def answer(visit: Visit) -> Response:
        try:
            conditions = parse_filter(visit.filter.meant())
            return page(visit, Slice(visit.facts, conditions, visit.categories, visit.shows))
        except InputError as error:
            return visit.render("where_error.html", 400, message=visit.filter.explained(str(error)))

    return answer


@_filtered
def slices(visit: Visit, part: Slice) -> Response:
    """Chart the key that `by` names, or else the first that the run offers."""
    url, keys = visit.url, part.facts.useful_keys()
    key = parse_key(url.get("by")) if url.get("by") else keys[0]
    card = part.scorecard(key)
    page = Page.of(card.rows, url.number("page"), _BARS_A_PAGE // (len(card.models) or 1) or 1)
    rows = [replace(row, name=visit.filter.shown(key, row.name)) for row in page.items]
    card = replace(visit.filter.discreet(card), rows=rows)

    def link(name: str, model: str) -> str:
        chosen = [*visit.where, str(Condition(key, "=", name))]
        chosen += [f"model={model}"] * (len(card.models) > 1)
        return url.to("/slices/runs", where=list(dict.fromkeys(chosen)), by=str(key))

    charts = {
        measure: {n: slices_chart(card, measure, "auto", w, link) for n, w in CHART_WIDTHS.items()}
        for measure in (("runs", "score") if key.is_outcome else ("score",))
    }
    return visit.render(
        "slices.html",
        card=card,
        keys=list(map(str, dict.fromkeys([*keys, key]))),
        charts=charts,
        table=card.shown().slices_table(),
        page=page,
    )


@_filtered
def slice_runs(visit: Visit, part: Slice) -> Response:
    """List the slots that the filter keeps, also those that are not recorded yet."""
    facts = part.facts
    # As Evals orders them, which is how Next and Previous go through them.
    places = sorted(part.match.places, key=lambda n: (natural(facts.keys[n].eval), facts.keys[n]))
    page = Page.of(places, visit.url.number("page"))
    ids = [name for place in page.items if (name := facts.eval_runs[place])]
    runs = {run.id: run for run in ViewBuilder(visit.reader, visit.run, visit.at).summaries(ids)}
    return visit.render(
        "slice_runs.html",
        card=visit.filter.discreet(part.scorecard()),
        slots=[(facts.keys[place], runs.get(facts.eval_runs[place] or "")) for place in page.items],
        page=page,
    )
