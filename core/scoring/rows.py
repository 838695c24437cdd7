"""Breaks scores down into rows: by group, eval, criterion or category."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple

from openeval.core.benchmark.criteria import CriterionDefinition, category_key
from openeval.core.benchmark.own_criteria import OwnCriterion, row_name
from openeval.core.errors import InputError, suggestion
from openeval.core.scoring.aggregate import (
    Cell,
    CellCounts,
    EvalScores,
    ModelScore,
    by_itself,
    cell_counts,
    counts_in,
    leaders,
    only,
)
from openeval.core.scoring.statistics.totals import (
    ModelTotal,
    model_total,
)
from openeval.core.text import natural

BREAKDOWNS = ("group", "eval", "criterion", "category")
NO_GROUP = "(no group)"
Measure = Literal["score", "avoided", "unweighted"]
"""What a row's figures are. A penalty's row has how far it was avoided, so higher is better."""
_MEASURES: dict[Measure, str] = {
    "score": "",
    "avoided": " (penalty avoided)",
    "unweighted": " (weight 0)",
}


@dataclass(frozen=True)
class ScoreRow:
    """Each model's score on one group, eval, criterion, category or value of a key."""

    name: str
    models: list[ModelTotal]
    """In the order of the scorecard's models. One that has no slots here has `evals` 0."""
    measure: Measure = "score"
    runs: int | None = None
    """For a value of a key, how many slots have it. Each of `models` then has its own `runs`."""
    no_leader_shown: bool = False
    """Whether the models have different evals here, or the leader is one that a filter hides."""

    @property
    def label(self) -> str:
        """Its name, and what its figures are unless they are plain scores."""
        return self.name + _MEASURES[self.measure]

    @property
    def leaders(self) -> list[bool]:
        """For each model, whether no other can overtake it in this row.

        None leads where they have different evals, since their scores are not comparable.
        """
        sizes = {each.evals + each.left_out for each in self.models if each.evals}
        if self.no_leader_shown or len(sizes) > 1:
            return [False] * len(self.models)
        leads = iter(leaders([each.bounds for each in self.models if each.evals]))
        return [bool(each.evals) and next(leads) for each in self.models]


@dataclass(frozen=True)
class Category:
    """A category, with how many criteria and evals it has."""

    key: str
    name: str
    criteria: int
    evals: int


def is_uneven(evals: Iterable[EvalScores], totals: Sequence[ModelScore]) -> bool:
    """Tell whether the models that have scores over some evals got them on different ones."""
    scored = frozenset(each.model for each in totals if each.evals)
    return any(0 < len(scored.intersection(each.cells)) < len(scored) for each in evals)


def categories_of(evals: Iterable[EvalScores]) -> list[Category]:
    """List the categories, in the order and the spelling in which they are first declared."""
    found: dict[str, Category] = {}
    for criteria, count in Counter(each.criteria for each in evals).items():
        names = [name for criterion in criteria for name in criterion.categories]
        keys = [category_key(name) for name in names]
        for key in dict.fromkeys(keys):
            known = found.get(key) or Category(key, names[keys.index(key)], 0, 0)
            found[key] = Category(
                key, known.name, known.criteria + keys.count(key) * count, known.evals + count
            )
    return list(found.values())


class _Part(NamedTuple):
    """What a row is made of."""

    name: str
    counts: CellCounts
    evals: Iterable[EvalScores]
    """Those that tell whether its models differ. Any that has every model may be left out."""
    measure: Measure = "score"


def breakdown(evals: list[EvalScores], by: str, models: Sequence[str]) -> list[ScoreRow]:
    """Score the models in a row for each part of `evals`. `by` is one of `BREAKDOWNS`."""

    def row(part: _Part) -> ScoreRow:
        totals = [model_total(m, part.counts.get(m) or Counter()) for m in models]
        uneven = is_uneven(part.evals, totals)
        return ScoreRow(part.name, totals, part.measure, no_leader_shown=uneven)

    if by == "eval":
        return list(_each_eval(evals, models))
    if by == "criterion":
        return [*map(row, _criteria(evals)), *_own_criteria(evals, models)]
    return list(map(row, _parts(evals, by)))


