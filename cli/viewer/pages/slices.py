"""The score and the count of runs for each value of a key, and the runs behind each bar."""

from collections.abc import Callable
from dataclasses import replace

from starlette.responses import Response

from openeval.cli.viewer.formats import CHART_WIDTHS
from openeval.cli.viewer.paging import Page
from openeval.cli.viewer.visit import Visit
from openeval.cli.viewer.where import AddressFilter
from openeval.core.errors import InputError
from openeval.core.reporting.charts.slices import slices_chart
from openeval.core.slicing.filters import Condition, parse_key
from openeval.store.queries._views import ViewBuilder
from openeval.store.queries.facts import RunFacts
from openeval.store.queries.slices import Slice

_BARS_A_PAGE = 40


def _filtered(
    page: Callable[[Visit, Slice, AddressFilter], Response],
) -> Callable[[Visit], Response]:
    """Give a page the slice that its address names. After a slip, the conditions stay editable."""

    def answer(visit: Visit) -> Response:
        facts = RunFacts(visit.reader, visit.run, visit.at)
        try:
            where = AddressFilter(visit.url, facts)
            if where.redirect:
                return where.redirect
            return page(visit, Slice(facts, where.conditions, visit.categories, visit.shows), where)
        except InputError as error:
            return visit.render("where_error.html", 400, message=str(error))

    return answer


@_filtered
def slices(visit: Visit, part: Slice, where: AddressFilter) -> Response:
    """Chart the key that `by` names, or else the first that the run offers."""
    url, keys = visit.url, part.facts.useful_keys()
    key = parse_key(url.get("by")) if url.get("by") else keys[0]
    card = part.scorecard(key)
    page = Page.of(card.rows, url.number("page"), _BARS_A_PAGE // (len(card.models) or 1) or 1)
    rows = [replace(row, name=where.shown(key, row.name)) for row in page.items]
    card = replace(where.discreet(card), rows=rows)

    def link(name: str, model: str) -> str:
        chosen = [*where.texts, str(Condition(key, "=", name))]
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
def slice_runs(visit: Visit, part: Slice, where: AddressFilter) -> Response:
    """List the slots that the filter keeps, also those that are not recorded yet."""
    facts = part.facts
    page = Page.of(sorted(part.match.places, key=facts.keys.__getitem__), visit.url.number("page"))
    ids = [name for place in page.items if (name := facts.eval_runs[place])]
    runs = {run.id: run for run in ViewBuilder(visit.reader, visit.run, visit.at).summaries(ids)}
    return visit.render(
        "slice_runs.html",
        card=where.discreet(part.scorecard()),
        slots=[(facts.keys[place], runs.get(facts.eval_runs[place] or "")) for place in page.items],
        page=page,
    )
