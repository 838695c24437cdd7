"""Charts as SVG, for the viewer, the reports and PNG alike.

They use presentation attributes and no ids, so any number can be inlined in a page under a strict
content security policy. Nothing is told by colour alone.
"""

from collections.abc import Callable

from openeval.core.reporting.charts.grids import heatmap_chart, scorecard_chart
from openeval.core.reporting.charts.history import Moment, history_chart
from openeval.core.reporting.charts.png import to_png
from openeval.core.reporting.charts.radar import radar_chart
from openeval.core.reporting.charts.totals import totals_chart
from openeval.core.scoring.scorecard import Scorecard

CHARTS: dict[str, Callable[[Scorecard, str, bool], str]] = {
    "scorecard": scorecard_chart,
    "totals": totals_chart,
    "radar": radar_chart,
    "heatmap": heatmap_chart,
}
"""Each takes a scorecard, a theme, and whether to frame the chart as a picture of its own."""

__all__ = ["CHARTS", "Moment", "history_chart", "radar_chart", "to_png", "totals_chart"]