def _each_eval(evals: list[EvalScores], models: Sequence[str]) -> Iterator[ScoreRow]:
    """Yield a row for each eval. There may be very many, so equal totals are shared."""

    @cache
    def total(model: str, cell: Cell | None) -> ModelTotal:
        return model_total(model, Counter([cell] if cell else []), clip=False)

    for each in evals:
        yield ScoreRow(each.eval, [total(model, each.cells.get(model)) for model in models])


def _measure(criterion: CriterionDefinition) -> Measure:
    return "score" if criterion.weight > 0 else "avoided" if criterion.weight else "unweighted"


def _criteria(evals: list[EvalScores]) -> Iterator[_Part]:
    """Yield a part for each criterion, and two for one that is both a penalty and a credit."""
    having: dict[tuple[str, Measure], list[EvalScores]] = {}
    for each in evals:
        for criterion in each.criteria:
            if not isinstance(criterion, OwnCriterion):
                having.setdefault((criterion.id, _measure(criterion)), []).append(each)
    for (name, measure), part in having.items():
        counts = cell_counts(only(part, lambda each: each.id == name))  # noqa: B023
        yield _Part(name, counts if measure == "score" else by_itself(counts), part, measure)


def _own_criteria(evals: list[EvalScores], models: Sequence[str]) -> Iterator[ScoreRow]:
    """Yield a row for each criterion of a case's own. Equal totals are shared."""
    known: dict[object, ModelTotal] = {}

    def total(model: str, cell: Cell | None, at: int) -> ModelTotal:
        if cell is None:
            return model_total(model, Counter())
        part = cell.components[at]
        key = model, cell.unscored, cell.stale, cell.retries, part.criterion.optional
        facts = [value for name, value in vars(part).items() if name != "criterion"]
        if (found := known.get(same := (*key, part.criterion.weight < 0, *facts))) is None:
            alone = Cell.of((part.by_itself(),), cell.unscored, cell.stale, cell.retries)
            found = known[same] = model_total(model, Counter([alone]))
        return found

    for each in evals:
        for at, criterion in enumerate(each.criteria):
            if isinstance(criterion, OwnCriterion):
                totals = [total(model, each.cells.get(model), at) for model in models]
                yield ScoreRow(row_name(each.eval, criterion), totals, _measure(criterion))


def _parts(evals: list[EvalScores], by: str) -> Iterator[_Part]:
    if by == "group":
        groups: dict[str, list[EvalScores]] = {}
        for each in evals:
            groups.setdefault(each.group or NO_GROUP, []).append(each)
        for name in sorted(groups, key=lambda name: (name == NO_GROUP, natural(name))):
            yield _Part(name, cell_counts(groups[name]), groups[name])
    elif by == "category":
        counts, partial = cell_counts(evals), defaultdict[str, list[EvalScores]](list)
        for each in (each for each in evals if len(each.cells) < len(counts)):
            for name in {name for criterion in each.criteria for name in criterion.categories}:
                partial[category_key(name)].append(each)
        having = _by_category(counts)
        for c in categories_of(evals):
            yield _Part(c.name, counts_in([c.key], having[c.key]), partial[c.key])
    else:
        raise InputError(f"Scores cannot be broken down by '{by}'. {suggestion(by, BREAKDOWNS)}")


def _by_category(counts: CellCounts) -> dict[str, CellCounts]:
    """Sort cells by category. Where cases bring their own tags, each is in few of the cells."""
    found = defaultdict[str, CellCounts](lambda: defaultdict(Counter))
    for model, cells in counts.items():
        for cell, count in cells.items():
            for name in {name for each in cell.components for name in each.criterion.categories}:
                found[category_key(name)][model][cell] = count
    return found
