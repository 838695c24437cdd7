"""A bar for each value of a key and each model: its score, or how many runs have the value."""

from collections.abc import Callable
from typing import Literal

from openeval.core.reporting.charts.canvas import Canvas
from openeval.core.reporting.charts.frames import NO_RESULTS, described, finish, notice
from openeval.core.reporting.charts.labels import fit_apart, text_width
from openeval.core.reporting.charts.totals import BAR, bars_legend, score_bar
from openeval.core.scoring.scorecard import UNRESOLVED, Scorecard
from openeval.core.scoring.statistics.totals import ModelTotal, runs_of
from openeval.core.text import count

_FIGURES = 112
_NARROW = 560


def slices_chart(
    card: Scorecard,
    measure: Literal["score", "runs"],
    theme: str = "light",
    width: float = 820,
    link: Callable[[str, str], str] | None = None,
) -> str:
    """Draw the rows of a breakdown by a key. `link` gives the address of a row and a model."""
    bars = [(row.name, each) for row in card.rows for each in row.models if runs_of(each)]
    if not bars:
        return notice(card, theme, NO_RESULTS, False)
    names = {each.model: card.names.get(each.model, each.model) for each in card.models}
    canvas, stacked = Canvas(theme), width < _NARROW
    labels = [name if len(names) == 1 else f"{name} · {names[each.model]}" for name, each in bars]
    widest = max(text_width(label[:200], 13) for label in labels)
    left = 0 if stacked else min(widest, width * 0.36) + 14
    length, height = width - left - _FIGURES - 8, 54 if stacked else 42
    fitted = fit_apart(labels, width, 13) if stacked else fit_apart(labels, left - 13, 13, 2)
    most = max(runs_of(each) for _, each in bars)
    for index, (name, score) in enumerate(bars):
        y, runs = height * (index + 0.5) + (9 if stacked else 0), count(runs_of(score), "run")
        tip = f"{described(score, name[:200])}, over {runs}"
        with canvas.tip(tip, link(name, score.model) if link else None):
            canvas.rect(0, height * index, width, height, fill="transparent")
            if stacked:
                canvas.text(0, y - 24, fitted[index])
            else:
                canvas.text(left - 12, y, fitted[index], anchor="end")
            canvas.rect(left, y - BAR / 2, length, BAR, fill="panel")
            if measure == "score":
                _score(canvas, score, left, y, length, width)
            else:
                _count(canvas, name, left, y, max(length * runs_of(score) / most, 2))
                canvas.text(width, y, runs, 14, "ink", "end", True)
    bottom = height * len(bars)
    if measure == "score":
        bars_legend(canvas, [each for _, each in bars], left, bottom + 16)
        bottom += 26
    return finish(canvas, card, f"{measure.capitalize()} by {card.by}", width, bottom, False)


def _score(
    canvas: Canvas, score: ModelTotal, left: float, y: float, length: float, right: float
) -> None:
    if score.evals:
        score_bar(canvas, score, left, y, length / 100)
    canvas.text(right, y - 7, str(score) if score.has_slots else "-", 14, "ink", "end", True)
    canvas.text(right, y + 9, count(runs_of(score), "run"), 11, "muted", "end")


def _count(canvas: Canvas, name: str, left: float, y: float, length: float) -> None:
    if name == UNRESOLVED:
        canvas.hatch(left, y - BAR / 2 + 0.5, length, BAR - 1, "accent")
    else:
        canvas.rect(left, y - BAR / 2, length, BAR, fill="bar")
