"""From tallies to scores: repetitions, then criteria by weight, then evals.

Nothing missing or failed is a 0 or leaves the denominator. It widens the bounds.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import chain
from math import fsum
from operator import attrgetter
from sys import intern

from openeval.core.benchmark.criteria import CriterionDefinition, category_key
from openeval.core.benchmark.definition import Definition
from openeval.core.chunking import chunked
from openeval.core.scoring.effective import CountingRule, RuleFor, rule_of
from openeval.core.scoring.tally import UNIT, Tally
from openeval.core.scoring.weighting import (
    Component,
    Standing,
    highest_sample,
    lowest_sample,
    mean_percent,
    weigh,
)

_EXPECTED, _SCORED, _EARNED = map(attrgetter, ("expected", "scored", "scored_sum"))
_IS_PLAIN = attrgetter("criterion.is_plain")
_TALLIES_KEPT, _EVALS_KEPT = 4096, 128


@dataclass(frozen=True)
class Bounds:
    """Where a percentage can still land, and how much of it is known."""

    lower: float = 0
    upper: float = 100
    coverage: float = 0


@dataclass(eq=False, slots=True)
class Cell:
    """One model on one eval, with 1 for all its points. Penalties can take it below 0.

    Equal cells are one object, and are summed by count, so none is ever changed. A frozen class
    would take several times as long to make.
    """

    components: tuple[Component, ...]
    unscored: bool
    stale: int
    lower: float
    upper: float
    coverage: float
    retries: int = 0
    standing: Standing = "counts"
    floor: float = 0
    """The lowest score that its criteria allow."""
    not_applicable: int = 0
    is_plain: bool = True
    """Whether all its criteria are."""

    @classmethod
    def of(
        cls,
        components: tuple[Component, ...],
        unscored: bool,
        stale: int,
        retries: int = 0,
        is_plain: bool = False,
    ) -> "Cell":
        """Combine components. An `unscored` cell is wholly unresolved, whatever they hold.

        A caller that knows every criterion to be plain says so, which saves looking.
        """
        if not is_plain and not all(map(_IS_PLAIN, components)):
            lower, upper, coverage, standing, floor = weigh(components, unscored)
            skipped = sum(each.not_applicable for each in components)
            weighting = standing, floor, skipped, False
            return cls(components, unscored, stale, lower, upper, coverage, retries, *weighting)
        if unscored or not components:
            return cls(components, True, stale, 0, 1, 0, retries)
        expected, scored = sum(map(_EXPECTED, components)), sum(map(_SCORED, components))
        earned = fsum(map(_EARNED, components))
        upper = (earned + (expected - scored)) / expected
        return cls(components, False, stale, earned / expected, upper, scored / expected, retries)

    @property
    def positive_weight(self) -> float:
        """The points that it can earn: the denominator of its score."""
        if self.is_plain:
            return len(self.components)
        return fsum(max(each.criterion.weight, 0) for each in self.components if each.expected)

    @property
    def is_unresolved(self) -> bool:
        """Whether a score that can still move it is unresolved."""
        return self.coverage < 1

    @property
    def falls_short(self) -> bool:
        """Whether it has lost points, or still may."""
        if self.standing == "left_out":
            return any(each.points[0] < 0 for each in self.components)
        return self.lower < 1

    @property
    def value(self) -> float | None:
        """The score. None while any part is unresolved, and for a cell that is left out."""
        return self.lower if self.coverage == 1 and self.standing != "left_out" else None


@dataclass(frozen=True, slots=True)
class EvalScores:
    """One eval's criteria that count, and each model's scores on them."""

    eval: str
    group: str
    criteria: tuple[CriterionDefinition, ...]
    cells: Mapping[str, Cell]
    """By model, for the models that have slots in this eval. Evals that are alike share it."""


@dataclass(frozen=True)
class ModelScore:
    """One model's percentage over some evals. It prints as a figure, or as a range."""

    model: str
    percentage: float | None
    """None while any score is unresolved, and when no eval is in the mean."""
    bounds: Bounds
    stale: int = 0
    evals: int = 0
    """Those in the mean."""
    unscored_evals: int = 0
    retries: int = 0
    left_out: int = 0
    """The evals that are not in the mean, since no positive weight applies to them."""
    not_applicable: int = 0
    """How many of its scores are n/a."""
    unclipped: Bounds | None = None
    """The mean as it was, where penalties took it below 0 and it was raised to 0."""

    @property
    def is_left_out(self) -> bool:
        """Whether it has evals, but none in the mean, and so no score."""
        return bool(self.left_out) and not self.evals

    @property
    def has_slots(self) -> bool:
        """Whether the model has any eval here, in the mean or not."""
        return bool(self.evals or self.left_out)

    @property
    def is_unresolved(self) -> bool:
        """Whether it is a range, because some of its scores are unresolved."""
        return self.percentage is None and not self.is_left_out

    def reaches(self, percent: float) -> bool:
        """Tell whether it is sure to reach `percent`. One that has no score reaches nothing."""
        return not self.is_left_out and self.bounds.lower + 1e-9 >= percent

    def __str__(self) -> str:
        if self.is_left_out:
            return "n/a" if self.not_applicable else "no score"
        if self.percentage is not None:
            return f"{_tenths(self.percentage)}%"
        dash = "–" if self.bounds.lower >= 0 else " to "
        return f"{_tenths(self.bounds.lower)}{dash}{_tenths(self.bounds.upper)}%"


