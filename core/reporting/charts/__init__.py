"""Charts as SVG, for the viewer, the reports and PNG alike.

They use presentation attributes and no ids, so any number can be inlined in a page under a strict
content security policy. Nothing is told by colour alone.
"""

from openeval.core.reporting.charts.history import Moment, history_chart
from openeval.core.reporting.charts.pictures import CHARTS, picture, usual_rows
from openeval.core.reporting.charts.png import to_png
from openeval.core.reporting.charts.radar import FEWEST_SPOKES, radar_chart
from openeval.core.reporting.charts.totals import totals_chart

__all__ = [
    "CHARTS",
    "FEWEST_SPOKES",
    "Moment",
    "history_chart",
    "picture",
    "radar_chart",
    "to_png",
    "totals_chart",
    "usual_rows",
]
