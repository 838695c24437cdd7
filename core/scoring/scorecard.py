"""The scorecard: a total for each model, and rows that break it down."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from openeval.core.benchmark.own_criteria import fewer_rows
from openeval.core.html_tables import html_notes, html_table
from openeval.core.scoring.aggregate import (
    Cell,
    CellCounts,
    EvalScores,
    ModelScore,
    cell_counts,
)
from openeval.core.scoring.rows import BREAKDOWNS, ScoreRow, breakdown
from openeval.core.scoring.selection import SelectionSummary, clash_faults, selection_notes
from openeval.core.scoring.statistics.intervals import FEWEST_EVALS
from openeval.core.scoring.statistics.totals import (
    ModelTotal,
    corrected_text,
    model_total,
    percent,
    runs_of,
)
from openeval.core.text import escape_controls, first_few, one_line

MISSING = "(missing)"
"""The name of no value: an absent column, null, NaN, an empty text or an empty list."""
UNRESOLVED = "(unresolved)"
"""The name of a value that is not known yet."""
_MOST_VALUES, _LONGEST_NAME, _MOST_CLIPPED = 60, 60, 6


@dataclass(frozen=True, kw_only=True)
class Scorecard:
    """Each model's total at one position, and perhaps rows that break it down."""

    run: str | None
    position: int
    head: str
    """The hash of the event at `position`, which vouches for all before it."""
    name: str = ""
    suite: str | None = None
    categories: list[str] = field(default_factory=list)
    """If any, only their criteria were scored."""
    where: list[str] = field(default_factory=list)
    """If any, only the runs that meet all these conditions were scored."""
    models: list[ModelTotal] = field(default_factory=list)
    """Best first."""
    hidden_models: int = 0
    """How many more there are, which a filter on models hides."""
    no_leader_shown: bool = False
    """As for a row, but of the totals."""
    by: str | None = None
    rows: list[ScoreRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    """Why these scores may not be those of the files. While there is one, no gate passes."""
    selections: dict[str, SelectionSummary] = field(default_factory=dict)
    """By model, what its selected runs hold beside their scores. `notes` puts it in words."""
    names: dict[str, str] = field(default_factory=dict)
    """The display name of each model that has one."""

    def passes(self, percent: float) -> bool:
        """Tell whether every model is sure to reach `percent`. Unresolved earns nothing."""
        reached = all(each.reaches(percent) for each in self.models)
        return bool(self.models) and reached and not self.faults

    @property
    def overall(self) -> ScoreRow:
        """The totals, as a row."""
        return ScoreRow("Overall", self.models, no_leader_shown=self.no_leader_shown)

    @property
    def title(self) -> str:
        """The benchmark's name and suite."""
        return " · ".join(filter(None, [self.name, self.suite])) or "Results"

    @property
    def is_by_key(self) -> bool:
        """Whether its rows are the values of a key, such as `data.topic`."""
        return self.by not in (None, *BREAKDOWNS)

    @property
    def by_label(self) -> str:
        """The heading of the rows' names."""
        return str(self.by) if self.is_by_key else str(self.by).capitalize()

    @property
    def provenance(self) -> str:
        """The position and head, as reports print them."""
        return f"Position {self.position}, head {self.head[:32]}"

    @property
    def caveats(self) -> list[str]:
        """What must be said wherever the scores are shown."""
        said = filter_notes(self.where)
        if self.categories:
            said.append(f"Only criteria in these categories count: {', '.join(self.categories)}.")
        if any(each.is_unresolved for each in self.models):
            said.append("A range means that some scores are unresolved. They are not counted as 0.")
        return [*said, *self.notes, *self.row_notes]

    @property
    def row_notes(self) -> list[str]:
        """Those of the caveats that name the rows where a 0 stands for less."""
        return _clipped_rows(self.rows)

    @property
    def remarks(self) -> list[str]:
        """The caveats, and a word on the statistics of the totals."""
        said, sizes = self.caveats, {each.evals + each.left_out for each in self.models}
        if len(sizes) == 1:
            said.append(f"Each model has {max(sizes):,} eval{'' if sizes == {1} else 's'}.")
        if any(each.interval for each in self.models):
            said.append("The 95% interval is where a score may lie on other evals like these.")
        elif any(each.percentage is not None for each in self.models):
            said.append(f"A 95% interval takes at least {FEWEST_EVALS} evals.")
        if any(each.corrected for each in self.models):
            said.append(
                "The corrected score is what people would give on these very evals, going by a "
                "random sample that they labelled."
            )
        return said

    def totals_table(self) -> list[list[str]]:
        """Return a heading, then a row a model. A column that would say nothing is left out."""
        models = self.models
        columns = {"Model": [m.model for m in models], "Score": [str(m) for m in models]}
        if any(m.interval for m in models):
            columns["95% interval"] = [str(m.interval or "-") for m in models]
        if any(m.corrected for m in models):
            columns["Corrected (95%)"] = [corrected_text(m.corrected) for m in models]
            columns["Labelled"] = [
                f"{m.corrected.labels:,}" if m.corrected else "-" for m in models
            ]
        rates = [{rate.k: rate for rate in m.pass_rates} for m in models]
        shared = set.intersection(*[set(each) for each in rates if each] or [{1}])
        if (k := max(shared)) > 1:
            columns[f"pass@{k}"] = [percent(r[k].pass_at_k) if r else "-" for r in rates]
            columns[f"pass^{k}"] = [percent(r[k].pass_hat_k) if r else "-" for r in rates]
        if any(m.is_unresolved for m in models):
            columns["Resolved"] = [_resolved(m) for m in models]
        if len({m.evals for m in models}) > 1:
            columns["Evals"] = [f"{m.evals:,}" for m in models]
        return [list(columns), *map(list, zip(*columns.values(), strict=True))]

    def slices_table(self) -> list[list[str]]:
        """Return a heading, then a row for each value and model, with its counts and interval."""
        several = len(self.models) > 1
        rows = [[self.by_label, *["Model"] * several, "Runs", "Evals", "Score", "95% interval"]]
        for row in self.rows:
            name = one_line(row.name[: _LONGEST_NAME + 1])
            name = name if len(row.name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}…"
            for each in filter(runs_of, row.models):
                counts = f"{runs_of(each):,}", f"{each.evals + each.left_out:,}"
                figures = str(each) if each.has_slots else "-", str(each.interval or "-")
                rows.append([name, *[each.model] * several, *counts, *figures])
        return rows

    def __str__(self) -> str:
        """Give each model's score on a line, and then what bears on them."""
        scores = [f"{each.model} scored {each}" for each in self.shown().models]
        return escape_controls("\n".join([*(scores or ["There are no scores."]), *self.caveats]))

    def _repr_html_(self) -> str:
        """Show it as tables in a notebook."""
        card = self.shown()
        heading = [self.by_label, *(each.model for each in card.models)]
        shown, more = self.readable_rows()
        rows = [[row.label, *(str(m) if m.has_slots else "-" for m in row.models)] for row in shown]
        if self.is_by_key:
            heading, *rows = replace(card, rows=shown).slices_table()
        parts = html_table([heading, *rows]) if rows else ""
        remarks = [more, *self.remarks] if more else self.remarks
        return html_table(card.totals_table(), self.title) + parts + html_notes(remarks)

    def readable_rows(self) -> tuple[list[ScoreRow], str]:
        """Return the rows that people can take in, and a sentence on any that are left out."""
        if self.is_by_key:
            return _largest(self.rows)
        if self.by != "criterion":
            return self.rows, ""
        return fewer_rows(self.rows, lambda row: row.name)

    def shown(self) -> "Scorecard":
        """Return it with display names in place of its models' ids, for people to read."""
        if not self.names:
            return self
        # Rows share their equal totals, and so do their copies.
        distinct = {id(each): each for row in self.rows for each in row.models}
        named = dict(zip(distinct, with_names(list(distinct.values()), self.names), strict=True))
        rows = [replace(row, models=[named[id(each)] for each in row.models]) for row in self.rows]
        return replace(self, models=with_names(self.models, self.names), rows=rows, names={})

    def broken_down(self, evals: list[EvalScores], by: str) -> "Scorecard":
        """Return it with a row for each `group`, `eval`, `criterion` or `category` of `evals`."""
        rows = breakdown(evals, by, [each.model for each in self.models])
        if self.hidden_models:  # One of those may lead any row.
            rows = [replace(row, no_leader_shown=True) for row in rows]
        return replace(self, by=by, rows=rows)

    def with_selections(self, summaries: Mapping[str, SelectionSummary]) -> "Scorecard":
        """Return it with the summaries of its own models, and their notes and faults."""
        own = {each.model: summaries[each.model] for each in self.models}
        shown = {self.names.get(model, model): each for model, each in own.items()}
        notes, faults = [*self.notes, *selection_notes(shown)], [*self.faults, *clash_faults(own)]
        return replace(self, selections=own, notes=notes, faults=faults)

    def sorted_by(self, row: str) -> "Scorecard":
        """Return it with the models in the order of one row. An unknown row changes nothing."""
        scores = next((each.models for each in self.rows if each.name == row), self.models)
        order = sorted(range(len(scores)), key=lambda i: (not scores[i].evals, _rank(scores[i])))
        rows = [replace(each, models=[each.models[i] for i in order]) for each in self.rows]
        return replace(self, models=[self.models[i] for i in order], rows=rows)


def usual_rows(scorecard: Callable[[str | None], Scorecard]) -> Scorecard:
    """Ask `scorecard` for a row a category; failing that, a row a group, if there are several."""
    for by, fewest in (("category", 1), ("group", 2)):
        if len((card := scorecard(by)).rows) >= fewest:
            return card
    return scorecard(None)


def with_names(models: Sequence[ModelTotal], names: Mapping[str, str]) -> list[ModelTotal]:
    """Return totals with display names in place of their models' ids."""
    return [replace(each, model=names.get(each.model, each.model)) for each in models]


def filter_notes(where: Sequence[object]) -> list[str]:
    """Return the sentence with which every result names its filter, if it has one."""
    return [f"Only where {' and '.join(map(str, where))}."] if where else []


def _largest(rows: list[ScoreRow]) -> tuple[list[ScoreRow], str]:
    by_size = sorted(
        rows, key=lambda row: (row.name not in (MISSING, UNRESOLVED), -(row.runs or 0))
    )
    if not (hidden := {row.name: row.runs or 0 for row in by_size[_MOST_VALUES:]}):
        return rows, ""
    rarer = f"{len(hidden):,} more values, with {sum(hidden.values()):,} runs, are not shown"
    return [row for row in rows if row.name not in hidden], f"{rarer}; `scores --json` has all."


def _clipped_rows(rows: Sequence[ScoreRow]) -> list[str]:
    found = [
        f"{one_line(row.name[:_LONGEST_NAME])} for {each.model} {percent(each.unclipped.lower)}"
        for row in rows
        for each in row.models
        if each.unclipped
    ]
    listed = first_few(found, _MOST_CLIPPED)
    return [f"Penalties take a row or its lower bound below 0, shown as 0: {listed}."] * bool(found)


def _resolved(score: ModelScore) -> str:
    return f"{min(score.bounds.coverage, 99.9):.1f}%" if score.is_unresolved else "all"


def _rank(score: ModelScore) -> tuple[bool, float, float, str]:
    bounds = score.unclipped or score.bounds
    return score.is_left_out, -round(bounds.lower, 9), -bounds.upper, score.model


def ranked(
    evals: Sequence[EvalScores], models: Sequence[str] = (), clip: bool = True
) -> list[ModelTotal]:
    """Total each model, best first. `models` are listed even if they have no evals here."""
    return ranking({model: Counter[Cell]() for model in models} | cell_counts(evals), clip)


def ranking(counts: CellCounts, clip: bool = True) -> list[ModelTotal]:
    """Total each model's cells, best first."""
    scores = [
        model_total(model, cells, with_passes=True, clip=clip) for model, cells in counts.items()
    ]
    return sorted(scores, key=_rank)


def caveats(evals: Sequence[EvalScores], models: Sequence[ModelScore]) -> list[str]:
    """List what a reader must know before comparing the totals."""
    notes = []
    if partial := [each for each in models if each.evals + each.left_out < len(evals)]:
        counts = ", ".join(f"{each.model} has {each.evals + each.left_out}" for each in partial[:6])
        notes.append(
            f"The models cover different evals, so their totals are not comparable: of "
            f"{len(evals)}, {counts}{', …' if len(partial) > 6 else ''}."
        )
    if stale := sum(each.stale for each in models):
        notes.append(f"{stale} selected judgments are stale: an older judge made them.")
    if retried := [f"{each.model} {each.retries:,}" for each in models if each.retries]:
        notes.append(f"Retries count in place of earlier attempts: {', '.join(retried)}.")
    return [*notes, *weighting_notes(models)]


def weighting_notes(models: Sequence[ModelScore]) -> Iterator[str]:
    """Say what is not in the models' means, and which of those were clipped."""
    if found := [f"{each.model} {each.not_applicable:,}" for each in models if each.not_applicable]:
        yield f"Scores that are n/a, and so in no denominator: {', '.join(found)}."
    if found := [f"{each.model} {each.left_out:,}" for each in models if each.left_out]:
        yield f"Evals left out of the mean, as no positive weight applies: {', '.join(found)}."
    if found := [f"{m.model} {percent(m.unclipped.lower)}" for m in models if m.unclipped]:
        yield f"Penalties take a mean or its lower bound below 0, shown as 0: {', '.join(found)}."
