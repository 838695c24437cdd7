"""A bar a model. What is earned is solid, what is unresolved is striped, and a whisker is the
95% interval. No bar has both stripes and a whisker."""

from collections.abc import Sequence

from openeval.core.reporting.charts.canvas import Canvas
from openeval.core.reporting.charts.frames import NO_RESULTS, described, finish, notice
from openeval.core.reporting.charts.labels import fit_apart, text_width
from openeval.core.scoring.scorecard import Scorecard
from openeval.core.scoring.statistics.totals import ModelTotal

BAR = 20
_FIGURES = 108
_NARROW = 560


def totals_chart(
    card: Scorecard, theme: str = "light", framed: bool = False, width: float = 820
) -> str:
    """Draw a bar a model. On a narrow `width`, each name goes above its bar."""
    card = card.shown()
    if not card.models:
        return notice(card, theme, NO_RESULTS, framed)
    canvas, stacked = Canvas(theme), width < _NARROW
    widest = max(text_width(each.model, 13) for each in card.models)
    left = 0 if stacked else min(widest, width * 0.32) + 14
    length, row = width - left - _FIGURES - 8, 54 if stacked else 42
    names = [each.model for each in card.models]
    labels = fit_apart(names, width, 13) if stacked else fit_apart(names, left - 13, 13, 2)
    bottom = row * len(card.models)
    for tick in range(0, 101, 25):
        x = left + length * tick / 100
        canvas.line((x, bottom if stacked else 0), (x, bottom + 4))
        canvas.text(x, bottom + 14, f"{tick}%", 11, "muted", "middle" if x else "start")
    for index, score in enumerate(card.models):
        y = row * (index + 0.5) + (9 if stacked else 0)
        with canvas.tip(described(score)):
            if stacked:
                canvas.text(0, y - 24, labels[index])
                canvas.rect(left, y - BAR / 2, length, BAR, fill="panel")
            else:
                canvas.text(left - 12, y, labels[index], anchor="end")
            score_bar(canvas, score, left, y, length / 100)
            canvas.text(width, y - (7 if score.interval else 0), str(score), 14, "ink", "end", True)
            if score.interval:
                canvas.text(width, y + 9, str(score.interval), 11, "muted", "end")
    bars_legend(canvas, card.models, left, bottom + 40)
    return finish(canvas, card, "Totals", width, bottom + 50, framed)


def score_bar(canvas: Canvas, score: ModelTotal, left: float, y: float, scale: float) -> None:
    """Draw a score's bar, with `scale` pixels a point."""
    earned = score.bounds.lower * scale
    canvas.rect(left, y - BAR / 2, earned, BAR, fill="bar")
    if score.is_unresolved:
        open_range = max(score.bounds.upper * scale - earned, 2)
        canvas.hatch(left + earned, y - BAR / 2 + 0.5, open_range, BAR - 1, "accent")
    if interval := score.interval:
        _whisker(canvas, left + interval.lower * scale, left + interval.upper * scale, y)


def _whisker(canvas: Canvas, start: float, end: float, y: float) -> None:
    path = ((start, y - 5), (start, y + 5), (start, y), (end, y), (end, y - 5), (end, y + 5))
    canvas.line(*path, stroke="ink", stroke_width=1.5)


def bars_legend(canvas: Canvas, scores: Sequence[ModelTotal], x: float, y: float) -> None:
    """Explain the marks that the bars of these scores have."""
    canvas.rect(x, y - 6, 22, 12, fill="bar")
    canvas.text(x + 28, y, "Earned", 11, "muted")
    x += 84
    if any(each.is_unresolved for each in scores):
        canvas.hatch(x, y - 6, 22, 12, "accent")
        canvas.text(x + 28, y, "Unresolved", 11, "muted")
        x += 108
    if any(each.interval for each in scores):
        _whisker(canvas, x, x + 22, y)
        canvas.text(x + 28, y, "95% interval", 11, "muted")
