"""The two tables: the scorecard has a column a model, and the heatmap a row a model."""

from openeval.core.reporting.charts.canvas import Canvas
from openeval.core.reporting.charts.frames import (
    NO_CATEGORIES,
    NO_RESULTS,
    described,
    finish,
    notice,
)
from openeval.core.reporting.charts.labels import fit, text_width
from openeval.core.scoring.scorecard import Scorecard, ScoreRow
from openeval.core.scoring.statistics.totals import ModelTotal

_MOST_ROWS = 40
_LEAST_WIDTH = 560
_ROW = 46
_SHADES = 5


def scorecard_chart(card: Scorecard, theme: str = "light", framed: bool = False) -> str:
    """Draw a table with a column a model and a row a category. A star marks who leads a row."""
    card = card.shown()
    if not card.models:
        return notice(card, theme, NO_RESULTS, framed)
    canvas, rows = Canvas(theme), [ScoreRow("Overall", card.models), *card.rows[:_MOST_ROWS]]
    side = min(max(text_width(card.name or card.title, 14, True), 90), 150) + 28
    left = side + min(max(text_width(row.label, 13, True) for row in rows), 200) + 28
    widest = max(text_width(each.model, 12, True) for each in card.models) + 16
    column = min(widest, 200 if len(card.models) < 5 else 136)
    column = max(column, 112, (_LEAST_WIDTH - left) / len(card.models))
    width = left + column * len(card.models)
    top = _headings(canvas, [each.model for each in card.models], left, column)
    bottom = top + _ROW * len(rows)

    canvas.rect(0, top, side, bottom - top, fill="panel")
    name = fit(card.name or card.title, side - 28, 14, min(2 * len(rows), 5), bold=True)
    canvas.text(14, top + 14 + 9 * len(name) if card.rows else top + _ROW / 2, name, 14, bold=True)
    for index, row in enumerate(rows):
        y = top + _ROW * (index + 0.5)
        with canvas.tip(row.label):
            label = fit(row.label, left - side - 28, 13, 2, bold=not index)
            canvas.text(side + 14, y, label, bold=not index)
        for place, (score, leads) in enumerate(zip(row.models, row.leaders, strict=True)):
            with canvas.tip(described(score, row.label)):
                _scorecard_cell(canvas, score, leads, left + column * place, y, column)
        canvas.line((side, y + _ROW / 2), (width, y + _ROW / 2))
    canvas.line((0, top), (width, top), stroke="muted")
    canvas.line((0, bottom), (width, bottom), stroke="muted")

    keys = ["★ leads its row."] if any(any(row.leaders) for row in rows) else []
    if any(score.interval for row in rows for score in row.models):
        keys.append("Under a score is its 95% interval.")
    end = canvas.paragraph(0, bottom + 8, width, " ".join([*keys, _left_out(card)]))
    return finish(canvas, card, "Scorecard", width, end, framed)


def _scorecard_cell(
    canvas: Canvas, score: ModelTotal, leads: bool, x: float, y: float, width: float
) -> None:
    middle = x + width / 2
    if not score.evals:
        canvas.text(middle, y, _absence(score), 11, "muted", "middle")
        return
    if leads:
        canvas.rect(x + 1, y - _ROW / 2 + 2, width - 2, _ROW - 4, fill="lead", rx=4)
    under = "unresolved" if score.percentage is None else str(score.interval or "")
    figure, size = f"{'★ ' if leads else ''}{score}", 12 if score.percentage is None else 14
    canvas.text(middle, y - (7 if under else 0), figure, size, "ink", "middle", leads)
    if under:
        canvas.text(middle, y + 10, under, 10, "muted", "middle")


def heatmap_chart(card: Scorecard, theme: str = "light", framed: bool = False) -> str:
    """Draw a shaded table with a row a model. An unresolved cell is striped, and has no shade."""
    card = card.shown()
    if not card.rows:
        return notice(card, theme, NO_CATEGORIES if card.models else NO_RESULTS, framed)
    canvas, columns = Canvas(theme), card.rows[:_MOST_ROWS]
    left = min(max(text_width(each.model, 13) for each in card.models), 260) + 14
    column = max(112, (_LEAST_WIDTH - left) / len(columns))
    width = left + column * len(columns)
    top = _headings(canvas, [each.label for each in columns], left, column)
    for index, total in enumerate(card.models):
        y = top + 40 * index
        with canvas.tip(total.model):
            canvas.text(left - 12, y + 20, fit(total.model, left - 14, 13, 2), anchor="end")
        for place, each in enumerate(columns):
            with canvas.tip(described(each.models[index], each.label)):
                _heat_cell(canvas, each.models[index], left + column * place, y, column)
    y = top + 40 * len(card.models) + 20
    canvas.text(0, y, "0%", 11, "muted")
    for shade in range(_SHADES):
        canvas.rect(24 + 24 * shade, y - 6, 24, 12, fill=f"heat{shade}")
    canvas.text(150, y, "100%", 11, "muted")
    canvas.hatch(204, y - 6, 22, 12, "muted")
    canvas.text(232, y, f"Unresolved. {_left_out(card)}".rstrip(". "), 11, "muted")
    return finish(canvas, card, "Heatmap", width, y + 10, framed)


def _heat_cell(canvas: Canvas, score: ModelTotal, x: float, y: float, width: float) -> None:
    middle = x + width / 2
    if not score.evals:
        canvas.text(middle, y + 20, _absence(score), 11, "muted", "middle")
    elif score.percentage is None:
        canvas.hatch(x + 1.5, y + 1.5, width - 3, 37, "muted")
        canvas.rect(middle - 46, y + 10, 92, 20, fill="paper", rx=3)
        canvas.text(middle, y + 20, str(score), 12, anchor="middle")
    else:
        shade = min(int(max(score.percentage, 0) * _SHADES / 100), _SHADES - 1)
        canvas.rect(x + 1, y + 1, width - 2, 38, fill=f"heat{shade}", rx=3)
        canvas.text(middle, y + 20, str(score), 13, "paper" if shade > 2 else "ink", "middle")


def _absence(score: ModelTotal) -> str:
    return str(score) if score.is_left_out else "no evals"


def _headings(canvas: Canvas, names: list[str], left: float, column: float) -> float:
    """Returns where they end."""
    labels = [fit(name, column - 12, 12, 3, bold=True) for name in names]
    height = 16 * max(map(len, labels)) + 12
    for place, (name, lines) in enumerate(zip(names, labels, strict=True)):
        with canvas.tip(name):
            x, y = left + column * (place + 0.5), height - 8 - 8 * len(lines)
            canvas.text(x, y, lines, 12, anchor="middle", bold=True)
    return height


def _left_out(card: Scorecard) -> str:
    extra = len(card.rows) - _MOST_ROWS
    return f"{extra:,} more are not shown." if extra > 0 else ""
