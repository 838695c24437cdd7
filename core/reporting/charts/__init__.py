"""Charts as SVG, for the viewer, the reports and PNG alike.

They use presentation attributes and no ids, so any number can be inlined in a page under a strict
content security policy. Nothing is told by colour alone.
"""

from typing import Protocol

from openeval.core.reporting.charts.grids import heatmap_chart, scorecard_chart
from openeval.core.reporting.charts.history import Moment, history_chart
from openeval.core.reporting.charts.png import to_png
from openeval.core.reporting.charts.radar import radar_chart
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
"""The charts of a scorecard, by name. A radar with too few rows is drawn as the heatmap."""

__all__ = ["CHARTS", "Moment", "history_chart", "radar_chart", "to_png", "totals_chart"]
