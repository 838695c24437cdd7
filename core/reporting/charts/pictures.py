"""A chart as a picture of its own. The viewer and `export` both draw theirs here."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from openeval.core.errors import InputError, suggestion
from openeval.core.reporting.charts.grids import heatmap_chart, scorecard_chart
from openeval.core.reporting.charts.radar import FEWEST_SPOKES, TOO_FEW_SPOKES, radar_chart
from openeval.core.reporting.charts.totals import totals_chart
from openeval.core.scoring.scorecard import Scorecard


class Chart(Protocol):
    """Draws a scorecard as SVG."""

    def __call__(self, card: Scorecard, theme: str, framed: bool, width: float = ...) -> str:
        """Return the SVG, no wider than `width`. `framed` adds a title, caveats and provenance."""


CHARTS: dict[str, Chart] = {
    "scorecard": scorecard_chart,
    "totals": totals_chart,
    "radar": radar_chart,
    "heatmap": heatmap_chart,
}
"""The charts of a scorecard, by name."""


def usual_rows(scorecard: Callable[[str | None], Scorecard]) -> Scorecard:
    """Ask `scorecard` for a row a category; failing that, a row a group, if there are several."""
    for by, fewest in (("category", 1), ("group", 2)):
        if len((card := scorecard(by)).rows) >= fewest:
            return card
    return scorecard(None)


def picture(card: Scorecard, chart: str, theme: str) -> str:
    """Draw a chart by name, framed. A radar with too few spokes is a heatmap, and says so."""
    if chart not in CHARTS:
        raise InputError(f"There is no chart '{chart}'. {suggestion(chart, CHARTS)}")
    if chart in ("radar", "heatmap") and not card.rows:
        raise InputError(
            f"A {chart} chart needs categories, and no criterion has one. Add a `Categories:` "
            "line under a criterion's heading, or choose the totals chart."
        )
    if chart == "radar" and len(card.rows) < FEWEST_SPOKES:
        card = replace(card, notes=[*card.notes, f"{TOO_FEW_SPOKES} This is a heatmap instead."])
        chart = "heatmap"
    return CHARTS[chart](card, theme, True)