def _tenths(percent: float) -> str:
    """Round to a tenth, but never show a score as perfect, or as nothing, when it is not."""
    percent = min(percent, -0.1) if percent < -1e-9 else abs(percent)
    return f"{min(max(percent, 0.1), 99.9) if 1e-9 < percent < 100 - 1e-9 else percent:.1f}"


CellCounts = dict[str, Counter[Cell]]
"""How often each model has each cell."""
EvalTallies = Iterable[tuple[str, Mapping[str, bytes]]]
"""Each eval, with its models' encoded tallies."""
Scorer = Callable[[EvalTallies], list[EvalScores]]


def scorer_of(definition: Definition, rules: RuleFor | None = None) -> Scorer:
    """Return the function that scores evals from their tallies, by default by its own `rules`.

    It remembers each tally's cell, so scoring another point costs only what differs.
    """
    decode, rule_for = lru_cache(_TALLIES_KEPT)(Tally.decode), rules or rule_of(definition)
    cell_maker = cache(lambda rule: _cell_maker(rule, decode))
    criteria_of = cache(lambda rule: tuple(rule.criteria.values()))

    @lru_cache(_EVALS_KEPT)
    def alike(rule: CountingRule, *by_model: tuple[str, bytes]) -> tuple[str, dict[str, Cell]]:
        """An eval's group and cells."""
        active = {intern(model): tally for model, tally in by_model if decode(tally).slots}
        group = max((decode(tally).group for tally in set(active.values())), default="")
        return intern(group), dict(zip(active, map(cell_maker(rule), active.values()), strict=True))

    def score(tallies: EvalTallies) -> list[EvalScores]:
        evals = []
        for eval_id, by_model in tallies:
            rule = rule_for(eval_id, frozenset(by_model.values()))
            group, cells = alike(rule, *by_model.items())
            if cells and (rule.criteria or not definition.categories):
                evals.append(EvalScores(eval_id, group, criteria_of(rule), cells))
        return evals

    return score


def scored(
    definition: Definition, tallies: EvalTallies, rules: RuleFor | None = None
) -> Iterator[EvalScores]:
    """Stream the evals that `scorer_of` would list."""
    return chain.from_iterable(map(scorer_of(definition, rules), chunked(tallies, 50)))


def by_eval(cells: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, dict[str, bytes]]]:
    """Gather tallies that come in the order of their keys, each an eval, a tab and a model."""
    current, by_model = "", dict[str, bytes]()
    for key, tally in cells:
        name, _, model = key.partition("\t")
        if name != current:
            yield current, by_model
            current, by_model = name, {}
        by_model[model] = tally
    yield current, by_model


def _cell_maker(rule: CountingRule, decode: Callable[[bytes], Tally]) -> Callable[[bytes], Cell]:
    """Return the function that scores a tally. Its cells share their equal components."""

    is_plain = all(each.is_plain for each in rule.criteria.values())

    @cache
    def component(name: str, slots: int, *counts: int) -> Component:
        _, scored, part, passed, partial, skipped = (*counts, 0, 0)[:6]
        criterion, imported = rule.criteria[name], name in rule.imported
        if name in rule.void:
            scored = slots
        # An n/a from when the criterion was optional decides nothing now, so it is unresolved.
        skipped *= criterion.optional
        earned = passed + part / UNIT
        return Component(
            criterion, slots - skipped, scored, earned, passed, imported, partial, skipped
        )

    @cache
    def cell(encoded: bytes) -> Cell:
        tally, components = decode(encoded), []
        for name in rule.criteria:
            counts = tally.imported if name in rule.imported else tally.own
            components.append(component(name, tally.slots, *counts.get(name, (0, 0, 0, 0))))
        # Until a judge without declared criteria has answered, nobody knows the denominator.
        unscored = any(tally.judged.get(judge, 0) < tally.slots for judge in rule.undeclared)
        return Cell.of(tuple(components), unscored, tally.stale, tally.retries, is_plain)

    return cell


def only(
    evals: Iterable[EvalScores], keep: Callable[[CriterionDefinition], bool]
) -> list[EvalScores]:
    """Rescore over some criteria, and drop the evals that have none of them."""
    kept_of = cache(lambda criteria: tuple(filter(keep, criteria)))
    narrow = _narrowing(keep)
    return [
        EvalScores(each.eval, each.group, kept, {m: narrow(c) for m, c in each.cells.items()})
        for each in evals
        if (kept := kept_of(each.criteria))
    ]


