"""What scoring knows of the criteria that belong to one case."""

from dataclasses import dataclass

from openeval.core.benchmark.criteria import CriterionDefinition


@dataclass(frozen=True)
class OwnCriterion(CriterionDefinition):
    """A criterion of one case. Another case may use its id for something else."""

    part: int = 1
    """As in `CaseCriterion`."""


def row_name(eval_id: str, criterion: CriterionDefinition) -> str:
    """Return the name of a criterion's row in a table that covers several evals."""
    return f"{eval_id}:{criterion.id}" if isinstance(criterion, OwnCriterion) else criterion.id


def whole_judge(name: str) -> str:
    """Return a judge's name less the number of its part, as in `judge.md#2`."""
    return name.partition("#")[0]
