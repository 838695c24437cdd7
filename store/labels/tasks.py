"""What a draw asks people to label."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.calibration.draws import Draw, criteria_to_label, lot
from openeval.core.calibration.labels import Label, consensus
from openeval.core.calibration.wordings import marks
from openeval.core.events.payloads import EvalRun
from openeval.core.scoring.aggregate import EvalScores
from openeval.store.labels.book import LabelBook

DEFAULT_CRITERION = "correct"
"""What people are asked about an eval that has no criteria yet."""


@dataclass(frozen=True)
class Task:
    """A drawn recording, the criteria to label in it, and the labels that it has."""

    run: EvalRun
    criteria: Sequence[CriterionDefinition]
    labels: Sequence[Label]
    marks: Mapping[str, str]
    """By id, the marks of the wordings of its case's own criteria."""

    def lacking(self, actor: str | None = None) -> list[CriterionDefinition]:
        """List the criteria that nobody has labelled, or that one person has not."""
        labels = [each for each in self.labels if actor in (None, each.actor)]
        return [each for each in self.criteria if consensus(labels, each) is None]


def tasks_of(book: LabelBook, draw: Draw, evals: Sequence[EvalScores]) -> tuple[list[Task], int]:
    """List a draw's recordings as they are today, and count its slots that have none.

    They come eval by eval, with the models in no order.
    """
    criteria, counted = criteria_to_label(evals), {each.eval: each.criteria for each in evals}
    drawn = {(name, model) for model in draw.populations for name in draw.drawn(model)}
    repetitions = book.repetitions({name for name, _ in drawn} & criteria.keys())
    runs = [run for cell in drawn for _, run in repetitions.get(cell, ())]
    tasks = []
    for run in filter(None, runs):
        own = {each.id: each for each in criteria[run.eval] if consensus((), each) is None}
        more = draw.criteria or ([] if own or counted[run.eval] else [DEFAULT_CRITERION])
        own |= {name: CriterionDefinition.undeclared(name) for name in more if name not in own}
        if own:
            marked = marks(book.catalog, run.eval)
            tasks.append(Task(run, list(own.values()), book.labels_of(run), marked))
    tasks.sort(key=lambda each: (lot(draw.seed, each.run.eval), lot(draw.seed, each.run.id)))
    return tasks, runs.count(None)


def requirement(criterion: CriterionDefinition, context: Sequence[str] = ()) -> str:
    """Say what a label of a criterion means. `context` is the texts of its ancestors in a tree."""
    penalty = " (a penalty: 1 if it happened)" if criterion.weight < 0 else ""
    optional = " (n/a if it does not apply)" if criterion.optional else ""
    under = f" (under: {' > '.join(context)})" if context else ""
    return f"{criterion.name}{under}{penalty}{optional}"