def _narrowing(keep: Callable[[CriterionDefinition], bool]) -> Callable[[Cell], Cell]:
    is_kept, cell_of = cache(lambda component: keep(component.criterion)), cache(Cell.of)

    @cache
    def narrow(cell: Cell) -> Cell:
        components = tuple(filter(is_kept, cell.components))
        return cell_of(components, cell.unscored, cell.stale, cell.retries, cell.is_plain)

    return narrow


def by_itself(counts: CellCounts) -> CellCounts:
    """Rescore cells of one criterion as if it had the weight 1. See `Component.by_itself`."""
    found = {model: Counter[Cell]() for model in counts}
    for model, cells in counts.items():
        for cell, count in cells.items():
            parts = tuple(each.by_itself() for each in cell.components)
            found[model][Cell.of(parts, cell.unscored, cell.stale, cell.retries)] = count
    return found


def in_categories(evals: list[EvalScores], categories: Iterable[str]) -> list[EvalScores]:
    """Rescore over the criteria in any of these categories. With none, keep all."""
    keys = frozenset(map(category_key, categories))
    return only(evals, lambda criterion: criterion.in_any(keys)) if keys else evals


def cell_counts(evals: Iterable[EvalScores]) -> CellCounts:
    """Count how often each model has each cell, in one pass."""
    counts: CellCounts = {}
    pairs = Counter(chain.from_iterable(each.cells.items() for each in evals))
    for (model, cell), count in pairs.items():
        counts.setdefault(model, Counter())[cell] = count
    return counts


def counts_in(categories: Iterable[str], counts: CellCounts) -> CellCounts:
    """Narrow `cell_counts` to some categories, at the cost of the distinct cells, not the evals."""
    keys = frozenset(map(category_key, categories))
    narrow = _narrowing(lambda criterion: criterion.in_any(keys))
    found = {model: Counter[Cell]() for model in counts}
    for model, cells in counts.items():
        for cell, count in cells.items():
            if (part := narrow(cell)).components:
                found[model][part] += count
    return found


def total(model: str, evals: Iterable[EvalScores]) -> ModelScore:
    """Return a model's score over the evals where it has slots."""
    return total_of(model, Counter(each.cells[model] for each in evals if model in each.cells))


def eval_score(model: str, cell: Cell) -> ModelScore:
    """Return a model's score on one eval, which may be negative."""
    return total_of(model, Counter([cell]), clip=False)


def total_of(model: str, cells: Counter[Cell], clip: bool = True) -> ModelScore:
    """Return a model's mean from how often it has each cell. With `clip` it is never below 0."""
    counted: dict[Cell, int] = {}
    stale = unscored = retries = left_out = not_applicable = 0
    is_resolved = True
    for cell, n in cells.items():
        stale += cell.stale * n
        unscored += cell.unscored * n
        retries += cell.retries * n
        not_applicable += cell.not_applicable * n
        is_resolved &= cell.coverage == 1
        if cell.standing == "left_out":
            left_out += n
        else:
            counted[cell] = n
    count = sum(counted.values())
    mean = _mean_bounds(counted, count) if count else Bounds()
    is_clipped = clip and mean.lower < 0
    bounds = Bounds(0, max(mean.upper, 0), mean.coverage) if is_clipped else mean
    percentage = bounds.lower if count and is_resolved else None
    counts = stale, count, unscored, retries, left_out, not_applicable
    return ModelScore(model, percentage, bounds, *counts, mean if is_clipped else None)


def _mean_bounds(cells: Mapping[Cell, int], count: int) -> Bounds:
    coverage = 100 * fsum(cell.coverage * n for cell, n in cells.items()) / count
    if all(cell.standing == "counts" for cell in cells):
        return Bounds(
            100 * fsum(cell.lower * n for cell, n in cells.items()) / count,
            100 * fsum(cell.upper * n for cell, n in cells.items()) / count,
            coverage,
        )
    lows, highs = ([Counter[float](), Counter[float]()] for _ in range(2))
    for cell, n in cells.items():
        lows[cell.standing == "may_leave"][cell.lower] += n
        highs[cell.standing == "may_leave"][cell.upper] += n
    lower, upper = lowest_sample(*lows), highest_sample(*highs)
    return Bounds(mean_percent(lower), mean_percent(upper), coverage)


def leaders(bounds: Sequence[Bounds]) -> list[bool]:
    """Mark the models that no other can overtake. If all would lead, none does."""
    leads = [
        all(mine.lower + 1e-6 >= other.upper for j, other in enumerate(bounds) if j != i)
        for i, mine in enumerate(bounds)
    ]
    return [False] * len(leads) if all(leads) else leads
