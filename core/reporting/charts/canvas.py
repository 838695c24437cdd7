"""The shapes that charts are made of. All text is escaped here."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from html import escape
from math import cos, pi, sin

from openeval.core.reporting.charts.labels import fit
from openeval.core.reporting.charts.themes import SERIES_COLOURS, colours
from openeval.core.text import one_line

Point = tuple[float, float]
LINE_HEIGHT = 1.3
_FONT = "DejaVu Sans, Verdana, sans-serif"
_DASHES = ("none", "7 4", "2 3", "10 3 2 3")
_MARKERS = ((20, 0), (4, 0.5), (3, 0), (4, 0), (3, 0.5))
"""Corners and turn: a circle, a square, a triangle, a diamond, and a triangle upside down."""


class Canvas:
    """An SVG drawing in progress. `fill` and `stroke` name a role of the theme."""

    def __init__(self, theme: str) -> None:
        self._colours = colours(theme)
        self._parts: list[str] = []

    def add(self, tag: str, **attributes: str | float) -> None:
        """Draw any empty element."""
        self._parts.append(f"<{tag}{self._attributes(attributes)}/>")

    def rect(self, x: float, y: float, width: float, height: float, **more: str | float) -> None:
        """Draw a rectangle from its top left corner."""
        self.add("rect", x=x, y=y, width=width, height=height, **more)

    def line(self, *points: Point, stroke: str = "rule", **more: str | float) -> None:
        """Draw a line through the points."""
        self.add("polyline", points=_pairs(points), fill="none", stroke=stroke, **more)

    def polygon(self, points: Iterable[Point], **more: str | float) -> None:
        """Draw a closed shape."""
        self.add("polygon", points=_pairs(points), **more)

    def hatch(self, x: float, y: float, width: float, height: float, stroke: str) -> None:
        """Draw a striped box, which always stands for what is unresolved."""
        stripes = []
        for offset in range(3, int(width + height), 6):
            left, right = max(0, offset - height), min(offset, width)
            stripes.append(f"M{_pairs([(x + left, y + offset - left)])}")
            stripes.append(f"L{_pairs([(x + right, y + offset - right)])}")
        self.add("path", d="".join(stripes), stroke=stroke, fill="none")
        self.rect(x, y, width, height, fill="none", stroke=stroke)

    def text(
        self,
        x: float,
        y: float,
        lines: str | Sequence[str],
        size: float = 13,
        fill: str = "ink",
        anchor: str = "start",
        bold: bool = False,
    ) -> None:
        """Write lines of text, centred on `y`."""
        lines = [lines] if isinstance(lines, str) else lines
        style: dict[str, str | float] = {"font_size": size, "fill": fill, "text_anchor": anchor}
        if bold:
            style["font_weight"] = "bold"
        for index, line in enumerate(lines):
            baseline = y + size * (0.35 + LINE_HEIGHT * (index - (len(lines) - 1) / 2))
            placed = self._attributes({"x": x, "y": baseline, **style})
            self._parts.append(f"<text{placed}>{_escaped(line)}</text>")

    def paragraph(self, x: float, top: float, width: float, text: str) -> float:
        """Write small print, and return where it ends."""
        if not text:
            return top
        lines = fit(text, width, 11, lines=20)
        height = len(lines) * 11 * LINE_HEIGHT
        self.text(x, top + height / 2, lines, 11, "muted")
        return top + height + 3

    def series_line(self, series: int, points: Sequence[Point]) -> None:
        """Draw a line in the colour and dashes of a series."""
        dashes = _DASHES[series % len(_DASHES)]
        self.line(*points, stroke=series_colour(series), stroke_width=2, stroke_dasharray=dashes)

    def marker(self, series: int, x: float, y: float, hollow: bool = False) -> None:
        """Draw a series' mark. Shapes and dashes together tell 20 series apart without colour."""
        corners, turn = _MARKERS[series % len(_MARKERS)]
        radius, colour = 3.6 if corners > 4 else 4.8, series_colour(series)
        angles = (2 * pi * (corner + turn) / corners for corner in range(corners))
        points = ((x + radius * sin(angle), y - radius * cos(angle)) for angle in angles)
        self.polygon(points, fill="paper" if hollow else colour, stroke=colour, stroke_width=1.4)

    def span(self, series: int, lower: Point, upper: Point | None) -> None:
        """Mark a score or, given `upper`, an unresolved range: a band with hollow ends."""
        if upper:
            self.line(lower, upper, stroke=series_colour(series), stroke_width=5, opacity=0.35)
            self.marker(series, *upper, hollow=True)
        self.marker(series, *lower, hollow=bool(upper))

    @contextmanager
    def tip(self, text: str, link: str | None = None) -> Iterator[None]:
        """Show `text` when the pointer is on what is drawn inside."""
        start, end = (f'<a href="{_escaped(link)}">', "</a>") if link else ("<g>", "</g>")
        self._parts.append(f"{start}<title>{_escaped(text)}</title>")
        yield
        self._parts.append(end)

    def svg(self, label: str, box: tuple[float, float, float, float], opaque: bool = False) -> str:
        """Return the drawing. `box` is the left, top, width and height of what shows."""
        x, y, width, height = map(round, box)
        paper = self._attributes(
            {"x": x, "y": y, "width": width, "height": height, "fill": "paper"}
        )
        role = "group" if any(part.startswith("<a ") for part in self._parts) else "img"
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="{x} {y} {width} {height}" font-family="{_FONT}" role="{role}" '
            f'aria-label="{_escaped(label)}">{f"<rect{paper}/>" if opaque else ""}'
            f"{''.join(self._parts)}</svg>"
        )

    def _attributes(self, attributes: dict[str, str | float]) -> str:
        written = []
        for name, value in attributes.items():
            text = self._colours.get(value, value) if isinstance(value, str) else _number(value)
            written.append(f' {name.replace("_", "-")}="{text}"')
        return "".join(written)


def series_colour(series: int) -> str:
    """Return the role that colours a series."""
    return f"series{series % SERIES_COLOURS}"


def _escaped(text: str) -> str:
    return escape(one_line(text))


def _number(value: float) -> str:
    return f"{round(value, 2):g}"


def _pairs(points: Iterable[Point]) -> str:
    return " ".join(f"{_number(x)},{_number(y)}" for x, y in points)
