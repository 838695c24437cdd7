"""What surrounds a chart: its legend, and as a picture of its own, a title and its provenance."""

from collections.abc import Sequence

from openeval.core.reporting.charts.canvas import Canvas
from openeval.core.reporting.charts.labels import fit, fit_apart, text_width
from openeval.core.scoring.aggregate import ModelScore
from openeval.core.scoring.rows import ScoreRow
from openeval.core.scoring.scorecard import Scorecard

NO_RESULTS = "No results yet."
NO_CATEGORIES = "No criterion has a category yet."
_MARGIN = 24


def finish(
    canvas: Canvas, card: Scorecard, kind: str, width: float, height: float, framed: bool
) -> str:
    """Return a chart's SVG. If `framed`, it gets a title, the caveats and its provenance."""
    totals = "; ".join(f"{each.model} {each}" for each in card.models)
    label = f"{kind} of {card.title}. {totals}"
    if not framed:
        return canvas.svg(label, (-1, -1, width + 2, height + 2))
    canvas.text(0, -26, fit(card.title, width, 18, bold=True), 18, bold=True)
    bottom = height + 10
    for remark in (*card.caveats, " · ".join(filter(None, [card.run, card.provenance]))):
        bottom = canvas.paragraph(0, bottom, width, remark)
    top = -36 - _MARGIN
    return canvas.svg(label, (-_MARGIN, top, width + 2 * _MARGIN, bottom + 18 - top), opaque=True)


def notice(card: Scorecard, theme: str, text: str, framed: bool) -> str:
    """Draw a message in place of a chart that has nothing to show."""
    canvas, width = Canvas(theme), 480
    canvas.rect(0, 0, width, 72, fill="panel", rx=6)
    canvas.text(width / 2, 36, text, fill="muted", anchor="middle")
    return finish(canvas, card, "Empty chart", width, 72, framed)


def series_legend(canvas: Canvas, names: Sequence[str], top: float, width: float) -> float:
    """Draw a legend in as many columns as fit, and return where it ends."""
    widest = min(max(text_width(name, 12) for name in names), 320) + 58
    columns = max(1, int(width // widest))
    step = widest if columns > 1 else width
    labels = fit_apart(names, step - 56, 12)
    for index, name in enumerate(names):
        x, y = index % columns * step, top + 11 + index // columns * 22
        with canvas.tip(name):
            canvas.series_line(index, [(x, y), (x + 36, y)])
            canvas.marker(index, x + 18, y)
            canvas.text(x + 44, y, labels[index], 12)
    return y + 13


def clipping_key(rows: Sequence[ScoreRow]) -> list[str]:
    """Say that a 0 may stand for less, if penalties take any score of these rows below it."""
    is_clipped = any(score.unclipped for row in rows for score in row.models)
    return ["Where penalties take a score below 0, it is shown as 0."] if is_clipped else []


def described(score: ModelScore, where: str = "") -> str:
    """Describe a score for the tip of its mark."""
    figure = f"{score}{' (unresolved)' if score.is_unresolved else ''}"
    name = ", ".join(filter(None, [score.model, where]))
    return f"{name}: {figure if score.has_slots else 'no evals'}"
