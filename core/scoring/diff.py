"""What moved between two points, and why."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from openeval.core.errors import InputError
from openeval.core.events.payloads import SelectionCause
from openeval.core.events.scores import Score, score_text
from openeval.core.html_tables import html_notes, html_table
from openeval.core.scoring.aggregate import Bounds, ModelScore
from openeval.core.scoring.reweighting import WeightChange
from openeval.core.scoring.statistics.totals import signed_points
from openeval.core.scoring.tag_counts import TagChange
from openeval.core.scoring.tags import tag_text
from openeval.core.scoring.weighting import penalty_mark
from openeval.core.text import count

Cause = Literal[
    "weights",
    "composition",
    "applicability",
    "judge_edited",
    "rejudged",
    "new_recording",
    "reselection",
    "override",
    "clipping",
]
ActionKind = Literal[SelectionCause, "overrode"]
CAUSES: dict[Cause, str] = {
    "weights": "weight changed",
    "composition": "benchmark composition",
    "applicability": "n/a came or went",
    "judge_edited": "case or judge edited",
    "rejudged": "rejudged unchanged",
    "new_recording": "new recording",
    "reselection": "reselection",
    "override": "override",
    "clipping": "clipped at 0",
}
"""Each with its label, in the order in which the changes are applied."""
TWO_FIGURES = (
    "Two figures are the changes of the lower and the upper bound. They differ where a score is "
    "unresolved, also between two causes, as when a new judge never saw the old recording."
)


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

    @property
    def shown_parts(self) -> dict[Cause, Bounds]:
        """The parts, unless a side has no score for them to lead from or to."""
        return self.parts if _scored(self.before) and _scored(self.after) else {}

    def __str__(self) -> str:
        if _scored(self.before) and _scored(self.after):
            return signed_points(self.change)
        return "new" if _scored(self.after) else "gone" if _scored(self.before) else "-"

    @property
    def drop(self) -> float:
        """The fall of the lower bound, so a score that became unresolved has dropped.

        It is taken before clipping, so that more penalties count even at 0%.
        """
        if self.before is None or self.before.is_left_out:
            return 0
        if self.after is None or self.after.is_left_out:
            return float("inf")
        was, now = (each.unclipped or each.bounds for each in (self.before, self.after))
        return was.lower - now.lower


def _scored(score: ModelScore | None) -> bool:
    return score is not None and not score.is_left_out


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
    weight: float = 1
    """The criterion's at the second point. For a penalty, a rise is for the worse."""

    @property
    def label(self) -> str:
        """The criterion's id, marked if it is a penalty."""
        return self.criterion + penalty_mark(self.weight)


@dataclass(frozen=True)
class FileChange:
    """The edit of one of the benchmark's files."""

    path: str
    diff: str
    """Unified."""
    is_data: bool = False
    """Whether the file holds cases or other data, which a report does not quote."""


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
    flips: Sequence[Flip] = field(default_factory=list)
    """It is read-only, and packed if it is long. Take `list(flips)` to sort or shuffle it."""
    files: list[FileChange] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    """The display name of each model that has one."""
    weights: list[WeightChange] = field(default_factory=list)
    where: list[str] = field(default_factory=list)
    """If any, it covers only the evals in which a run meets all these conditions."""
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Why the filter may not hold what was meant. While there is one, no gate passes."""
    tags: list[TagChange] = field(default_factory=list)
    """The counts of tags' values that moved."""
    tags_among: int | None = None
    """How many runs those counts cover, the same on both sides, where they do not cover all."""

    @property
    def tags_title(self) -> str:
        """The heading of the tags' counts, which says what they cover."""
        if (runs := self.tags_among) is None:
            return "Runs by tag"
        return f"Runs by tag, in the same {count(runs, 'run')} on both sides"

    @property
    def remarks(self) -> list[str]:
        """The `notes`, and how to read a change that is given as two figures."""
        shown = (part for each in self.models for part in each.shown_parts.values())
        if any("/" in signed_points(part) for part in shown):
            return [*self.notes, TWO_FIGURES]
        return self.notes

    def name(self, model: str) -> str:
        """Return a model's display name, or else its id."""
        return self.names.get(model, model)

    def totals_table(self) -> list[list[str]]:
        """Return a heading, then a row a model, each followed by a row for each cause."""
        rows = [["Model", "Before", "After", "Change"]]
        for each in self.models:
            sides = [str(each.before or "-"), str(each.after or "-")]
            rows.append([self.name(each.model), *sides, str(each)])
            parts = each.shown_parts.items()
            rows += [[f"  {CAUSES[cause]}", "", "", signed_points(by)] for cause, by in parts]
        return rows

    def tags_table(self) -> list[list[str]]:
        """Return a heading, then a row for each count of a tag's value that moved."""
        rows = [["Model", "Tag", "Value", "Before", "After", "Change"]]
        for each in self.tags:
            counts = [f"{each.before:,}", f"{each.after:,}", f"{each.after - each.before:+,}"]
            rows.append([self.name(each.model), each.tag, tag_text(each.value), *counts])
        return rows

    def _repr_html_(self) -> str:
        """Show it as tables in a notebook."""
        rows = [["Eval", "Model", "Criterion", "Before", "After", "Cause"]]
        for each in self.flips:
            scores = [score_text(side.value) for side in (each.before, each.after)]
            rows.append([each.eval, self.name(each.model), each.label, *scores, CAUSES[each.cause]])
        flips = html_table(rows, "Flipped verdicts") if self.flips else ""
        tags = html_table(self.tags_table(), self.tags_title) if self.tags else ""
        return html_table(self.totals_table()) + html_notes(self.remarks) + tags + flips

    def drops(self, points: float) -> list[ModelChange]:
        """Return the models that fell by more than `points`, or have vanished.

        Raises `InputError` if a filter has `faults`, since an empty list would pass a gate.
        """
        if self.faults:
            raise InputError(f"No gate passes under this filter. {self.faults[0]}")
        return [each for each in self.models if not each.drop <= points + 1e-9]
