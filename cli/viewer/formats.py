"""Numbers, times and names as pages print them."""

import json
import re
from collections.abc import Iterator
from datetime import datetime

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.codec import Json
from openeval.core.models.cost import dollars
from openeval.core.scoring.aggregate import Cell, ModelScore, eval_score
from openeval.core.scoring.rows import ScoreRow
from openeval.core.scoring.statistics.totals import ModelTotal
from openeval.core.text import as_text
from openeval.store.live.efforts import Effort
from openeval.store.live.operations import WorkState

_SHADES = 10
CHART_WIDTHS = {"wide": 1100, "medium": 720, "narrow": 340}
"""A chart is drawn at each, and the style sheet shows the one that fits."""
WORK_STATES: dict[WorkState, str] = {
    "running": "is in progress",
    "completed": "has finished",
    "at_ceiling": "stopped at its cost ceiling",
    "waiting": "left work waiting in batches",
    "stopped": "was stopped",
    "killed": "ended without finishing",
}
"""What the Queue and History say of an operation."""


def lab_of(model: str) -> str:
    """`anthropic/claude-x` is of the lab `anthropic`."""
    return model.rpartition("/")[0]


def family_of(model: str) -> str:
    """`anthropic/claude-x` is of the family `claude`."""
    name = model.rpartition("/")[2]
    letters = re.match(r"[^\W\d_]+", name)
    return (letters[0] if letters else name).lower()


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "–"
    if milliseconds < 999.5:
        return f"{milliseconds:.0f} ms"
    if milliseconds < 59_950:
        return f"{milliseconds / 1000:.1f} s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours:,} h {minutes} min" if hours else f"{minutes} min {seconds} s"


def spent(effort: Effort) -> str:
    """An unknown cost is never shown as free."""
    if not effort.unpriced:
        return str(effort.cost)
    return f"≥ {dollars(effort.reported_usd)}" if effort.reported_usd else "unknown"


def when(microseconds: int) -> str:
    return datetime.fromtimestamp(microseconds / 1e6).strftime("%Y-%m-%d %H:%M:%S")


def pretty(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def flattened(value: Json, path: str = "") -> Iterator[tuple[str, Json]]:
    """Each leaf of nested metrics, under the dotted path by which a citation names it."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from flattened(inner, f"{path}.{key}" if path else key)
    else:
        yield path, value


def measurement(value: Json) -> str:
    if value is None:
        return "unknown"
    if isinstance(value, bool) or not isinstance(value, int | float):
        return as_text(value)
    return f"{value:,}" if isinstance(value, int) else f"{round(value, 6):,}"


def signed(points: float) -> str:
    return f"{points:+.1f}".replace("-", "−") if abs(points) > 1e-9 else "0.0"


def moved(lower: float, upper: float) -> str:
    """One figure if both bounds moved alike."""
    return " / ".join(dict.fromkeys([signed(lower), signed(upper)]))


def leading(scores: list[ModelTotal]) -> list[bool]:
    return ScoreRow("", scores).leaders


def as_score(cell: Cell) -> ModelScore:
    """A cell in percent, so that it prints as every other score does."""
    return eval_score("", cell)


def weighting(criterion: CriterionDefinition) -> list[str]:
    """The labels that say how a criterion counts, unless it does so plainly."""
    weight = [f"weight {criterion.weight:g}"] if criterion.weight != 1 else []
    return weight + ["optional"] * criterion.optional


def shade(score: ModelScore) -> str:
    """The class that colours a table cell. What is unresolved is hatched, and has no colour."""
    if score.percentage is None:
        return "open"
    return f"shade-{round(max(score.percentage, 0) / 100 * _SHADES)}"
