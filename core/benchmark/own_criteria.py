"""What scoring knows of the criteria that belong to one case."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from openeval.core.benchmark.criteria import CriterionDefinition

Row = TypeVar("Row")

_MOST_OWN_ROWS = 50


@dataclass(frozen=True)
class OwnCriterion(CriterionDefinition):
    """A criterion of one case. Another case may use its id for something else."""

    part: int = 1
    """As in `CaseCriterion`."""
    in_tree: bool = False


class OwnRow(NamedTuple):
    """The fields of an `OwnCriterion`, as a definition keeps them."""

    id: str
    name: str
    categories: list[str]
    weight: float
    optional: bool
    part: int
    in_tree: bool = False

    def criterion(self) -> OwnCriterion:
        """Return it as scoring reads it."""
        return OwnCriterion(self.id, self.name, tuple(self.categories), *self[3:])


def row_name(eval_id: str, criterion: CriterionDefinition) -> str:
    """Return the name of a criterion's row in a table that covers several evals."""
    return f"{eval_id}:{criterion.id}" if isinstance(criterion, OwnCriterion) else criterion.id


def fewer_rows(rows: Sequence[Row], name_of: Callable[[Row], str]) -> tuple[list[Row], str]:
    """Leave out most rows of cases' own criteria, and return a sentence on them, if any went."""
    own = [at for at, row in enumerate(rows) if ":" in name_of(row)]
    hidden = set(own[_MOST_OWN_ROWS:])
    said = f"… and {len(hidden):,} more of the cases' own criteria; --json lists them all."
    return [row for at, row in enumerate(rows) if at not in hidden], said if hidden else ""


def are_same_questions(*sides: Iterable[CriterionDefinition]) -> bool:
    """Tell whether two versions of a case have the same own criteria, weights and tags aside."""
    was, now = (
        {(c.id, c.name) for c in side if isinstance(c, OwnCriterion) and c.part} for side in sides
    )
    return was == now


def counterparts(
    was: Collection[CriterionDefinition], now: Collection[CriterionDefinition]
) -> set[str]:
    """Return the ids of the own criteria whose weights compare between two versions of a case.

    An id with a new text is another criterion. In a tree, that may also move every other share.
    """
    old, new = ([c for c in side if isinstance(c, OwnCriterion)] for side in (was, now))
    if are_same_questions(old, new):
        return {c.id for c in new}
    flat = [{(c.id, c.name) for c in side if not c.in_tree} for side in (old, new)]
    return {name for name, _ in flat[0] & flat[1]}


def whole_judge(name: str) -> str:
    """Return a judge's name less the number of its part, as in `judge.md#2`."""
    return name.partition("#")[0]
