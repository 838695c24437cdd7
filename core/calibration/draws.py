"""A random sample of each model's evals, for people to label."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.codec import address_of, dumps, loads
from openeval.core.scoring.aggregate import EvalScores


@dataclass(frozen=True)
class Draw:
    """A logged sample, with the evals that it was drawn from."""

    id: str
    position: int
    size: int
    seed: int
    populations: Mapping[str, Sequence[str]]
    """Each model's evals, in the order of their lots."""
    criteria: Sequence[str] = ()
    """What people are asked about beside the criteria that count."""

    def drawn(self, model: str) -> Sequence[str]:
        """Return the evals that were drawn for a model."""
        return self.populations.get(model, ())[: self.size]


def lot(seed: int, name: str) -> str:
    """Return a name's place in a seed's order, so that a larger draw holds a smaller one.

    The order is not that of `run --sample`, on whose evals a rubric may have been tried out.
    """
    return address_of(dumps(["labels", seed, name]))


def unused_seed(draws: Iterable[Draw]) -> int:
    """Return the least seed, from 0, that none of these draws has."""
    used = {each.seed for each in draws}
    return min(set(range(len(used) + 1)) - used)


def encode_populations(evals: Iterable[EvalScores], seed: int) -> bytes:
    """Put each model's evals in the order of their lots. Models with the same share one list."""
    by_model: dict[str, list[str]] = {}
    for each in sorted(evals, key=lambda each: lot(seed, each.eval)):
        for model in each.cells:
            by_model.setdefault(model, []).append(each.eval)
    shared: dict[tuple[str, ...], list[str]] = {}
    for model in sorted(by_model):
        shared.setdefault(tuple(by_model[model]), []).append(model)
    return dumps([{"models": models, "evals": list(names)} for names, models in shared.items()])


def decode_populations(data: bytes) -> dict[str, Sequence[str]]:
    """Read what `encode_populations` wrote."""
    # By place, since a redaction of the word "models" or "evals" masks a key too.
    shared = (each.values() for each in loads(data))
    return {model: evals for models, evals in shared for model in models}


def criteria_to_label(evals: Sequence[EvalScores]) -> dict[str, tuple[CriterionDefinition, ...]]:
    """Return each eval's criteria that have a weight.

    One that has none yet, as when a judge that declares none has failed, takes its group's usual.
    """
    counts = Counter((each.group, each.criteria) for each in evals if each.criteria)
    usual = {group: criteria for (group, criteria), _ in reversed(counts.most_common())}
    weighted = {own: tuple(each for each in own if each.weight) for _, own in counts}
    return {
        each.eval: weighted.get(each.criteria or usual.get(each.group, ()), ()) for each in evals
    }
