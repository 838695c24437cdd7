"""A spoke a category. A few models share one web; more get one each, so that all stay legible."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil, cos, pi, sin

from openeval.core.reporting.charts.canvas import Canvas, Point, series_colour
from openeval.core.reporting.charts.frames import (
    NO_CATEGORIES,
    NO_RESULTS,
    clipping_key,
    described,
    finish,
    notice,
    series_legend,
)
from openeval.core.reporting.charts.grids import heatmap_chart
from openeval.core.reporting.charts.labels import fit_apart
from openeval.core.scoring.rows import ScoreRow
from openeval.core.scoring.scorecard import Scorecard

FEWEST_SPOKES = 3
_MOST_SHARING = 4
_MOST_SPOKES = 16
_LARGE, _SMALL = 640, 330


def radar_chart(
    card: Scorecard, theme: str = "light", framed: bool = False, width: float = 990
) -> str:
    """Draw a spoke a category. `width` is the most that it may take, down to one small web's."""
    card = card.shown()
    if not card.rows:
        return notice(card, theme, NO_CATEGORIES if card.models else NO_RESULTS, framed)
    if len(card.rows) < FEWEST_SPOKES:
        why = f"A radar takes at least {FEWEST_SPOKES} categories, so this is a heatmap."
        return heatmap_chart(replace(card, notes=[*card.notes, why]), theme, framed, width)
    canvas, rows = Canvas(theme), card.rows[:_MOST_SPOKES]
    names = [each.model for each in card.models]
    if len(names) <= _MOST_SHARING and width >= _LARGE:
        width = _LARGE
        web = _Web(canvas, rows, (width / 2, 196), 150)
        web.draw(label_width=150, size=12)
        for index in range(len(names)):
            web.plot(index)
        bottom = series_legend(canvas, names, 400, width)
    else:
        columns = min(max(1, int(width // _SMALL)), len(names))
        labels = fit_apart(names, 310, 12, bold=True)
        width, bottom = columns * _SMALL, 262 * ceil(len(names) / columns)
        for index, name in enumerate(names):
            x, top = _SMALL * (index % columns + 0.5), 262 * (index // columns)
            with canvas.tip(name):
                canvas.text(x, top + 10, labels[index], 12, "ink", "middle", True)
            web = _Web(canvas, rows, (x, top + 134), 76)
            web.draw(label_width=76, size=10)
            web.plot(index)
    keys = ["The centre is 0% and the rim 100%.", *clipping_key(rows)]
    if any(score.evals and score.percentage is None for row in rows for score in row.models):
        keys.append("A band between hollow marks is an unresolved range.")
    if len(card.rows) > len(rows):
        keys.append(f"{len(card.rows) - len(rows):,} more are not shown.")
    bottom = canvas.paragraph(0, bottom + 4, width, " ".join(keys))
    return finish(canvas, card, "Radar chart", width, bottom, framed)


class _Web:
    def __init__(
        self, canvas: Canvas, rows: Sequence[ScoreRow], centre: Point, radius: float
    ) -> None:
        self._canvas, self._rows, self._centre, self._radius = canvas, rows, centre, radius

    def draw(self, label_width: float, size: float) -> None:
        canvas, (x, y) = self._canvas, self._centre
        for ring in (0.25, 0.5, 0.75, 1):
            canvas.add("circle", cx=x, cy=y, r=self._radius * ring, fill="none", stroke="rule")
        names = [row.label for row in self._rows]
        labels = fit_apart(names, label_width, size, 2 if len(names) < 11 else 1)
        for spoke, (name, lines) in enumerate(zip(names, labels, strict=True)):
            canvas.line(self._centre, self._at(spoke, 100))
            at_x, at_y = self._at(spoke, 100 + 1300 / self._radius)
            anchor = "middle" if abs(at_x - x) < 1 else "start" if at_x > x else "end"
            outwards = (at_y - y) / self._radius * size * (len(lines) - 0.6) / 2
            with canvas.tip(name):
                canvas.text(at_x, at_y + outwards, lines, size, "muted", anchor)

    def plot(self, model: int) -> None:
        """Draw one model's shape. A category with no known score gets no corner, not one at 0."""
        canvas, colour = self._canvas, series_colour(model)
        scores = [row.models[model] for row in self._rows]
        corners = [self._at(i, s.bounds.lower) for i, s in enumerate(scores) if s.bounds.coverage]
        canvas.polygon(corners, fill=colour, fill_opacity=0.1)
        canvas.series_line(model, corners + corners[:1] if len(corners) > 2 else corners)
        for spoke, score in enumerate(scores):
            lower, upper = self._at(spoke, score.bounds.lower), self._at(spoke, score.bounds.upper)
            if score.evals:
                with canvas.tip(described(score, self._rows[spoke].label)):
                    canvas.span(model, lower, upper if score.percentage is None else None)

    def _at(self, spoke: int, percent: float) -> Point:
        angle, reach = 2 * pi * spoke / len(self._rows), self._radius * max(percent, 0) / 100
        return self._centre[0] + reach * sin(angle), self._centre[1] - reach * cos(angle)
