"""What moved between two points, and why."""

from dataclasses import dataclass, field
from typing import Literal

from openeval.core.events.payloads import SelectionCause
from openeval.core.events.scores import Score, score_text
from openeval.core.html_tables import html_table
from openeval.core.scoring.aggregate import Bounds, ModelScore
from openeval.core.scoring.statistics.totals import signed_points

Cause = Literal[
    "composition", "judge_edited", "rejudged", "new_recording", "reselection", "override"
]
ActionKind = Literal[SelectionCause, "overrode"]
CAUSES: dict[Cause, str] = {
    "composition": "benchmark composition",
    "judge_edited": "case or judge edited",
    "rejudged": "rejudged unchanged",
    "new_recording": "new recording",
    "reselection": "reselection",
    "override": "override",
}
"""Each with its label, in the order in which the changes are applied."""


@dataclass(frozen=True)
class Side:
    """One of the two points of a diff."""

    run: str
    position: int
    head: str
    label: str = ""
    """A bundle's name, or `preview`."""


@dataclass(frozen=True)
class ModelChange:
    """How one model's score moved, in points. A side without the model counts as 0 to 100."""

    model: str
    before: ModelScore | None
    after: ModelScore | None
    change: Bounds
    parts: dict[Cause, Bounds]
    """By cause, for the causes that moved it. They add up to `change`."""

    def __str__(self) -> str:
        if self.before is None or self.after is None:
            return "new" if self.after else "gone"
        return signed_points(self.change)

    @property
    def drop(self) -> float:
        """The fall of the lower bound, so a score that became unresolved has dropped."""
        if self.before is None:
            return 0
        return float("inf") if self.after is None else -self.change.lower


@dataclass(frozen=True)
class FlipSide:
    """A flipped score at one of the two points."""

    value: Score
    reason: str
    eval_run: str
    judge_run: str | None
    """None for an override."""


@dataclass(frozen=True)
class Flip:
    """A criterion of one slot whose score differs between the two points."""

    eval: str
    model: str
    repetition: int
    criterion: str
    cause: Cause
    before: FlipSide
    after: FlipSide


@dataclass(frozen=True)
class FileChange:
    """The edit of one of the benchmark's files."""

    path: str
    diff: str
    """Unified."""


@dataclass(frozen=True)
class Action:
    """An operation between the two points that changed what counts."""

    operation: str
    first: int
    last: int
    """The positions of its events."""
    actor: str
    time: int
    did: list[ActionKind]
    reason: str | None


@dataclass(frozen=True)
class Diff:
    """What moved between two points, and why."""

    before: Side
    after: Side
    models: list[ModelChange]
    flips: list[Flip] = field(default_factory=list)
    files: list[FileChange] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    """The display name of each model that has one."""

    def name(self, model: str) -> str:
        """Return a model's display name, or else its id."""
        return self.names.get(model, model)

    def totals_table(self) -> list[list[str]]:
        """Return a heading, then a row a model, each followed by a row for each cause."""
        rows = [["Model", "Before", "After", "Change"]]
        for each in self.models:
            sides = [str(each.before or "-"), str(each.after or "-")]
            rows.append([self.name(each.model), *sides, str(each)])
            parts = each.parts.items() if each.before and each.after else ()
            rows += [[f"  {CAUSES[cause]}", "", "", signed_points(by)] for cause, by in parts]
        return rows

    def _repr_html_(self) -> str:
        """Show it as tables in a notebook."""
        rows = [["Eval", "Model", "Criterion", "Before", "After", "Cause"]]
        for each in self.flips:
            scores = [score_text(side.value) for side in (each.before, each.after)]
            rows.append(
                [each.eval, self.name(each.model), each.criterion, *scores, CAUSES[each.cause]]
            )
        flips = html_table(rows, "Flipped verdicts") if self.flips else ""
        return html_table(self.totals_table()) + flips

    def drops(self, points: float) -> list[ModelChange]:
        """Return the models that fell by more than `points`, or have vanished."""
        return [each for each in self.models if not each.drop <= points + 1e-9]
