"""From a model's judged and labelled evals to its corrected score."""

from collections.abc import Mapping, Sequence
from functools import cache
from math import fsum, sqrt

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.calibration.labels import cell_of
from openeval.core.scoring.aggregate import Cell
from openeval.core.scoring.statistics.corrected import Corrected, CorrectedMean, corrected_mean
from openeval.core.scoring.statistics.intervals import FEWEST_EVALS

_NO_VERDICT = 0.5


def correct(
    judged: Mapping[str, Cell],
    labelled: Mapping[str, Cell],
    criteria: Mapping[str, tuple[CriterionDefinition, ...]],
) -> Corrected | None:
    """Correct a score from the judge's cell of each eval, and people's of a uniform sample.

    Too few labels give None, unless they cover every eval.
    """
    unscored = cache(lambda own: cell_of(own, [{}]))
    shapes = {name: unscored(criteria[name]) for name in judged}
    population = [name for name in judged if shapes[name].standing != "left_out"]
    drawn = [name for name in population if name in labelled]
    counted = [name for name in drawn if labelled[name].standing != "left_out"]
    resolved = sum(labelled[name].value is not None for name in counted)
    if not resolved or (resolved < FEWEST_EVALS and len(drawn) < len(population)):
        return None

    # Penalties stretch the scale below 0, and the formula wants it from 0 to 1.
    span = sqrt(fsum((1 - shapes[name].floor) ** 2 for name in population) / len(population))
    # Where people may leave evals out, the judge's mean is not over the same ones as theirs.
    is_comparable = all(shapes[name].standing == "counts" for name in population)

    def scaled(score: float) -> float:
        return 1 - (1 - score) / span

    def percent(share: float) -> float:
        return 100 * max(1 - (1 - share) * span, 0)

    # Any guess at an unresolved score will do, since the labels correct it like any other error.
    guesses = {
        name: scaled((judged[name].lower + judged[name].upper) / 2)
        if is_comparable
        else _NO_VERDICT
        for name in population
    }

    def mean_of(labels: Sequence[float]) -> CorrectedMean:
        pairs = [(scaled(y), guesses[name]) for y, name in zip(labels, counted, strict=True)]
        size = len(population) * len(counted) / len(drawn)
        return corrected_mean(pairs, fsum(guesses.values()) / len(guesses), size)

    least = mean_of([labelled[name].lower for name in counted])
    most = mean_of([labelled[name].upper for name in counted])
    return Corrected(
        estimate=percent(least.estimate) if resolved == len(counted) else None,
        lower=percent(least.these_items.lower),
        upper=percent(most.these_items.upper),
        labels=resolved,
        lower_on_other_evals=percent(least.other_items.lower),
        upper_on_other_evals=percent(most.other_items.upper),
    )
