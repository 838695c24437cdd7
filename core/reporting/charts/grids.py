"""The two tables: the scorecard has a column a model, and the heatmap a row a model.

Where the columns do not fit the width, they go on in further blocks below.
"""

from collections.abc import Sequence
from math import ceil, inf

from openeval.core.reporting.charts.canvas import Canvas
from openeval.core.reporting.charts.frames import (
    NO_CATEGORIES,
    NO_RESULTS,
    clipping_key,
    described,
    finish,
    notice,
)
from openeval.core.reporting.charts.labels import fit, fit_apart, text_width
from openeval.core.scoring.rows import ScoreRow
from openeval.core.scoring.scorecard import Scorecard
from openeval.core.scoring.statistics.totals import ModelTotal

_MOST_ROWS = 40
_LEAST_WIDTH = 560
_LEAST_COLUMN = 108
_ROW, _HEAT_ROW = 46, 40
_GAP = 18
_SHADES = 5


def scorecard_chart(
    card: Scorecard, theme: str = "light", framed: bool = False, width: float = inf
) -> str:
    """Draw a table with a column a model and a row a category, no wider than `width`."""
    card = card.shown()
    if not card.models:
        return notice(card, theme, NO_RESULTS, framed)
    canvas, rows = Canvas(theme), [card.overall, *card.rows[:_MOST_ROWS]]
    names, title = [each.model for each in card.models], card.name or card.title
    # A page names the benchmark itself, and needs the room for scores.
    side = min(max(text_width(title, 14, True), 90), 150) + 28 if width == inf else 0
    indent = 14 if side else 0
    widest = max(text_width(row.label, 13, True) for row in rows)
    left = side + indent + min(widest + 14, 214, width / 3)
    labels = fit_apart([row.label for row in rows], left - side - indent - 8, 13, 2)
    wanted = max(text_width(name, 12, True) for name in names) + 16
    columns = _Columns(names, left, min(wanted, 200 if len(names) < 5 else 136), width)
    bottom: float = -_GAP
    for block in columns.blocks:
        top, right = columns.headings(canvas, block, bottom + _GAP), columns.x(block, block.stop)
        bottom = top + _ROW * len(rows)
        if side:
            canvas.rect(0, top, side, bottom - top, fill="panel")
            lines = fit(title, side - 28, 14, min(2 * len(rows), 5), bold=True)
            y = top + 14 + 9 * len(lines) if card.rows else top + _ROW / 2
            canvas.text(14, y, lines, 14, bold=True)
        for index, row in enumerate(rows):
            y, leaders = top + _ROW * (index + 0.5), row.leaders
            with canvas.tip(row.label):
                canvas.text(side + indent, y, labels[index], bold=not index)
            for place in block:
                score, x = row.models[place], columns.x(block, place)
                with canvas.tip(described(score, row.label)):
                    _scorecard_cell(canvas, score, leaders[place], x, y, columns.each)
            canvas.line((side, y + _ROW / 2), (right, y + _ROW / 2))
        canvas.line((0, top), (right, top), stroke="muted")
        canvas.line((0, bottom), (right, bottom), stroke="muted")

    keys = [*_star_key(rows, "row"), *clipping_key(rows)]
    if any(score.interval for row in rows for score in row.models):
        keys.append("Under a score is its 95% interval.")
    end = canvas.paragraph(0, bottom + 8, columns.width, " ".join([*keys, *_left_out(card)]))
    return finish(canvas, card, "Scorecard", columns.width, end, framed)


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
    figure, size = _figure(score, leads), 12 if score.percentage is None else 14
    canvas.text(middle, y - (7 if under else 0), figure, size, "ink", "middle", leads)
    if under:
        canvas.text(middle, y + 10, under, 10, "muted", "middle")


