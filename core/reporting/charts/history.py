"""Scores over time. Moments are evenly spaced, because edits come in bursts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from math import ceil

from openeval.core.reporting.charts.canvas import Canvas
from openeval.core.reporting.charts.frames import NO_RESULTS, notice, series_legend
from openeval.core.reporting.charts.labels import fit_apart
from openeval.core.scoring.aggregate import ModelScore
from openeval.core.scoring.scorecard import Scorecard

_LEFT, _TOP, _BOTTOM = 44, 10, 270
_LABEL = 112
_MOSTLY = 80


@dataclass(frozen=True)
class Moment:
    """The models' scores at one position."""

    position: int
    time: int
    """In microseconds since 1970."""
    models: Sequence[ModelScore]
    label: str = ""


def history_chart(
    moments: Sequence[Moment],
    theme: str = "light",
    current: int | None = None,
    link: Callable[[int], str] | None = None,
    width: float = 820,
) -> str:
    """Draw scores over time. `current` is a position to mark; `link` gives a position's URL."""
    names = list(dict.fromkeys(s.model for each in reversed(moments) for s in each.models))
    if not names:
        return notice(Scorecard(run=None, position=0, head=""), theme, NO_RESULTS, False)
    canvas, step = Canvas(theme), (width - _LEFT) / len(moments)
    xs = [_LEFT + step * (index + 0.5) for index in range(len(moments))]
    reached = [x for x, each in zip(xs, moments, strict=True) if each.position <= (current or -1)]
    if reached:
        band = min(step, 44)
        canvas.rect(reached[-1] - band / 2, 0, band, _BOTTOM + _TOP, fill="lead", rx=4)
    _axes(canvas, moments, xs, step, width)
    by_model = [{s.model: s for s in each.models if s.evals} for each in moments]
    for series, name in enumerate(names):
        # Side by side, so that equal scores do not hide each other.
        shift = (series - (len(names) - 1) / 2) * min(3, step / 2 / len(names))
        track = [(x + shift, at[name]) for x, at in zip(xs, by_model, strict=True) if name in at]
        _series(canvas, series, track, every_mark=step > 12)
    for x, each in zip(xs, moments, strict=True):
        with canvas.tip(_described(each), link(each.position) if link else None):
            canvas.rect(x - step / 2, 0, step, _BOTTOM + _TOP, fill="paper", fill_opacity=0)
    bottom = series_legend(canvas, names, _BOTTOM + 50, width)
    if any(score.percentage is None for at in by_model for score in at.values()):
        key = "A band between hollow marks is an unresolved range."
        bottom = canvas.paragraph(0, bottom + 4, width, key)
    return canvas.svg(f"Scores over time. {_described(moments[-1])}", (-1, -1, width + 2, bottom))


def _axes(
    canvas: Canvas, moments: Sequence[Moment], xs: list[float], step: float, width: float
) -> None:
    for tick in range(0, 101, 25):
        canvas.line((_LEFT, _y(tick)), (width, _y(tick)))
        canvas.text(_LEFT - 8, _y(tick), f"{tick}%", 11, "muted", "end")
    stride = ceil(_LABEL / step)
    marked = range(stride // 2, len(moments) - (stride - 1) // 2, stride)
    names = [moments[index].label or f"Position {moments[index].position}" for index in marked]
    for index, name in zip(marked, fit_apart(names, stride * step - 10, 11), strict=True):
        each, x = moments[index], min(xs[index], width - _LABEL / 2 + 8)
        canvas.line((xs[index], _BOTTOM), (xs[index], _BOTTOM + 6), stroke="muted")
        canvas.text(x, _BOTTOM + 19, name, 11, "ink", "middle")
        canvas.text(x, _BOTTOM + 34, _when(each), 10, "muted", "middle")


def _series(
    canvas: Canvas, series: int, track: list[tuple[float, ModelScore]], every_mark: bool
) -> None:
    """Draw one model's line. It breaks where much is unresolved, which would look like a fall."""
    for known, stretch in groupby(track, lambda point: point[1].bounds.coverage >= _MOSTLY):
        points = [((x, _y(score.bounds.lower)), score) for x, score in stretch]
        if known:
            canvas.series_line(series, [point for point, _ in points])
        for index, ((x, y), score) in enumerate(points):
            if score.percentage is None:
                canvas.span(series, (x, y), (x, _y(score.bounds.upper)))
            elif every_mark or index in (0, len(points) - 1):
                canvas.marker(series, x, y)


def _y(percent: float) -> float:
    return _BOTTOM - (_BOTTOM - _TOP) * percent / 100


def _when(moment: Moment) -> str:
    return f"{datetime.fromtimestamp(moment.time / 1e6):%Y-%m-%d %H:%M}"


def _described(moment: Moment) -> str:
    where = ", ".join(filter(None, [moment.label, f"position {moment.position}", _when(moment)]))
    return f"{where}: {'; '.join(f'{each.model} {each}' for each in moment.models)}"
