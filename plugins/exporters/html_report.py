"""One page that needs nothing else: no script, font or image, and no network."""

from datetime import UTC, datetime
from pathlib import Path

from openeval import (
    EvalRunView,
    Exporter,
    ExportSource,
    InputError,
    Scorecard,
    as_text,
    escape_controls,
)
from openeval.plugins.exporters import outline
from openeval.unstable import CHARTS, penalty_mark, score_text

_MOST_ROWS = 2000
_WIDTHS = {"phone": 340, "tablet": 700, "laptop": 1080, "monitor": 1760}
"""The most that a chart may take on each screen, which the page's style tells apart."""
_MOST_MODELS_ON_A_NARROW_PAGE = 7


class HtmlReport(Exporter):
    """Writes one page with the charts and up to 2,000 evals. It has no script and loads nothing.

    It holds recordings, and the reasons that may quote them, only with the option `recordings`.
    With `--since` it quotes edits to prompts, rubrics, settings and code. An edited file of cases
    is only named, unless the page has its recordings.
    """

    name = "html"
    options = ("recordings",)

    def export(self, source: ExportSource, path: Path) -> None:
        from jinja2 import Environment, FileSystemLoader, StrictUndefined

        asked = str(source.options.get("recordings", False)).lower()
        if asked not in ("true", "false"):
            raise InputError(f"The option `recordings` is true or false, and not '{asked}'.")
        recordings = asked == "true"
        card, diff = outline.main_scorecard(source), source.diff()
        widths = dict(_WIDTHS)
        if len(card.models) <= _MOST_MODELS_ON_A_NARROW_PAGE:
            widths["monitor"] = widths["laptop"]
        pages = Environment(
            loader=FileSystemLoader(Path(__file__).parent),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        parts = pages.get_template("report.html").generate(
            card=card,
            time=f"{datetime.fromtimestamp(source.time / 1e6, UTC):%Y-%m-%d %H:%M} UTC",
            widths=widths,
            drawings=lambda name: _drawings(card, name, widths),
            verdict=outline.verdict(source),
            cost=outline.cost(source),
            totals=outline.totals(card),
            breakdown=outline.breakdown,
            evals=outline.by_eval(source, _MOST_ROWS),
            changes=outline.changes(diff, _MOST_ROWS, reasons=recordings) if diff else (),
            change_notes=diff.remarks if diff else (),
            edits=diff.files if diff else (),
            outcomes=source.outcomes() if recordings else None,
            most_rows=_MOST_ROWS,
            trace=_trace,
            credit=score_text,
            penalty_mark=penalty_mark,
        )
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(map(escape_controls, parts))


def _drawings(card: Scorecard, chart: str, widths: dict[str, int]) -> dict[str, list[str]]:
    """Draw a chart for every screen. Screens that get the same drawing share one copy."""
    screens: dict[str, list[str]] = {}
    for screen, width in widths.items():
        screens.setdefault(CHARTS[chart](card, "auto", False, width), []).append(screen)
    return screens


def _trace(run: EvalRunView) -> list[tuple[str, str]]:
    """Each item's label and text, in recorded order."""
    items = {each["id"]: (each["role"], each["text"]) for each in run.messages}
    for call in run.tools:
        parts = (as_text(part) for part in (call.input, call.content, call.error) if part)
        items[call.id] = (f"tool {call.name}, {call.status}", "\n\n".join(parts))
    return [items[each] for each in run.trace] or [
        ("user", run.prompt),
        ("assistant", run.response.text),
    ]
