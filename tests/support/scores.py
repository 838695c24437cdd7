"""Scores made in memory, for the rules and charts that need no store."""

from openeval.core.benchmark.criteria import CriterionDefinition
from openeval.core.benchmark.definition import Definition, Folder, JudgeRef
from openeval.core.scoring.aggregate import Cell, Component, EvalScores
from openeval.core.scoring.rows import breakdown
from openeval.core.scoring.scorecard import Scorecard, ranked


def defined(settings=None, **judges):
    """Each judge declares a criterion a letter, in a category of that name, or None."""
    refs = tuple(
        JudgeRef("v1", name, ids and tuple(CriterionDefinition(c, c, (c,)) for c in ids))
        for name, ids in judges.items()
    )
    return Definition(folders={"": Folder(judges=refs)}, **settings or {})


def cell(criterion, repetitions):
    known = [value for value in repetitions if value is not None]
    component = Component(criterion, len(repetitions), len(known), sum(known), known.count(1))
    return Cell.of((component,), False, 0)


def evals_of(by_model, categories=()):
    """Each model has an entry an eval: a score, a list of repetitions, or [] for no slots."""
    evals = []
    for index in range(max(map(len, by_model.values()), default=0)):
        names = (categories[index % len(categories)],) if categories else ()
        criterion = CriterionDefinition("right", "Right", names)
        entries = {model: values[index] for model, values in by_model.items()}
        cells = {
            model: cell(criterion, entry if isinstance(entry, list) else [entry])
            for model, entry in entries.items()
            if entry != []
        }
        evals.append(EvalScores(f"e{index}", "", (criterion,), cells))
    return evals


def card_of(by_model, categories=(), name="bench"):
    evals = evals_of(by_model, categories)
    models = ranked(evals)
    rows = breakdown(evals, "category", [each.model for each in models])
    return Scorecard(
        run="run_1", position=7, head="ab" * 32, name=name, models=models, by="category", rows=rows
    )
