"""Who won: the totals, the scorecard and the categories, on a page or as a file."""

from starlette.responses import Response

from openeval.cli.viewer.formats import CHART_WIDTHS
from openeval.cli.viewer.visit import Visit
from openeval.core.codec import strict_json
from openeval.core.errors import InputError, suggestion
from openeval.core.models.wallet import JUDGES
from openeval.core.reporting.charts import CHARTS, radar_chart, to_png, totals_chart
from openeval.core.reporting.charts.radar import FEWEST_SPOKES
from openeval.core.scoring.hidden_models import contest_among_all
from openeval.core.scoring.scorecard import usual_rows
from openeval.core.slicing.filters import parse_filter
from openeval.store.live.efforts import Effort

_FEWEST_CRITERIA = 3
_MOST_GROUPS = 40


def results(visit: Visit) -> Response:
    card = visit.corrected(usual_rows(visit.card))
    grouped = card.by == "category" and len(visit.scores.groups) > 1
    efforts = visit.operations.efforts(visit.reader, visit.run, visit.at)
    judging = efforts.pop(JUDGES, Effort())
    return visit.render(
        "results.html",
        card=card,
        groups=visit.card("group") if grouped else None,
        most_groups=_MOST_GROUPS,
        charts={name: totals_chart(card, "auto", width=w) for name, w in CHART_WIDTHS.items()},
        comparison=contest_among_all(visit.scores.contest, visit.of_all_models.contest),
        is_by_outcome=any(each.key.is_outcome for each in parse_filter(visit.where)),
        efforts=efforts,
        candidates=Effort.total(efforts.values()),
        judging=judging,
        total=Effort.total([judging, *efforts.values()]),
        duration=visit.operations.duration_ms(visit.run, visit.at),
    )


def categories(visit: Visit) -> Response:
    card = visit.card("category")
    sizes = {each.name: each for each in visit.scores.categories}
    return visit.render(
        "categories.html",
        card=card.sorted_by(visit.url.get("sort")),
        radars={name: radar_chart(card, "auto", width=w) for name, w in CHART_WIDTHS.items()},
        fewest_spokes=FEWEST_SPOKES,
        sizes=sizes,
        thin=[row.name for row in card.rows if sizes[row.name].criteria < _FEWEST_CRITERIA],
        fewest=_FEWEST_CRITERIA,
    )


def image(visit: Visit) -> Response:
    name = visit.url.get("chart")
    if name not in CHARTS:
        raise InputError(f"There is no chart '{name}'. {suggestion(name, CHARTS)}")
    card = visit.card("group") if visit.url.get("by") == "group" else usual_rows(visit.card)
    theme = "dark" if visit.url.get("theme") == "dark" else "light"
    png = to_png(CHARTS[name](card.sorted_by(visit.url.get("sort")), theme, True))
    return _download(png, "image/png", f"{name}-{card.position}.png")


def as_json(visit: Visit) -> Response:
    card = visit.corrected(visit.card("category"))
    return _download(strict_json(card), "application/json", f"scores-{card.position}.json")


def _download(content: bytes | str, kind: str, name: str) -> Response:
    return Response(content, 200, {"Content-Disposition": f'attachment; filename="{name}"'}, kind)