def heatmap_chart(
    card: Scorecard, theme: str = "light", framed: bool = False, width: float = inf
) -> str:
    """Draw a shaded table with a row a model, no wider than `width`. Unresolved is striped."""
    card = card.shown()
    if not card.rows:
        return notice(card, theme, NO_CATEGORIES if card.models else NO_RESULTS, framed)
    canvas, parts = Canvas(theme), [card.overall, *card.rows[:_MOST_ROWS]]
    names = [each.model for each in card.models]
    left = min(max(text_width(name, 13) for name in names) + 14, 274, width / 3)
    labels = fit_apart(names, left - 13, 13, 2)
    columns = _Columns([each.label for each in parts], left, 112, width)
    bottom: float = -_GAP
    for block in columns.blocks:
        top = columns.headings(canvas, block, bottom + _GAP)
        bottom = top + _HEAT_ROW * len(names)
        for index, name in enumerate(names):
            with canvas.tip(name):
                canvas.text(left - 12, top + _HEAT_ROW * (index + 0.5), labels[index], anchor="end")
        for place in block:
            part, x = parts[place], columns.x(block, place)
            for index, (score, leads) in enumerate(zip(part.models, part.leaders, strict=True)):
                y = top + _HEAT_ROW * index
                with canvas.tip(described(score, part.label)):
                    _heat_cell(canvas, score, leads and place > 0, x, y, columns.each)
    y = bottom + 20
    canvas.text(0, y, "0%", 11, "muted")
    for shade in range(_SHADES):
        canvas.rect(24 + 24 * shade, y - 6, 24, 12, fill=f"heat{shade}")
    canvas.text(150, y, "100%", 11, "muted")
    if any(score.evals and score.percentage is None for each in parts for score in each.models):
        canvas.hatch(204, y - 6, 22, 12, "muted")
        canvas.text(232, y, "Unresolved", 11, "muted")
    keys = " ".join([*_star_key(parts[1:], "column"), *clipping_key(parts), *_left_out(card)])
    end = canvas.paragraph(0, y + 14, columns.width, keys)
    return finish(canvas, card, "Heatmap", columns.width, end, framed)


def _heat_cell(
    canvas: Canvas, score: ModelTotal, leads: bool, x: float, y: float, width: float
) -> None:
    middle, figure = x + width / 2, _figure(score, leads)
    if not score.evals:
        canvas.text(middle, y + 20, _absence(score), 11, "muted", "middle")
    elif score.percentage is None:
        canvas.hatch(x + 1.5, y + 1.5, width - 3, 37, "muted")
        plate = text_width(figure, 12) + 8
        canvas.rect(middle - plate / 2, y + 10, plate, 20, fill="paper", rx=3)
        canvas.text(middle, y + 20, figure, 12, anchor="middle")
    else:
        shade = min(int(max(score.percentage, 0) * _SHADES / 100), _SHADES - 1)
        canvas.rect(x + 1, y + 1, width - 2, 38, fill=f"heat{shade}", rx=3)
        canvas.text(middle, y + 20, figure, 13, "paper" if shade > 2 else "ink", "middle", leads)


class _Columns:
    """Columns of equal width to the right of `left`, in as few blocks as keep within `most`."""

    def __init__(self, names: Sequence[str], left: float, wanted: float, most: float) -> None:
        count, room = len(names), most - left
        fitting = max(1, int(min(room / _LEAST_COLUMN, count)))
        abreast = ceil(count / ceil(count / fitting))
        self.blocks = [range(at, min(at + abreast, count)) for at in range(0, count, abreast)]
        self.each = min(max(wanted, _LEAST_COLUMN, (_LEAST_WIDTH - left) / abreast), room / abreast)
        self.width = left + self.each * abreast
        self._names, self._left = names, left
        self._labels = fit_apart(names, self.each - 12, 12, 3, bold=True)

    def x(self, block: range, place: int) -> float:
        """Return where a column starts."""
        return self._left + self.each * (place - block.start)

    def headings(self, canvas: Canvas, block: range, top: float) -> float:
        """Draw a block's headings, and return where they end."""
        end = top + 16 * max(len(self._labels[place]) for place in block) + 12
        for place in block:
            lines, x = self._labels[place], self.x(block, place) + self.each / 2
            with canvas.tip(self._names[place]):
                canvas.text(x, end - 8 - 8 * len(lines), lines, 12, anchor="middle", bold=True)
        return end


def _figure(score: ModelTotal, leads: bool) -> str:
    return f"★ {score}" if leads else str(score)


def _absence(score: ModelTotal) -> str:
    return str(score) if score.is_left_out else "no evals"


def _star_key(rows: Sequence[ScoreRow], line: str) -> list[str]:
    key = f"★ leads its {line}. That alone does not make a difference real."
    return [key] if any(any(row.leaders) for row in rows) else []


def _left_out(card: Scorecard) -> list[str]:
    extra = len(card.rows) - _MOST_ROWS
    return [f"{extra:,} more are not shown."] if extra > 0 else []
