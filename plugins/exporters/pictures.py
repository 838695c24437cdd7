"""One chart, as SVG or PNG."""

from pathlib import Path

from openeval import Exporter, ExportSource, InputError, suggestion
from openeval.plugins.exporters.outline import main_scorecard
from openeval.unstable import CHARTS, to_png


class Svg(Exporter):
    """Draws one chart: `scorecard`, `totals`, `radar` or `heatmap`, in the theme `light` or `dark`.

    The rows are the categories, or the groups if no criterion has a category. `totals` takes no
    `--by`. With fewer than three rows, `radar` draws the heatmap and says so.
    """

    name = "svg"
    options = ("chart", "theme")

    def export(self, source: ExportSource, path: Path) -> None:
        path.write_bytes(f"{_drawn(source)}\n".encode())


class Png(Exporter):
    """Draws the charts of `svg` as PNG, in the DejaVu Sans that ships with the package.

    Scripts that this font lacks, such as Chinese, need a font on the system, such as Debian's
    `fonts-noto-cjk`.
    """

    name = "png"
    options = Svg.options
    binary = True

    def export(self, source: ExportSource, path: Path) -> None:
        path.write_bytes(to_png(_drawn(source)))


def _drawn(source: ExportSource) -> str:
    chart, theme = _chosen(source, "chart", *CHARTS), _chosen(source, "theme", "light", "dark")
    if chart == "totals" and source.breakdown():
        raise InputError(
            "The totals chart has no rows, so it takes no --by. Choose --chart scorecard or "
            "heatmap for a row of each value, or --where for the totals of one."
        )
    card = main_scorecard(source)
    if chart in ("radar", "heatmap") and not card.rows:
        raise InputError(
            f"A {chart} chart needs categories, and no criterion has one. Add a `Categories:` "
            "line under a criterion's heading, or choose --chart totals."
        )
    return CHARTS[chart](card, theme, True)


def _chosen(source: ExportSource, option: str, *known: str) -> str:
    """Return an option's value. The first of `known` is the default."""
    name = str(source.options.get(option, known[0])).lower()
    if name not in known:
        raise InputError(f"There is no {option} '{name}'. {suggestion(name, known)}")
    return name
